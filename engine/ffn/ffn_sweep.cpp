#include "engine/ffn/ffn_sweep.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "engine/ffn/backward_sweep.h"
#include "engine/ffn/block_input.h"
#include "engine/ffn/ffn_notes.h"
#include "engine/ffn/runnable_variants.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"
#include "kernels/base/parallel.h"
#include "kernels/base/stopwatch.h"
#include "kernels/cpu/host.h"
#include "kernels/ffn/reference.h"

namespace taper {
namespace {

using Kind = FfnVariant::Kind;

void requireMemory(const BlockShape& shape, const FfnRequest& request, double needed) {
  if (const std::size_t available = availableMemory(); needed > static_cast<double>(available)) {
    constexpr double kMostWritten = 1e18;
    throw InputError(fmt::format(
        "the variants of a {} block at {} need {}{} of memory, and {} is free; choose a smaller "
        "shape, fewer tokens or fewer formats",
        shape.text(), countText(std::ranges::max(request.tokens), "token"),
        needed > kMostWritten ? "over " : "",
        bytesText(static_cast<std::uint64_t>(std::min(needed, kMostWritten))),
        bytesText(available)));
  }
}

/// Checks and times all variants at one token count.
class TokenCountBenchmark {
public:
  TokenCountBenchmark(const FfnSweep& sweep, std::vector<RunnableVariant>& runnables,
                      std::span<const float> input)
      : sweep_(&sweep),
        runnables_(runnables),
        input_(input),
        tokens_(input.size() / sweep.shape.width),
        output_(tokens_ * sweep.shape.outputs) {}

  /// Runs each variant once, checks it, and compares its output with that of the first, FP32.
  std::vector<Measurement> firstRuns(const Job& job) {
    std::vector<Measurement> measurements;
    std::vector<float> reference;
    for (const RunnableVariant& runnable : runnables_) {
      std::ranges::fill(output_, kNan);
      const FfnRun run = runnable.ffn->run(input_, output_, job.quiet());
      check(runnable, run, job);
      if (measurements.empty()) {
        reference = output_;
      }
      Measurement& measurement = measurements.emplace_back(described(runnable.variant, run));
      measurement.variant = measurements.size() - 1;
      for (std::size_t i = 0; i < output_.size(); ++i) {
        measurement.nonfinite += std::isfinite(output_[i]) ? 0 : 1;
        measurement.errors.add(reference[i], output_[i]);
        measurement.errorSizes.add(output_[i] - reference[i], 1);
      }
    }
    return measurements;
  }

  void time(std::vector<Measurement>& measurements, int repeats, const Job& job) {
    constexpr int kFewestRounds = 5;
    constexpr int kMostRounds = 101;
    constexpr double kBudgetMs = 700;
    std::vector<std::vector<double>> times(runnables_.size());
    const Stopwatch stopwatch;
    for (int round = 0; round < (repeats > 0 ? repeats : kMostRounds); ++round) {
      if (repeats == 0 && round >= kFewestRounds && stopwatch.milliseconds() > kBudgetMs) {
        break;
      }
      for (std::size_t index = 0; index < runnables_.size(); ++index) {
        times[index].push_back(timed(runnables_[index], job.quiet()));
      }
      job.report(std::min(1.0, (round + 1.0) / (repeats > 0 ? repeats : kFewestRounds)));
    }
    for (Measurement& measurement : measurements) {
      const std::vector<double>& own = times[measurement.variant];
      measurement.rounds = static_cast<int>(own.size());
      measurement.medianMs = quantile(own, 0.5);
      measurement.p90Ms = quantile(own, 0.9);
    }
  }

private:
  double timed(const RunnableVariant& runnable, const Job& job) {
    job.check();
    // Without a warm-up run, what is still in cache would depend on which variant ran before.
    if (sweep_->roofline.fitsInCache(runnable.variant.weightBytes)) {
      runnable.ffn->run(input_, output_, job);
    }
    return runnable.ffn->run(input_, output_, job).milliseconds;
  }

  void check(const RunnableVariant& runnable, const FfnRun& run, const Job& job) const {
    if (!runnable.coded) {
      return;
    }
    const std::size_t width = sweep_->shape.outputs;
    parallelFor(std::min<std::size_t>(tokens_, 2), job.quiet(), [&](std::size_t end, std::size_t) {
      const std::size_t token = end * (tokens_ - 1);
      const std::string mismatch = firstMismatch(
          expectedFfn(*runnable.coded, runnable.method, input_, token, run.truncatedTerms),
          std::span(output_).subspan(token * width, width));
      if (!mismatch.empty()) {
        throw std::logic_error(fmt::format("{} on {} is wrong at token {} of {}: {}",
                                           runnable.variant.label(), sweep_->device, token, tokens_,
                                           mismatch));
      }
    });
  }

