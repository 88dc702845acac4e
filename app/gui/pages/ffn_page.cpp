#include "app/gui/pages/ffn_page.h"

#include <utility>

#include "engine/ffn/block_finder.h"
#include "engine/ffn/ffn_tables.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/kernels.h"
#include "widgets/ffn/ffn_panel.h"
#include "widgets/ffn/ffn_view.h"
#include "widgets/style/qt_text.h"

namespace taper {

FfnPage::FfnPage(Session& session) : Page(session), panel_(new FfnPanel), view_(new FfnView) {
  layout_ = {"FFN",
             "How fast is a fused feed-forward block in this format, beside FP32 and BF16?",
             panel_,
             view_,
             session.recipePanel,
             true};
  commands_ = {{PageCommand::Group::Work, "&Run the FFN", {"Ctrl+R"}, true, [this] { run(); }}};
  connectDeck(view_->deck());
  connect(panel_, &FfnPanel::runRequested, this, &FfnPage::run);
  connect(panel_, &FfnPanel::cancelRequested, this, &FfnPage::cancel);
  connect(panel_, &FfnPanel::edited, this, &FfnPage::showWhetherOutdated);
  connect(panel_, &FfnPanel::codePathChosen, this, [this](const std::string& name) {
    selectKernels(name);
    showWhetherOutdated();
    this->session().devices->refresh();
  });
  connect(&explorer(), &Explorer::choicesChanged, this, &FfnPage::showWhetherOutdated);
  connect(session.devices, &DeviceSelector::deviceChanged, this,
          [this, &session] { panel_->offerCodePaths(session.devices->device().hasCodePaths()); });
  files().addPreparation([this](const Dataset& dataset) {
    return [this, blocks = findBlocks(dataset)] {
      // Opening resumes the explorer, which would disturb a sweep under way.
      if (isBusy()) {
        explorer().setPaused(true);
      }
      unofferedBlocks_ = blocks;
      offerBlocks();
    };
  });
  connect(&jobs_, &JobTracker::changed, this, &FfnPage::showActivity);
  connect(&jobs_, &JobTracker::failed, this, &FfnPage::failed);
}

void FfnPage::shown() {
  session().exploreModel();
  // The recipe panel needs tensors to show its settings on.
  if (!explorer().document().workspace && !files().isBusy()) {
    files().open({{kSamplePath}}, FileActions::Asker::Window);
  }
  offerBlocks();
}

// The panel is filled only while it is shown, since that would slow the opening of a large dataset.
void FfnPage::offerBlocks() {
  if (unofferedBlocks_ && isCurrent()) {
    panel_->setDataset(explorer().document().workspace,
                       *std::exchange(unofferedBlocks_, std::nullopt));
  }
}

FfnPage::Setup FfnPage::setup() const {
  Setup result{.workspace = explorer().document().workspace,
               .device = explorer().device().description()};
  result.request = panel_->request();
  const Block block(result.workspace->dataset(), result.request.block);
  result.request.recipes = explorer().study().recipesFor(block.tensors()->dataset());
  return result;
}

void FfnPage::run() {
  Setup wanted;
  try {
    wanted = setup();
  } catch (const InputError& error) {
    emit failed(qtText(error.what()));
    return;
  }
  emit failed("");
  noteStart();
  if (!explorer().isPaused()) {
    pausedExplorer_ = true;
    explorer().setPaused(true);
  }
  // Earlier results stay until there are new ones, so that a refused run loses nothing.
  jobs_.start([this, wanted, document = explorer().document(), device = &explorer().device()](
                  const Job& job, const JobTracker::Deliver& deliver) {
    const auto show = [&](const FfnSweep& soFar) {
      deliver([this, wanted, document, sweep = std::make_shared<const FfnSweep>(soFar)] {
        shown_ = wanted;
        sections_ = {[=](const Job&) { return ffnSection(document, wanted.request, *sweep); }};
        answer(ffnHeadline(*sweep));
        view_->setSweep(sweep);
        panel_->setSweep(sweep.get());
        showWhetherOutdated();
      });
    };
    sweepFfn(wanted.workspace->dataset(), wanted.request, *device, show, job);
    deliver([this] { keepSections(); });
  });
}

void FfnPage::cancel() {
  jobs_.cancel();
}

void FfnPage::showActivity() {
  panel_->setRunning(isBusy());
  session().devices->setEnabled(!isBusy());
  if (isBusy()) {
    emit session().coresWanted(this);
  }
  if (!shown_) {
    view_->setSweep(nullptr, isBusy() ? "Measuring this machine and packing the weights…" : "");
  }
  if (!isBusy() && std::exchange(pausedExplorer_, false)) {
    explorer().setPaused(false);
  }
  showWhetherOutdated();
  emit activityChanged();
}

void FfnPage::showWhetherOutdated() {
  try {
    view_->setOutdated(shown_ && !isBusy() && *shown_ != setup());
  } catch (const InputError&) {
    view_->setOutdated(true);
  }
}

}  // namespace taper
