#include "kernels/check/ffn_cases.h"
#include "kernels/check/kernel_checks.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/ffn/multiplier.h"
#include "kernels/ffn/reference.h"
#include "kernels/formats/catalog.h"
#include "tests/support/gpu_test.h"

namespace taper {
namespace {

using testing::HasSubstr;
using Scope = ActivationRule::Scope;

constexpr harness::Card kTuring{.capability = 75, .sharedBytes = std::size_t{64} << 10};

class GpuProducts : public testing::TestWithParam<harness::Card>,
                    public OnHarness,
                    public FfnCases {
protected:
  GpuProducts() : OnHarness({.cards = {GetParam()}}), paths(GpuPaths::bestFor(gpu())) {}

  template <class Operand>
  std::vector<float> multiplyAs(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
                                std::span<const float> input) {
    const auto width = static_cast<unsigned>(layer.weights.inputs);
    const auto tokens = static_cast<unsigned>(input.size() / width);
    gpu::Stream stream(gpu());
    gpu::Buffer<float> inputs;
    gpu::Buffer<float> outputs;
    gpu::Buffer<Operand> unpacked;
    const gpu::PackedLayer packed(layer, stream, {});
    gpu::Multiplier<Operand> multiplier({&packed}, rule, width, paths, stream);
    multiplier.prepare(tokens, unpacked);
    outputs.prepare(tokens * layer.weights.outputs);
    multiplier.quantize({{stream.upload(inputs, input), tokens, width}});
    multiplier.multiplyInto(0, outputs.span());
    last = {.plan = multiplier.plan(), .truncatedTerms = multiplier.truncatedTerms()};
    return stream.download(outputs);
  }

  std::vector<float> multiply(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
                              std::span<const float> input) {
    return paths.tensorCores ? multiplyAs<gpu::Bf16>(layer, rule, input)
                             : multiplyAs<float>(layer, rule, input);
  }

  void expectFloat64(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
                     std::span<const float> input) {
    const std::vector<float> output = multiply(layer, rule, input);
    const std::size_t width = layer.weights.outputs;
    for (std::size_t token = 0; token < output.size() / width; ++token) {
      ASSERT_EQ(firstMismatch(expectedProduct(layer, rule, input, token, last.truncatedTerms),
                              std::span(output).subspan(token * width, width)),
                "")
          << "token " << token << " of " << output.size() / width << " by " << last.plan;
    }
  }

  std::vector<float> run(const CodedBlock& coded, const FfnMethod& method,
                         std::span<const float> input) {
    const FfnLayers<CodedMatrix>& layers = coded.layers;
    std::vector<float> output(input.size() / layers.up.weights.inputs *
                              layers.down.weights.outputs);
    last = makeGpuDevice(gpu(), paths)->codedFfn(coded, method, {})->run(input, output, {});
    return output;
  }

  std::string mismatchOf(const CodedBlock& coded, const FfnMethod& method,
                         std::span<const float> input) {
    const std::vector<float> output = run(coded, method, input);
    return firstMismatch(coded, method, input, output, last.truncatedTerms);
  }

  GpuPaths paths;
  FfnRun last;
};

TEST_P(GpuProducts, PassTheirFullChecks) {
  for (const Kernel kernel : {paths.tensorCores ? Kernel::TensorCores : Kernel::PlainProduct,
                              Kernel::OneLaunch, Kernel::Cublas, Kernel::Baselines}) {
    EXPECT_EQ(checkGpuKernel(gpu(), paths, kernel, Depth::Full), "") << nameOf(kernel);
  }
}

TEST_P(GpuProducts, GiveEveryCodeItsValue) {
  paths.cublasFromTokens = 30;
  for (const char* name : {"hif8", "e4m3", "e5m2", "e4m3fnuz"}) {
    CodedMatrix matrix{&formatNamed(name), 256, 1, {}, kWhole, std::vector<float>(256, 1)};
    for (int code = 0; code < 256; ++code) {
      matrix.codes.push_back(code);
    }
    for (const std::size_t tokens : {1, 20, 30}) {
      const auto output =
          multiply({matrix}, rule("bf16", Scope::Fixed), std::vector<float>(tokens, 1));
      for (std::size_t i = 0; i < output.size(); ++i) {
        const auto value = static_cast<float>(valueOf(*matrix.format, i % 256));
        ASSERT_TRUE(isFinite(value) ? output[i] == value : isNan(output[i])) << name << " " << i;
      }
    }
  }
}

TEST_P(GpuProducts, MatchFloat64OnOddShapes) {
  std::set<std::string> plans;
  for (const auto [outputs, inputs, tokens] : {std::array{1, 1, 1},
                                               {17, 127, 8},
                                               {257, 129, 9},
                                               {31, 901, 16},
                                               {33, 700, 17},
                                               {290, 133, 67}}) {
    expectFloat64(layer("hif8", outputs, inputs, kWhole, true), rule("hif8", Scope::Tensor),
                  normal(tokens * inputs));
    plans.insert(last.plan);
  }
  EXPECT_THAT(plans, testing::Contains(HasSubstr("parts")));
}

TEST_P(GpuProducts, MatchFloat64UnderEveryScalingByEitherRoute) {
  ActivationRule stochastic = rule("e4m3", Scope::Token);
  stochastic.rounding = {.mode = Rounding::Stochastic, .seed = 7};
  ActivationRule byHand = rule("e5m2", Scope::Fixed);
  byHand.fixedScale = 3.3F;
  paths.cublasFromTokens = 4;
  for (const std::size_t blockLength : std::array<std::size_t, 5>{32, 64, 128, 256, kWhole}) {
    const Layer<CodedMatrix> weights = layer("e4m3", 35, 301, blockLength, false);
    for (const ActivationRule& activations :
         {stochastic, byHand, rule("mxfp8", Scope::Block, 32), rule("int8", Scope::Block, 64)}) {
      expectFloat64(weights, activations, normal(3 * 301));
      expectFloat64(weights, activations, normal(5 * 301));
      // In BF16, only scales that stay along a row, or are powers of two, are exact in one sum.
      const bool exact = blockLength == kWhole && activations.format->name != "int8";
      EXPECT_EQ(last.plan.starts_with("cuBLAS"), exact || !paths.tensorCores);
    }
  }
}

TEST_P(GpuProducts, KeepLongPositiveSumsWithinFp32sError) {
  Layer<CodedMatrix> weights = layer("e4m3", 3, 11008, kWhole, false);
  std::vector<float> input = normal(11008);
  std::ranges::transform(input, input.begin(), [](float value) { return std::fabs(value); });
  std::ranges::transform(weights.weights.codes, weights.weights.codes.begin(),
                         [](std::uint8_t code) { return code & 0x7F; });
  const ActivationRule wide = rule("bf16", Scope::Fixed);
  EXPECT_EQ(firstMismatch(expectedProduct(weights, wide, input, 0), multiply(weights, wide, input)),
            "");
}

TEST_P(GpuProducts, ABlockOfFewTokensIsOneLaunchOnAnyShape) {
  for (const auto [width, hidden, tokens] :
       {std::array{1, 1, 1}, {33, 257, 5}, {130, 95, 16}, {700, 530, 3}, {5, 1100, 9}}) {
    for (const bool gated : {false, true}) {
      const CodedBlock coded = block(width, hidden, Activation::Gelu, gated);
      const std::vector<float> input = normal(tokens * width);
      EXPECT_EQ(mismatchOf(coded, {}, input), "") << width << "×" << hidden;
      EXPECT_EQ(last.launches, 1);
      EXPECT_EQ(mismatchOf(coded, {.fused = false}, input), "") << width << "×" << hidden;
      EXPECT_GE(last.launches, 6);
    }
  }
}

TEST_P(GpuProducts, ABlockTooLargeForSharedMemoryTakesSeveralLaunches) {
  const CodedBlock coded = block(9, 3400, Activation::Silu, true);
  EXPECT_EQ(mismatchOf(coded, {}, normal(16 * 9)), "");
  EXPECT_GT(last.launches, 1);
  EXPECT_EQ(mismatchOf(coded, {}, normal(9)), "");
  EXPECT_EQ(last.launches, 1);
}

TEST_P(GpuProducts, ResultsRepeatInAnyOrderOfThreads) {
  const CodedBlock coded = block(300, 300, Activation::Silu, true);
  for (const std::size_t tokens : {2, 17}) {
    const std::vector<float> input = normal(tokens * 300);
    EXPECT_EQ(run(coded, {}, input), run(coded, {}, input));
  }
}

TEST_P(GpuProducts, NanReachesItsOwnTokenAndNoOther) {
  const CodedBlock coded = block(40, 150, Activation::Relu, true);
  paths.cublasFromTokens = 19;
  for (const std::size_t tokens : {3, 17, 19}) {
    std::vector<float> input = normal(tokens * 40);
    input[41] = kNan;
    const std::vector<float> output = run(coded, {}, input);
    for (std::size_t i = 0; i < output.size(); ++i) {
      ASSERT_EQ(isNan(output[i]), i / 40 == 1) << i;
    }
  }
}

TEST_P(GpuProducts, TakeTheEndsOfFp32sRange) {
  CodedBlock coded = block(40, 150, Activation::Silu, true);
  coded.layers.gate->bias = coded.layers.up.bias = coded.layers.down.bias = {};
  paths.cublasFromTokens = 2;
  for (const ActivationRule& activations :
       {coded.hidden, rule("bf16", Scope::Fixed), rule("mxfp8", Scope::Block, 32)}) {
    coded.input = coded.hidden = activations;
    for (const float size : {1e-40F, 1e-20F, 1e-18F, 3e17F, 1e19F, 1e37F}) {
      const std::vector<float> input = normal(2 * 40, size);
      EXPECT_EQ(mismatchOf(coded, {}, input), "") << size;
      EXPECT_EQ(mismatchOf(coded, {.fused = false}, input), "") << size;
    }
  }
}

TEST_P(GpuProducts, CountSkippedValuesAsTheCpuDoes) {
  const CodedBlock coded = block(67, 300, Activation::Relu, false);
  const FfnMethod method{.skipUpTo = 1};
  for (const std::size_t tokens : {3, 17}) {
    const std::vector<float> input = normal(tokens * 67);
    EXPECT_EQ(mismatchOf(coded, method, input), "");
    std::vector<float> output(input.size());
    EXPECT_EQ(last.skipped,
              cpuDevice().codedFfn(coded, method, {})->run(input, output, {}).skipped);
  }
}

INSTANTIATE_TEST_SUITE_P(Cards, GpuProducts, testing::Values(harness::Card(), kTuring),
                         [](const auto& card) { return std::to_string(card.param.capability); });

TEST(GpuBlocks, RunWithMoreMultiprocessorsThanTilesAndWithoutAGridBarrier) {
  for (const harness::Card& card :
       {harness::Card{.capability = 90, .multiprocessors = 40}, {.hasGridBarrier = false}}) {
    const OnHarness machine({.cards = {card}});
    const auto device = makeGpuDevice(machine.gpu(), GpuPaths::bestFor(machine.gpu()));
    EXPECT_EQ(checkCodedFfn(*device, {}, std::array<std::size_t, 1>{13}, Depth::Short), "");
  }
}

}  // namespace
}  // namespace taper
