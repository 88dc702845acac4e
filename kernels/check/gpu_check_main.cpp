// Checks every CUDA kernel on every GPU, and times them beside a device copy and cuBLAS. It
// prints Markdown, to paste into a report.
//
//   taper_gpu_check [WIDTH HIDDEN TOKENS...]
//
// Exit status: 0 if all is right, 1 if a check failed, 2 without a usable GPU.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "kernels/check/ffn_cases.h"
#include "kernels/check/kernel_checks.h"
#include "kernels/ffn/reference.h"

namespace taper {
namespace {

constexpr int kRounds = 21;

struct Sizes {
  std::size_t width = 4096;
  std::size_t hidden = 11008;
  std::vector<std::size_t> tokens{1, 2, 4, 8, 16, 17, 32, 64, 128, 256, 512, 1024, 2048};
};

Sizes sizesOf(std::span<char*> arguments) {
  std::vector<std::size_t> numbers;
  for (const char* argument : arguments) {
    numbers.push_back(std::strtoull(argument, nullptr, 10));
  }
  if (numbers.empty()) {
    return {};
  }
  if (numbers.size() < 3 || std::ranges::count(numbers, 0) > 0) {
    throw DeviceError(
        "it takes no arguments, or the timed block's WIDTH HIDDEN TOKENS..., such as 4096 11008 1 "
        "16 2048; CUDA_VISIBLE_DEVICES picks the GPUs");
  }
  return {numbers[0], numbers[1], {numbers.begin() + 2, numbers.end()}};
}

void timePasses(Device& device, std::size_t count) {
  const std::vector<float> values = FfnCases().normal(count, 0.02F);
  const std::vector<Timing> timings = timeInTurn(device.trials(values), kRounds, {});
  std::printf("\n%zu values. The target for encoding is 80%% of the copy.\n\n", count);
  std::printf("| Pass | Median us | p90 us | GB/s | Of the copy |\n|---|--:|--:|--:|--:|\n");
  for (const Timing& timing : timings) {
    std::printf("| %-38s | %9.1f | %9.1f | %5.0f | %3.0f%% |\n", timing.description.c_str(),
                1000 * timing.medianMs, 1000 * timing.p90Ms, timing.gigabytesMovedPerSecond(),
                100 * timing.gigabytesMovedPerSecond() / timings.front().gigabytesMovedPerSecond());
  }
}

struct RunnableVariant {
  const char* name;
  std::unique_ptr<Ffn> ffn;
  const CodedBlock* coded = nullptr;
};

void timeContenders(const std::vector<RunnableVariant>& runnables, std::span<const float> input,
                    std::size_t width) {
  const std::size_t last = input.size() / width - 1;
  std::vector<float> output(input.size());
  std::vector<TimedWork> trials;
  std::vector<FfnRun> runs;
  for (const auto& [name, ffn, coded] : runnables) {
    const FfnRun& run = runs.emplace_back(ffn->run(input, output, {}));
    const std::string mismatch =
        coded == nullptr ? ""
                         : firstMismatch(expectedFfn(*coded, {}, input, last, run.truncatedTerms),
                                         std::span(output).last(width));
    if (!mismatch.empty()) {
      throw std::logic_error(name + (" is wrong in its last token: " + mismatch));
    }
    trials.emplace_back(Timing{name}, [&input, &output, own = ffn.get()] {
      return own->run(input, output, {}).milliseconds;
    });
  }
  const std::vector<Timing> timings = timeInTurn(trials, kRounds, {});
  for (std::size_t index = 0; index < timings.size(); ++index) {
    const Timing& timing = timings[index];
    std::printf("| %4zu | %-22s | %9.1f | %9.1f | %5.2fx | %2zu | %s |\n", last + 1,
                timing.name.c_str(), 1000 * timing.medianMs, 1000 * timing.p90Ms,
                timings.front().medianMs / timing.medianMs, runs[index].launches,
                runs[index].plan.c_str());
  }
}

void timeBlocks(const GpuInfo& gpu, const Sizes& sizes) {
  FfnCases cases;
  const CodedBlock block = cases.block(sizes.width, sizes.hidden, Activation::Silu, true);
  CodedBlock byPowers = block;
  byPowers.hidden.pow2 = true;

  const CodedBlock int8 = cases.blockIn("int8", sizes.width, sizes.hidden);
  const CodedBlock nvfp4 = cases.blockIn("nvfp4", sizes.width, sizes.hidden);
  CodedBlock nvfp4Weights = nvfp4;
  nvfp4Weights.input = nvfp4Weights.hidden = FfnCases::rule("bf16", ActivationRule::Scope::Fixed);
  const CodedBlock mxfp4 = cases.blockIn("mxfp4", sizes.width, sizes.hidden);
  const CodedBlock hif4 = cases.blockIn("hif4", sizes.width, sizes.hidden);
  const GpuPaths best = GpuPaths::bestFor(gpu);
  std::vector<RunnableVariant> runnables;
  {
    const FfnLayers<FloatMatrix> layers = FfnCases::decoded(block.layers);
    const std::unique_ptr<Device> device = makeGpuDevice(gpu, best);
    if (std::unique_ptr<Ffn> bf16 = device->denseFfn(layers, {.bf16 = true})) {
      runnables.emplace_back("cuBLAS BF16", std::move(bf16));
    }
    runnables.emplace_back("cuBLAS FP32", device->denseFfn(layers, {}));
  }
  const auto add = [&](const char* name, const CodedBlock& coded, const GpuPaths& paths) {
    runnables.emplace_back(name, makeGpuDevice(gpu, paths)->codedFfn(coded, {}, {}), &coded);
  };
  add("HiF8 fused", block, best);
  add("INT8 fused", int8, best);
  add("NVFP4 fused", nvfp4, best);
  add("NVFP4, weights only", nvfp4Weights, best);
  add("MXFP4 fused", mxfp4, best);
  add("HiF4 fused", hif4, best);
  // Timing each route alone shows at how many tokens the choice between them should switch.
  add("HiF8, tiles alone", block, {best.tensorCores, false});
  add("HiF8 2^n, cuBLAS alone", byPowers, {best.tensorCores, false, 1});

  std::printf(
      "\nGated %zu x %zu. The targets for fused HiF8 are 1.7x BF16 up to 16 tokens, "
      "and 0.9x at 2048.\n",
      sizes.width, sizes.hidden);
  std::printf(
      "\n| Tokens | Variant | Median us | p90 us | Speedup | Launches | Ran as "
      "|\n|--:|---|--:|--:|--:|--:|---|\n");
  for (const std::size_t tokens : sizes.tokens) {
    timeContenders(runnables, cases.normal(tokens * sizes.width), sizes.width);
  }
}

bool passesChecks(const GpuInfo& gpu) {
  bool passed = true;
  for (const auto& [kernel, failure] : checkGpu(gpu, {})) {
    std::printf("- %s: %s\n", kernel.c_str(), failure.empty() ? "passed" : failure.c_str());
    passed = passed && failure.empty();
  }
  return passed;
}

int run(const Sizes& sizes) {
  const GpuSurvey survey = surveyGpus();
  bool passed = true;
  for (const GpuInfo& gpu : survey.usable()) {
    std::printf("%s: %s, %u multiprocessors; CUDA %s, driver %s\n\n", gpu.id().c_str(),
                gpu.name.c_str(), gpu.multiprocessors, survey.runtime.c_str(),
                survey.driver.c_str());
    if (passesChecks(gpu)) {
      timePasses(*makeGpuDevice(gpu, {}), 2 * sizes.width * sizes.hidden);
      timeBlocks(gpu, sizes);
    } else {
      passed = false;
    }
  }
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace taper

int main(int argc, char** argv) {
  try {
    return taper::run(taper::sizesOf(std::span(argv, argc).subspan(1)));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "taper_gpu_check: %s\n", error.what());
    return dynamic_cast<const taper::DeviceError*>(&error) != nullptr ? 2 : 1;
  }
}
