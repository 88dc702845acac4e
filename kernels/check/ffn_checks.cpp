#include <algorithm>
#include <cmath>

#include "kernels/check/checks.h"
#include "kernels/check/ffn_cases.h"
#include "kernels/ffn/reference.h"

namespace taper {
namespace {

using Scope = ActivationRule::Scope;

// Both sizes exceed one chunk of inputs and one tile of rows, and are multiples of neither.
constexpr std::size_t kWidth = 139;
constexpr std::size_t kHidden = 277;

std::vector<CodedBlock> blocksFor(Depth depth, FfnCases& cases) {
  std::vector<CodedBlock> blocks{cases.block(kWidth, kHidden, Activation::Silu, true)};

  // In this block, the scales of both operands are powers of two that change along the inputs.
  CodedBlock& scaled = blocks.emplace_back(cases.block(kWidth, kHidden, Activation::Gelu, false));
  scaled.input = scaled.hidden = FfnCases::rule("mxfp8", Scope::Block, 32);
  scaled.layers.up = cases.layer("e4m3", kHidden, kWidth, 64, true);
  for (float& factor : scaled.layers.up.weights.factors) {
    factor = powerOfTwoBelow(factor);
  }
  // These weights have 4 bits, under every kind of scale.
  CodedBlock& narrow = blocks.emplace_back(cases.blockIn("mxfp4", kWidth, kWidth));
  narrow.layers.gate = cases.layer("nvfp4", kWidth, kWidth, kShortestBlock, false);
  narrow.layers.up = cases.layer("hif4", kWidth, kWidth, 64, true);
  // These activations have scales in two levels.
  CodedBlock& twoLevels = blocks.emplace_back(cases.blockIn("nvfp4", kWidth, 37));
  twoLevels.input = FfnCases::rule("hif4", Scope::Block, 64);
  if (depth == Depth::Short) {
    return blocks;
  }
  for (const char* format : {"int8", "int4", "nvfp4", "hif4"}) {
    blocks.push_back(cases.blockIn(format, 70, kWidth));
  }

  // This block is wide enough for a thread block to reuse its shared memory stages several times.
  blocks.push_back(cases.block(1031, 37, Activation::Silu, true));

  CodedBlock& mixed = blocks.emplace_back(cases.block(kWidth, kHidden, Activation::Relu, true));
  mixed.layers.gate = cases.layer("e5m2", kHidden, kWidth, 32, true);
  mixed.layers.down = cases.layer("e4m3", kWidth, kHidden, 256, true);
  mixed.input = FfnCases::rule("int8", Scope::Token);
  mixed.hidden = FfnCases::rule("e4m3", Scope::Block, 64);
  mixed.hidden.rounding = {.mode = Rounding::Stochastic, .seed = 7};
  for (const auto& [activation, format] :
       {std::pair(Activation::GeluTanh, "bf16"), {Activation::GeluSigmoid, "fp16"}}) {
    CodedBlock& wide = blocks.emplace_back(cases.block(kWidth, kHidden, activation, false));
    wide.input = wide.hidden = FfnCases::rule(format, Scope::Fixed);
  }
  return blocks;
}

}  // namespace

std::string checkCodedFfn(Device& device, const FfnMethod& method,
                          std::span<const std::size_t> tokenCounts, Depth depth) {
  FfnCases cases;
  for (const CodedBlock& block : blocksFor(depth, cases)) {
    const std::unique_ptr<Ffn> ffn = device.codedFfn(block, method, {});
    for (const std::size_t tokens : tokenCounts) {
      const std::vector<float> input = cases.normal(tokens * block.layers.up.weights.inputs);
      std::vector<float> output(input.size(), kNan);
      const FfnRun run = ffn->run(input, output, {});
      const std::string mismatch = firstMismatch(block, method, input, output, run.truncatedTerms);
      if (!mismatch.empty()) {
        return "at " + mismatch;
      }
    }
  }
  return {};
}

std::string checkBaselines(Device& device, Depth depth) {
  constexpr std::size_t kTokens = 3;
  // This bound suits outputs near 1. Unlike the reference, BF16 rounds the weights and every step.
  constexpr float kBf16Error = 0.125F;
  FfnCases cases;
  for (CodedBlock block : blocksFor(depth, cases)) {
    block.input = block.hidden = FfnCases::rule("fp32", Scope::Fixed);
    const FfnLayers<FloatMatrix> layers = FfnCases::decoded(block.layers);
    const std::vector<float> input = cases.normal(kTokens * block.layers.up.weights.inputs);
    std::vector<float> fp32(input.size(), kNan);
    device.denseFfn(layers, {})->run(input, fp32, {});
    if (const std::string mismatch = firstMismatch(block, {}, input, fp32); !mismatch.empty()) {
      return "in FP32, at " + mismatch;
    }
    if (const std::unique_ptr<Ffn> ffn = device.denseFfn(layers, {.bf16 = true})) {
      std::vector<float> bf16(input.size(), kNan);
      ffn->run(input, bf16, {});
      const auto isNear = [](float a, float b) { return std::fabs(a - b) <= kBf16Error; };
      if (!std::ranges::equal(fp32, bf16, isNear)) {
        return "BF16 is far from FP32";
      }
    }
  }
  return {};
}

}  // namespace taper
