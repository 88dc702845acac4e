#include "engine/ffn/backward_sweep.h"

#include <algorithm>

#include "datasets/open/synthetic.h"
#include "engine/ffn/matrices.h"
#include "engine/network/feed_forward.h"
#include "engine/recipe/presets.h"
#include "kernels/base/input_error.h"
#include "kernels/base/stopwatch.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

struct BackwardVariant {
  Recipe recipe;
  FfnMode mode = FfnMode::Fused;
  BackwardMeasurement described;
};

BackwardVariant backwardVariant(const Recipe& recipe, std::optional<FfnMode> mode) {
  constexpr std::array kModes{"fused", "unfused", "recompute"};
  const Format& format = *recipe.quantizationFor({}).format;
  BackwardVariant variant{
      recipe, mode.value_or(FfnMode::Unfused), {format.name, format.label, &format}};
  if (mode) {
    const std::string word = kModes.at(static_cast<std::size_t>(*mode));
    variant.described.name += "-" + word;
    variant.described.label += " " + word;
  }
  return variant;
}

std::vector<BackwardVariant> backwardVariants(const FfnRequest& request) {
  std::vector<BackwardVariant> variants{backwardVariant(recipeNamed("fp32"), std::nullopt),
                                        backwardVariant(recipeNamed("bf16"), std::nullopt)};
  const std::size_t baselines = variants.size();
  for (Recipe recipe : request.recipes) {
    if (request.weightsOnly) {
      for (const char* pattern : {"*.input", "*.grad_output"}) {
        recipe.overrides.push_back(
            {pattern, {.format = &formatNamed("bf16"), .scaling = Scaling{Scaling::Kind::None}}});
      }
    }
    const bool leading = variants.size() == baselines;
    for (const FfnMode mode : {FfnMode::Unfused, FfnMode::Fused, FfnMode::Recompute}) {
      if (leading || mode == FfnMode::Fused) {
        variants.push_back(backwardVariant(recipe, mode));
      }
    }
  }
  return variants;
}

/// Holds one copy of the weights, which every variant uses in turn.
class TrainedBlock {
public:
  TrainedBlock(const Block& block, Device& device, const Job& job) : net_(device.compute(), 0) {
    const FfnLayers<FloatMatrix> layers = floatLayers(block, job);
    const BlockShape& shape = block.shape();
    const bool biased = !layers.up.bias.empty() || !layers.down.bias.empty();
    ffn_.emplace(net_, "ffn",
                 FeedForwardShape{shape.width, shape.hidden, shape.outputs, shape.kind, biased,
                                  FfnMode::Fused, 0});
    if (layers.gate) {
      load("ffn.gate", *layers.gate);
    }
    load("ffn.up", layers.up);
    load("ffn.down", layers.down);
  }

  Compute& compute() { return net_.compute(); }

  /// Runs both passes, sets the measurement's byte counts, and returns the time in milliseconds.
  double run(const BackwardVariant& variant, const Array& input, const Array& gradient,
             BackwardMeasurement& measurement) {
    net_.sites().setRecipe(variant.recipe);
    ffn_->setMode(variant.mode);
    MemoryPool& memory = compute().memory();
    const std::size_t lasting = memory.inUse();
    const std::size_t before = memory.inUse(Use::Activations);
    memory.resetPeak();
    // The block takes ownership of its input, which FP32 saves as it is, so it gets a copy.
    Array own = net_.write({input}, kFloatSize);
    compute().wait();
    const Stopwatch stopwatch;
    ffn_->forward(std::move(own));
    measurement.savedBytes = memory.inUse(Use::Activations) - before;
    ffn_->backward(gradient);
    net_.endStep();
    compute().wait();
    measurement.peakBytes = memory.peak() - lasting;
    return stopwatch.milliseconds();
  }

private:
  void load(const std::string& name, const Layer<FloatMatrix>& layer) {
    for (const Parameter& parameter : net_.parameters()) {
      if (parameter.name == name + ".weight") {
        compute().upload(std::as_bytes(std::span(layer.weights.values)), parameter.values);
      } else if (parameter.name == name + ".bias" && !layer.bias.empty()) {
        compute().upload(std::as_bytes(std::span(layer.bias)), parameter.values);
      }
    }
  }

  NetworkContext net_;
  std::optional<FeedForward> ffn_;
};

}  // namespace

void sweepBackward(const Block& block, const BlockInput& input, const FfnRequest& request,
                   Device& device, FfnSweep& sweep,
                   const std::function<void(const FfnSweep&)>& onPoint, const Job& job) {
  const std::vector<BackwardVariant> variants = backwardVariants(request);
  TrainedBlock trained(block, device, job.quiet());
  const BlockShape& shape = block.shape();
  const auto points = static_cast<double>(request.tokens.size());
  double done = 0;
  for (const std::size_t tokens : request.tokens) {
    const Array values =
        trained.compute().arrayOf(input.values(tokens, job.quiet()), {tokens, shape.width});
    const Array gradient = trained.compute().arrayOf(normalValues(tokens * shape.outputs, 1e-3, 1),
                                                     {tokens, shape.outputs});
    std::vector<BackwardMeasurement> measurements(variants.size());
    std::vector<TimedWork> trials;
    double roundMs = 0;
    for (std::size_t index = 0; index < variants.size(); ++index) {
      job.check();
      measurements[index] = variants[index].described;
      trials.push_back({{}, [&, index] {
                          return trained.run(variants[index], values, gradient,
                                             measurements[index]);
                        }});
      roundMs += trials.back().run();
    }
    const int rounds = request.repeats > 0
                           ? request.repeats
                           : static_cast<int>(std::clamp(1500 / roundMs, 3.0, 51.0));
    const std::vector<Timing> timings =
        timeInTurn(trials, rounds, job.part(done / points, (done + 1) / points));
    done += 1;
    for (std::size_t index = 0; index < variants.size(); ++index) {
      measurements[index].tokens = tokens;
      measurements[index].medianMs = timings[index].medianMs;
      measurements[index].p90Ms = timings[index].p90Ms;
      measurements[index].speedup = timings.front().medianMs / timings[index].medianMs;
      sweep.backward.push_back(measurements[index]);
    }
    onPoint(sweep);
  }
}

}  // namespace taper
