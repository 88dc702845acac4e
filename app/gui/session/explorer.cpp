#include "app/gui/session/explorer.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "app/gui/jobs/freed_in_background.h"
#include "kernels/base/input_error.h"
#include "kernels/base/pause.h"

namespace taper {
namespace {

using namespace std::chrono_literals;

/// How long the user must be idle before an exact pass takes the cores away from redrawing.
constexpr auto kRest = 150ms;
/// How often the results of newly finished tensors are shown.
constexpr auto kRowsInterval = 100ms;

/// Reorders a request so that the tensors on screen come first: `visible`, then the worst ones.
ModelRequest inViewingOrder(const ModelRequest& request, const ModelAnalysis& model,
                            std::vector<std::size_t> visible) {
  for (const std::size_t row : model.ranking) {
    visible.push_back(model.rows[row].tensor);
  }
  visible.insert(visible.end(), request.tensors.begin(), request.tensors.end());
  std::set<std::size_t> left(request.tensors.begin(), request.tensors.end());
  std::erase_if(visible, [&](std::size_t tensor) { return left.erase(tensor) == 0; });
  return {request.recipes, visible, request.countsAll};
}

ModelRequest requestOf(const Document& document, const std::string& filter, bool countsAll) {
  const Dataset& dataset = document.workspace->dataset();
  return {document.study.recipesFor(dataset), tensorsMatching(dataset, patternOfFilter(filter)),
          countsAll};
}

}  // namespace

Explorer::Explorer() {
  for (const JobTracker* lane : lanes()) {
    connect(lane, &JobTracker::changed, this, &Explorer::activityChanged);
    connect(lane, &JobTracker::failed, this, &Explorer::failed);
  }
  connect(&scanLane_, &JobTracker::finished, this, [this] {
    rowsTimer_.stop();
    refreshModel();
  });
  rowsTimer_.setSingleShot(true);
  rowsTimer_.setInterval(kRowsInterval);
  connect(&rowsTimer_, &QTimer::timeout, this, [this] {
    // A running estimate is left to finish, since restarting a slow one would never show a result.
    modelLane_.isBusy() ? rowsTimer_.start() : refreshModel();
  });
}

std::function<ModelRequest()> Explorer::request() const {
  return std::bind_front(requestOf, document_, filter_, countsAll_);
}

void Explorer::setDocument(Document document, bool keepFilter) {
  document_ = std::move(document);
  document_.workspace->setDevice(*device_);
  if (!keepFilter) {
    filter_.clear();
  }
  paused_ = false;
  selected_ = document_.workspace->find(document_.selectedTensor);
  tuningLane_.cancel();
  mapLane_.cancel();
  mapWork_ = nullptr;
  emit detailChanged(nullptr, "");
  emit tensorsChanged();
  // The previous document's results are replaced at once, so that they cannot be clicked.
  emit modelChanged(std::make_shared<const ModelAnalysis>(
      estimateModel(*document_.workspace, {{study().recipe}}, {})));
  emit choicesChanged();
  startScan();
  refreshModel();
  refreshDetail();
}

void Explorer::setDevice(Device& device) {
  device_ = &device;
  if (document_.workspace) {
    document_.workspace->setDevice(device);
    setPaused(paused_);
    emit choicesChanged();
  }
}

void Explorer::setStudy(const Study& study) {
  if (std::exchange(document_.study, study) != study && document_.workspace) {
    tuningLane_.cancel();
    refreshModel();
    refreshDetail();
    emit choicesChanged();
  }
}

void Explorer::setFilter(const std::string& filter) {
  filter_ = filter;
  emit tensorsChanged();
  emit choicesChanged();
  refreshModel();
}

void Explorer::setCountsAll(bool all) {
  countsAll_ = all;
  if (document_.workspace) {
    refreshModel();
  }
}

void Explorer::select(std::size_t tensor) {
  if (std::exchange(selected_, tensor) != tensor) {
    document_.selectedTensor = (*document_.workspace)[tensor].tensor().name;
    refreshDetail();
    emit choicesChanged();
  }
}

void Explorer::setPaused(bool paused) {
  paused_ = paused;
  if (paused) {
    scanLane_.cancel();
    mapLane_.cancel();
    tuningLane_.cancel();
  } else {
    startScan();
    mapLane_.start(mapWork_);
  }
  refreshModel();
  refreshDetail();
}

bool Explorer::isBusy() const {
  return std::ranges::any_of(lanes(), &JobTracker::isBusy);
}

double Explorer::progress() const {
  for (const JobTracker* lane : lanes()) {
    if (lane->isBusy() && lane->progress() >= 0) {
      return lane->progress();
    }
  }
  return -1;
}

void Explorer::startScan() {
  scanLane_.start([this, workspace = document_.workspace](const Job& job, const auto& deliver) {
    const auto showRowsSoon = [this] {
      if (!rowsTimer_.isActive()) {
        rowsTimer_.start();
      }
    };
    scanModel(*workspace, [&] { deliver(showRowsSoon); }, job);
  });
}

void Explorer::refreshModel() {
  const bool refine = !paused_ && !isScanning();
  modelLane_.start([this, refine, workspace = document_.workspace, makeRequest = request(),
                    visible =
                        refine && visibleTensors_ ? visibleTensors_() : std::vector<std::size_t>()](
                       const Job& job, const auto& deliver) {
    const ModelRequest request = makeRequest();
    auto showAgainAt = std::chrono::steady_clock::now();
    const auto show = [&] {
      const auto start = std::chrono::steady_clock::now();
      auto model = freedInBackground(
          std::make_shared<const ModelAnalysis>(estimateModel(*workspace, request, job.quiet())));
      deliver([this, model] { emit modelChanged(model); });
      // With very many tensors an update is slow, so the next one waits to leave time for analysis.
      const auto now = std::chrono::steady_clock::now();
      showAgainAt = now + kRowsInterval + 4 * (now - start);
      return model;
    };
    const std::shared_ptr<const ModelAnalysis> estimates = show();
    if (!refine || estimates->isSettled()) {
      return;
    }
    pause(job, kRest);
    analyzeModel(*workspace, inViewingOrder(request, *estimates, visible), job, [&] {
      if (std::chrono::steady_clock::now() > showAgainAt) {
        show();
      }
    });
    show();
  });
}

void Explorer::setReplayWanted(bool wanted) {
  if (std::exchange(replayWanted_, wanted) != wanted) {
    refreshReplay();
  }
}

void Explorer::refreshReplay() {
  const auto say = [this](const char* why) {
    emit replayChanged(std::make_shared<const Replay>(Replay{.whyNot = why}));
  };
  if (!replayWanted_ || !selected_ || paused_) {
    replayLane_.cancel();
    say(paused_ ? "Stopped." : "Select a tensor on the left.");
    return;
  }
  say("Replaying…");
  replayLane_.start([this, workspace = document_.workspace, tensor = *selected_,
                     recipe = study().recipe](const Job& job, const auto& deliver) {
    deliver([this, replay = std::make_shared<const Replay>(
                       replayOf(*workspace, tensor, recipe, job))] { emit replayChanged(replay); });
  });
}

void Explorer::refreshDetail() {
  refreshReplay();
  if (!selected_) {
    detailLane_.cancel();
    emit detailChanged(nullptr, "Select a tensor on the left.");
    return;
  }
  const TensorHandle handle = (*document_.workspace)[*selected_];
  if (!handle.isScanned()) {
    emit detailChanged(nullptr, paused_ ? "This tensor is not scanned yet." : "Scanning…");
    if (paused_) {
      detailLane_.cancel();
      return;
    }
  }
  detailLane_.start([this, workspace = document_.workspace, tensor = *selected_, chosen = study(),
                     refine = !paused_](const Job& job, const auto& deliver) {
    const std::vector<Recipe> recipes = chosen.recipesFor(workspace->dataset());
    const auto show = [&](Effort effort, const Job& step) {
      auto detail =
          std::make_shared<const TensorDetail>(detailOf(*workspace, tensor, recipes, effort, step));
      deliver([this, detail] { emit detailChanged(detail, ""); });
    };
    try {
      show(Effort::Instant, job.quiet());
    } catch (const InputError& error) {
      deliver([this, cause = std::string(error.what())] { emit detailChanged(nullptr, cause); });
      return;
    }
    if (refine) {
      pause(job, kRest);
      show(Effort::Exact, job);
    }
  });
}

void Explorer::requestHeatMap(std::size_t tensor, const HeatMapRequest& request) {
  mapWork_ = [=, this, workspace = document_.workspace](const Job& job, const auto& deliver) {
    auto map = std::make_shared<const HeatMap>(heatMapOf(*workspace, tensor, request, job));
    deliver([this, map] { emit heatMapChanged(map); });
  };
  mapLane_.start(mapWork_);
}

}  // namespace taper