  Measurement described(const FfnVariant& variant, const FfnRun& run) const {
    const BlockShape& shape = sweep_->shape;
    const Roofline& roofline = sweep_->roofline;
    const auto tokens = static_cast<double>(tokens_);
    Measurement measurement{
        .tokens = tokens_,
        .plan = run.plan,
        .products = run.products,
        .launches = run.launches,
        .scratchBytes = run.scratchBytes,
        .skippedShare =
            static_cast<double>(run.skipped) / tokens / static_cast<double>(shape.hidden),
        .flops = 2 * tokens * shape.weightCount(),
        .bytesMoved = static_cast<double>(variant.weightBytes + input_.size_bytes() +
                                          output_.size() * sizeof(float))};
    // Skipping does less than the block's work and emulation other work, so they get no floor.
    const double peak = roofline.peakOf(run.products);
    if (variant.kind != Kind::Skipping && variant.kind != Kind::Emulated && peak > 0) {
      const bool cached = roofline.fitsInCache(variant.weightBytes);
      measurement.floorMs =
          1000 * std::max(measurement.flops / peak,
                          cached ? 0 : measurement.bytesMoved / roofline.readBytesPerSecond);
    }
    return measurement;
  }

  const FfnSweep* sweep_;
  std::span<RunnableVariant> runnables_;
  std::span<const float> input_;
  std::size_t tokens_;
  std::vector<float> output_;
};

}  // namespace

FfnSweep sweepFfn(const Dataset& dataset, const FfnRequest& request, Device& device,
                  const std::function<void(const FfnSweep&)>& onPoint, const Job& job) {
  const Block block(dataset, request.block);
  block.tensors()->setDevice(device);
  const BlockInput input(dataset, request.input, block, job);
  std::vector<BlockRecipe> recipes;
  recipes.reserve(request.recipes.size());
  for (const Recipe& recipe : request.recipes) {
    recipes.emplace_back(block, recipe, request.weightsOnly, input.name());
  }
  requireMemory(block.shape(), request, bytesNeeded(block, recipes, request));

  constexpr double kPreparing = 0.1;
  FfnSweep sweep{block.title(), block.shape(), input.description()};
  sweep.skipUpTo = request.skipUpTo;
  sweep.roofline = device.measureRoofline(job.quiet());
  std::vector<RunnableVariant> runnables =
      prepareVariants(block, recipes, request.skipUpTo, device, job.part(0, kPreparing));
  // The description is read only now, when it is known whether every kernel passed its check.
  sweep.device = device.description();
  for (const RunnableVariant& runnable : runnables) {
    sweep.variants.push_back(runnable.variant);
  }

  const std::vector<float> values = input.values(std::ranges::max(request.tokens), job);

  // A point takes about as long as its tokens, plus a fixed time to check it and read its weights.
  const auto workOf = [](std::size_t tokens) { return 50 + static_cast<double>(tokens); };
  const double allWork =
      std::transform_reduce(request.tokens.begin(), request.tokens.end(), 0.0, std::plus(), workOf);
  const double forwardEnd = request.backward ? 0.4 : 1;
  double done = kPreparing;
  for (const std::size_t tokens : request.tokens) {
    const double next = done + (forwardEnd - kPreparing) * workOf(tokens) / allWork;
    TokenCountBenchmark benchmark(sweep, runnables,
                                  std::span(values).first(tokens * block.shape().width));
    std::vector<Measurement> measurements = benchmark.firstRuns(job);
    benchmark.time(measurements, request.repeats, job.part(std::exchange(done, next), next));
    std::ranges::move(measurements, std::back_inserter(sweep.measurements));
    sweep.notes = device.warnings();
    std::ranges::move(notesOn(sweep, request, input.tokens()), std::back_inserter(sweep.notes));
    onPoint(sweep);
  }
  if (request.backward) {
    runnables.clear();
    sweepBackward(block, input, request, device, sweep, onPoint, job.part(forwardEnd, 1));
  }
  return sweep;
}

}  // namespace taper
