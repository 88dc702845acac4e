#include "engine/training/run.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "engine/network/loss.h"
#include "engine/present/text.h"
#include "engine/recipe/recipe_choices.h"
#include "kernels/base/stopwatch.h"

namespace taper {
namespace {

constexpr std::size_t kSiteRecordCount = 1000;
/// Unquantized tensors are read, and errors sampled, so seldom that the median step does neither.
constexpr std::size_t kReadAllEvery = 10;
constexpr std::size_t kSampleEvery = 50;
constexpr std::size_t kPeriodicBatches = 16;
constexpr std::size_t kFinalBatches = 512;

/// The formats are set first, so that no more than one matrix is ever held in FP32 on its way.
std::unique_ptr<Network> storedNetwork(const Task& task, const Start& start, NetworkContext& net) {
  net.setStorage(start.recipe.training.storage);
  return task.network(net, start);
}

}  // namespace

Run::Run(const Task& task, const TrainSettings& settings, Device& device, const Start& start,
         RunRecord record)
    : task_(&task),
      settings_(&settings),
      recipe_(start.recipe),
      net_(device.compute(), record.seed),
      network_(storedNetwork(task, start, net_)),
      optimizer_(net_, settings),
      state_{.lossScaler = LossScaler::start(recipe_.training.lossScaling)},
      record_(std::move(record)) {
  net_.sites().setRecipe(recipe_, settings.use());
}

void Run::mark(Mark::Kind kind, std::string text) {
  record_.marks.push_back({stepsTaken(), kind, std::move(text)});
}

void Run::change(const Recipe& recipe) {
  const std::string text = changeText(recipe_, recipe);
  const auto hasSameSteps = [&](const SiteId& site) {
    const RecipeSteps steps = recipe.stepsFor(site.name);
    return steps.empty() || steps == recipe_.stepsFor(site.name);
  };
  if (!std::ranges::all_of(sites(), hasSameSteps)) {
    throw InputError("steps are fitted before a run starts, so a change cannot add one");
  }
  net_.sites().setRecipe(recipe, settings_->use());
  net_.setStorage(recipe.training.storage);
  optimizer_.followStorage();
  if (recipe.training.lossScaling != recipe_.training.lossScaling) {
    state_.lossScaler = LossScaler::start(recipe.training.lossScaling);
    // The gradients' amax histories were gathered under the old loss scale, so they are cleared.
    for (std::size_t site = 0; site < sites().size(); ++site) {
      if (isGradient(sites()[site].role)) {
        net_.sites().historyOf(site) = {};
      }
    }
  }
  if (recipe.training.protectedSteps == 0) {
    for (auto& [layer, guard] : state_.guards) {
      guard.stepsLeft = 0;
    }
    followGuards();
  }
  if (recipe != recipe_ && !text.empty() && !record_.isOver()) {
    mark(Mark::Kind::Change, text);
    record_.errors.reset();
    if (settings_->afterChange == AfterChange::Restart) {
      optimizer_.restart();
      state_.updates = 0;
    }
  }
  recipe_ = recipe;
}

void Run::runBatch(std::span<const std::size_t> examples, float gradientFactor, Score& score) {
  Compute& compute = net_.compute();
  Batch batch = task_->batchOf(examples, !net_.saves(), compute);
  Pass pass = net_.sites().pass();
  pass.attentionMask = std::move(batch.attentionMask);
  net_.sites().begin(std::move(pass));
  Array outputs = network_->forward(std::move(batch.input));
  if (net_.sites().pass().kind == Pass::Kind::Training) {
    auto& byUse = record_.memory.byUse;
    for (std::size_t use = 0; use < kUseCount; ++use) {
      byUse.at(use) = compute.memory().inUse(static_cast<Use>(use));
    }
    byUse.back() -= outputs.bytes() + batch.labels.bytes() + batch.targets.bytes();
  }

  const std::size_t rows = outputs.extents.rows;
  const float factor = gradientFactor / static_cast<float>(rows) / task_->lossUnit;
  const Array results = takeLossGradient(compute, batch, outputs, factor);
  if (net_.saves()) {
    network_->backward(std::move(outputs));
  }
  const std::vector<float> figures = compute.read(results);
  const float* hits = figures.data() + rows;
  score.loss += std::accumulate(figures.data(), hits, 0.0) / task_->lossUnit;
  score.hits += std::accumulate(hits, hits + rows, 0.0);
  score.rows += static_cast<double>(rows);
}

std::uint32_t Run::stepKey() const {
  return mixBits(mixBits(~record_.seed) + static_cast<std::uint32_t>(stepsTaken()));
}

float Run::runStep(Pass pass, float gradientFactor, std::size_t batches) {
  const TrainSettings& settings = *settings_;
  pass.step = static_cast<std::uint32_t>(stepsTaken());
  Score score;
  std::vector<std::size_t> examples(settings.batch);
  std::uint32_t draw = stepKey();
  for (std::size_t batch = 0; batch < batches; ++batch) {
    pass.seed = mixBits(~draw);
    net_.sites().begin(pass);
    for (std::size_t& example : examples) {
      example = std::size_t{mixBits(++draw)} * task_->trainingExamples >> 32;
    }
    runBatch(examples, gradientFactor / static_cast<float>(batches), score);
  }
  net_.roundGradients();
  net_.endStep();
  net_.sites().begin({});
  return static_cast<float>(score.loss / score.rows);
}

void Run::sampleErrorsOf(Pass& pass) {
  const auto errors = std::make_shared<SampledErrors>(stepsTaken());
  record_.errors = errors;
  pass.onErrors = [this, errors](std::size_t site, std::span<const float> sample) {
    MagnitudeHistogram& histogram = errors->bySite[site];
    const float unit = unitOf(site);
    for (const float error : sample) {
      histogram.add(error / unit, 1);
    }
  };
}

float Run::unitOf(std::size_t site) const {
  return isGradient(sites()[site].role) ? state_.lossScaler.scale : 1;
}

void Run::step(float spike) {
  const Stopwatch stopwatch;
  const TrainSettings& settings = *settings_;
  const std::size_t step = stepsTaken();
  const std::size_t stride = divideRoundingUp(settings.steps, kSiteRecordCount);
  const auto isDue = [&](std::size_t every) {
    return step % every == 0 || step + 1 == settings.steps;
  };
  const float lossScale = state_.lossScaler.scale;
  if (spike != 1) {
    mark(Mark::Kind::Spike, "gradient spike ×" + numberText(spike));
  }

  Pass pass{.readsAll = isDue(kReadAllEvery * stride) || spike != 1};
  if (isDue(kSampleEvery) || !record_.errors) {
    sampleErrorsOf(pass);
  }
  compute().memory().resetPeak();
  const float loss = runStep(pass, lossScale * spike, settings.accumulate);
  const std::vector<double> norms = optimizer_.gradientNorms(1 / lossScale);
  const std::vector<SiteStatistics> statistics = net_.sites().takeStatistics();
  const double norm = std::sqrt(std::inner_product(norms.begin(), norms.end(), norms.begin(), 0.0));
  record_.memory.peak = compute().memory().peak();

  const LossScaling& lossScaling = recipe_.training.lossScaling;
  const bool forwardFails = !std::isfinite(loss) || hadNonfinite(statistics, false);
  const bool backwardFails = !std::isfinite(norm) || hadNonfinite(statistics, true);
  const bool skips =
      lossScaling.kind != LossScaling::Kind::None && (backwardFails || overflowed(statistics));
  if (forwardFails || (backwardFails && !skips)) {
    const std::string cause = firstNonfinite(statistics, lossScale * spike);
    recordSites(statistics);
    mark(Mark::Kind::Stopped, fmt::format("the {} pass has values that are not finite. {}",
                                          forwardFails ? "forward" : "backward", cause));
    return;
  }
  if (skips) {
    mark(Mark::Kind::Skipped, "overflow at loss scale " + numberText(lossScale));
  } else {
    update(norm);
  }
  guardLayers(statistics, norms);
  if (isDue(stride) || (!record_.marks.empty() && record_.marks.back().step == step)) {
    recordSites(statistics);
  }
  state_.lossScaler.afterStep(lossScaling, skips);
  compute().wait();
  record_.steps.push_back(
      {loss, static_cast<float>(norm), lossScale, static_cast<float>(stopwatch.milliseconds())});
}

void Run::update(double gradientNorm) {
  const TrainSettings& settings = *settings_;
  const std::size_t count = ++state_.updates;
  float rate = settings.rateAt(stepsTaken());
  if (settings.afterChange == AfterChange::Restart && count < settings.warmup &&
      record_.count(Mark::Kind::Change) > 0) {
    rate = std::min(rate, settings.rateAt(count - 1));
  }
  const bool clips = settings.clipNorm > 0 && gradientNorm > settings.clipNorm;
  const double factor = (clips ? settings.clipNorm / gradientNorm : 1) / state_.lossScaler.scale;
  optimizer_.update(rate, static_cast<float>(factor), count, mixBits(stepKey()));
  record_.memory.peak = compute().memory().peak();
}

// A format without NaN would turn one into a number, which the loss and the norm do not show.
bool Run::hadNonfinite(const std::vector<SiteStatistics>& statistics, bool inGradients) const {
  for (std::size_t site = 0; site < statistics.size(); ++site) {
    if (isGradient(sites()[site].role) == inGradients && statistics[site].nonfinite > 0) {
      return true;
    }
  }
  return false;
}

// Saturation hides overflow from the gradients themselves, so this uses the overflow counts.
bool Run::overflowed(const std::vector<SiteStatistics>& statistics) const {
  for (std::size_t site = 0; site < statistics.size(); ++site) {
    const bool curable = isGradient(sites()[site].role) && !net_.sites().planOf(site).followsAmax();
    if (curable && statistics[site].overflow > 0) {
      return true;
    }
  }
  return false;
}

void Run::guardLayers(const std::vector<SiteStatistics>& statistics,
                      const std::vector<double>& norms) {
  struct Sizes {
    float amax = 0;
    float norm = 0;
  };
  // Only layers with quantized gradients have anything to be protected from.
  std::map<std::string, Sizes> layers;
  for (std::size_t site = 0; site < statistics.size(); ++site) {
    if (sites()[site].role == Role::OutputGradient && net_.sites().isQuantized(site)) {
      float& amax = layers[sites()[site].layer].amax;
      amax = std::max(amax, statistics[site].amax / state_.lossScaler.scale);
    }
  }
  for (std::size_t index = 0; index < norms.size(); ++index) {
    const std::optional<std::size_t>& site = net_.parameters()[index].gradientSite;
    if (site && layers.contains(sites()[*site].layer) && std::isfinite(norms[index])) {
      layers[sites()[*site].layer].norm = static_cast<float>(norms[index]);
    }
  }
  for (auto& [layer, guard] : state_.guards) {
    guard = layers.contains(layer) ? guard : LayerGuard();
  }

  std::vector<std::pair<float, std::string>> jumps;
  for (const auto& [layer, sizes] : layers) {
    if (const float jump = state_.guards[layer].afterStep(recipe_.training, sizes.amax, sizes.norm);
        jump > 0) {
      jumps.emplace_back(jump, layer);
    }
  }
  followGuards();
  if (!jumps.empty()) {
    const auto [jump, layer] = std::ranges::max(jumps);
    mark(Mark::Kind::Protection,
         fmt::format("the gradient of {} jumped {}×; {} in BF16 for {}", layer,
                     significantText(jump), countText(jumps.size(), "layer"),
                     countText(recipe_.training.protectedSteps, "step")));
  }
}

void Run::followGuards() {
  for (const auto& [layer, guard] : state_.guards) {
    net_.sites().setProtected(layer, guard.stepsLeft > 0);
  }
}

void Run::recordSites(const std::vector<SiteStatistics>& statistics) {
  const auto records = std::make_shared<SiteRecords>(stepsTaken());
  for (std::size_t site = 0; site < statistics.size(); ++site) {
    const SiteStatistics& own = statistics[site];
    const float unit = unitOf(site);
    const bool encoded = own.encoded > 0;
    records->bySite.push_back({own.amax > 0 || encoded ? own.amax / unit : kNan,
                               encoded ? 1 / own.greatestFactor : kNan,
                               static_cast<float>(own.encoded), static_cast<float>(own.underflow),
                               static_cast<float>(own.overflow)});
  }
  record_.sites.push_back(records);
}

std::string Run::firstNonfinite(const std::vector<SiteStatistics>& statistics,
                                float gradientFactor) {
  for (const Parameter& parameter : net_.parameters()) {
    if (!parameter.frozen &&
        !std::ranges::all_of(compute().read(net_.storage().read(parameter.values)),
                             isFinite<float>)) {
      return "The first tensor with NaN or Inf is " + parameter.name;
    }
  }
  // Unquantized tensors may not have been read, but the weights are unchanged, so the step can be
  // repeated to read them.
  runStep({.kind = Pass::Kind::DryRun, .readsAll = true}, gradientFactor, settings_->accumulate);
  const std::vector<SiteStatistics> repeated = net_.sites().takeStatistics();
  for (const std::size_t site : net_.sites().order()) {
    const OperandPlan plan = net_.sites().planOf(site);
    const SiteStatistics& own = plan.format != nullptr ? statistics[site] : repeated[site];
    if (own.nonfinite > 0) {
      return "The first tensor with NaN or Inf is " + sites()[site].name;
    }
    if (own.overflow > 0 && plan.rounding.overflow == Overflow::Ieee) {
      return fmt::format("The first tensor with NaN or Inf is {}, where {} overflowed {}",
                         sites()[site].name, countText(own.overflow, "value"), plan.format->label);
    }
  }
  return "Every tensor is finite, but too large for FP32 to sum";
}

Validation Run::validateOn(std::size_t mostBatches, const Job& job) {
  const std::size_t all = task_->heldOutExamples;
  std::vector<std::size_t> examples(std::min(all, mostBatches * settings_->batch));
  for (std::size_t index = 0; index < examples.size(); ++index) {
    examples[index] = index * all / examples.size();
  }
  Score score;
  net_.sites().begin({.kind = Pass::Kind::Validation,
                      .followsRecipe = settings_->use() == RecipeUse::Distillation});
  optimizer_.swapAverages();
  // The loop ends without throwing, so that a cancelled run gets its weights swapped back.
  for (std::size_t first = 0; first < examples.size() && !job.stop.stop_requested();
       first += settings_->batch) {
    runBatch(
        std::span(examples).subspan(first, std::min(settings_->batch, examples.size() - first)), 1,
        score);
  }
  optimizer_.swapAverages();
  net_.endStep();
  net_.sites().begin({});
  job.check();
  return {static_cast<float>(stepsTaken()), static_cast<float>(score.loss / score.rows),
          task_->facts.hasAccuracy ? static_cast<float>(score.hits / score.rows) : kNan};
}

void Run::validate(const Job& job) {
  const std::size_t step = stepsTaken();
  const std::size_t every = settings_->validateEvery;
  const bool atEnd = step == settings_->steps;
  const bool done =
      !record_.validations.empty() && record_.validations.back().step == static_cast<float>(step);
  // Only a pretrained model has something to show before its first step.
  if (record_.isOver() || (step == 0 && task_->pretrained() == nullptr)) {
    return;
  }
  if (!done && (atEnd || (every > 0 && step % every == 0))) {
    record_.validations.push_back(validateOn(kPeriodicBatches, job));
  }
  if (atEnd) {
    record_.result = validateOn(kFinalBatches, job);
  }
}

}  // namespace taper
