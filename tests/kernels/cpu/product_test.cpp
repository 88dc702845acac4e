#include "kernels/cpu/product/product.h"

#include <numeric>

#include <gmock/gmock.h>

#include "kernels/check/ffn_cases.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/amx_check.h"
#include "kernels/cpu/product/product_plan.h"
#include "kernels/cpu/product/sparse_product.h"
#include "kernels/ffn/reference.h"
#include "kernels/formats/catalog.h"
#include "tests/support/product_twins.h"
#include "tests/support/test_name.h"

namespace taper {
namespace {

struct NamedLoops {
  std::string name;
  const ProductKernels* loops;
};

std::vector<NamedLoops> allLoops() {
  const ProductTwins& twins = productTwins();
  std::vector<NamedLoops> all{{"twin-bf16", &twins.bf16},
                              {"twin-vnni", &twins.vnni},
                              {"twin-amx-bf16", &twins.amxBf16},
                              {"twin-amx-int8", &twins.amxInt8}};
  constexpr std::array kTypes{"-fp32", "-bf16", "-int16", "-int8", "-int4"};
  for (const Kernels& set : availableKernels()) {
    for (const ProductKernels* loops : set.products) {
      if (std::ranges::count(all, loops, &NamedLoops::loops) == 0) {
        all.push_back(
            {std::string(set.name) + kTypes.at(static_cast<std::size_t>(loops->operands)), loops});
      }
    }
  }
  return all;
}

class Product : public testing::TestWithParam<NamedLoops>, public FfnCases {
protected:
  using Scope = ActivationRule::Scope;

  static const ProductKernels& loops() { return *GetParam().loops; }

  /// Returns the plan with these loops, unless they do not suit the operands.
  static std::optional<ProductPlan> planFor(const CodedMatrix& matrix, const ActivationRule& rule) {
    const OperandTraits traits = OperandTraits::of(matrix) & OperandTraits::of(rule);
    return traits.suit(loops()) ? std::optional(ProductPlan{&loops(), traits.blockLength})
                                : std::nullopt;
  }

  static std::vector<float> multiply(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
                                     std::span<const float> input) {
    const CodedMatrix& matrix = layer.weights;
    const PackedWeights weights(matrix, loops(), {});
    std::vector<float> output(input.size() / matrix.inputs * matrix.outputs, kNan);
    const Multiplier::Target target{&weights, layer.bias, output.data()};
    Multiplier(rule, matrix.inputs, planFor(matrix, rule).value())
        .multiply(input, {&target, 1}, {});
    return output;
  }

  static void expectFloat64(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
                            std::span<const float> input, std::span<const float> output) {
    const std::size_t width = layer.weights.outputs;
    for (std::size_t token = 0; token < output.size() / width; ++token) {
      ASSERT_EQ(firstMismatch(expectedProduct(layer, rule, input, token),
                              output.subspan(token * width, width)),
                "")
          << layer.weights.format->name << " by " << rule.format->name << ", token " << token
          << " of " << output.size() / width;
    }
  }

  /// Checks a product if the loops suit it. Every test must find some that they do.
  void check(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
             std::span<const float> input) {
    if (planFor(layer.weights, rule)) {
      expectFloat64(layer, rule, input, multiply(layer, rule, input));
      ++checked;
    }
  }

  Layer<CodedMatrix> layerIn(const char* format, std::size_t outputs, std::size_t inputs) {
    const std::size_t length = formatNamed(format).blockSize;
    return layer(format, outputs, inputs, length > 0 ? length : kWhole, true);
  }

  int checked = 0;
};

TEST_P(Product, GivesEveryCodeItsValue) {
  const ActivationRule ones = rule("int4", Scope::Fixed);
  for (const char* name : {"hif8", "e4m3", "e5m2", "e4m3-ieee", "e4m3fnuz", "int8", "int4", "e2m1",
                           "e3m0", "e2m3", "e3m2", "hif4"}) {
    const Format& format = formatNamed(name);
    ASSERT_TRUE(hasFastWeights(format)) << name;
    const std::size_t plain = std::size_t{1} << format.bits;
    const std::size_t count = format.scaleKind == ScaleKind::Hif4 ? 3 * plain : plain;
    CodedMatrix matrix{
        &format, count, 1, std::vector<std::uint8_t>(count), kWhole, std::vector<float>(count, 1)};
    std::iota(matrix.codes.begin(), matrix.codes.end(), 0);
    // Few tokens decode in registers, and many into cache.
    for (const std::size_t tokens : {1, 30}) {
      if (!planFor(matrix, ones)) {
        continue;
      }
      ++checked;
      const auto output = multiply({matrix}, ones, std::vector<float>(tokens, 1));
      for (std::size_t i = 0; i < output.size(); ++i) {
        const auto value = static_cast<float>(
            std::ldexp(valueOf(format, i % plain), static_cast<int>(i % count / plain)));
        ASSERT_TRUE(std::isfinite(value) ? output[i] == value : std::isnan(output[i]))
            << name << " " << i;
      }
    }
  }
  EXPECT_GE(checked, 6);
}

TEST_P(Product, MatchesFloat64AtEveryTileSize) {
  for (const char* format : {"hif8", "int8", "int4", "hif4"}) {
    const Layer<CodedMatrix> weights = layerIn(format, 35, 133);
    for (std::size_t tokens = 1; tokens <= 37; ++tokens) {
      check(weights, rule("int4", Scope::Tensor), normal(tokens * 133));
    }
  }
  EXPECT_GE(checked, 2 * 37);
}

TEST_P(Product, MatchesFloat64UnderEveryScaling) {
  ActivationRule stochastic = rule("e4m3", Scope::Token);
  stochastic.rounding = {.mode = Rounding::Stochastic, .seed = 7};
  ActivationRule byHand = rule("e5m2", Scope::Fixed);
  byHand.fixedScale = 3.3F;
  std::vector<Layer<CodedMatrix>> layers;
  for (const std::size_t blockLength : std::array<std::size_t, 5>{32, 64, 128, 256, kWhole}) {
    layers.push_back(layer("e4m3", 35, 301, blockLength, false));
    layers.push_back(layer("int4", 35, 301, blockLength, false));
  }
  for (const char* format : {"int8", "mxfp8", "mxfp6", "mxfp4", "nvfp4", "hif4"}) {
    layers.push_back(layerIn(format, 131, 301));
  }
  for (const Layer<CodedMatrix>& weights : layers) {
    for (const ActivationRule& activations :
         {stochastic, byHand, rule("bf16", Scope::Fixed), rule("mxfp8", Scope::Block, 32),
          rule("int8", Scope::Block, 64), rule("int4", Scope::Token),
          rule("mxfp4", Scope::Block, 32), rule("nvfp4", Scope::Tensor),
          rule("nvfp4", Scope::Block), rule("hif4", Scope::Block, 64)}) {
      for (const std::size_t tokens : {1, 7}) {
        check(weights, activations, normal(tokens * 301));
      }
    }
  }
  for (const auto& weights : {layers[0], layers[9]}) {
    check(weights, rule("int4", Scope::Block, 64), normal(270 * 301));
  }
  EXPECT_GE(checked, 30);
}

// Sums of bytes saturate or wrap first where every level is at its greatest.
TEST_P(Product, IsExactAtTheEndsOfEveryIntegerRange) {
  for (const auto& [name, code] : {std::pair("int8", 0x80),
                                   {"int8", 0x7F},
                                   {"int4", 8},
                                   {"e2m1", 15},
                                   {"e3m0", 7},
                                   {"hif4", 0x27},
                                   {"hif4", 0x2F}}) {
    Layer<CodedMatrix> weights = layerIn(name, 3, 256);
    std::ranges::fill(weights.weights.codes, code);
    const bool isHif4 = formatNamed(name).isBlockFormat();
    for (const float value : {-1792.0F, 1792.0F}) {
      check(weights, isHif4 ? rule(name, Scope::Block, 64) : rule(name, Scope::Fixed),
            std::vector(6 * 256, value));
    }
  }
  EXPECT_GE(checked, 8);
}

TEST_P(Product, ReadsOnlyRowsOfNonzeroInputsToTheSameResult) {
  if (isInteger(loops().operands)) {
    GTEST_SKIP() << "integer loops multiply the zeros";
  }
  const Layer<CodedMatrix> weights = layer("hif8", 2200, 299, kWhole, false);
  const ActivationRule activations = rule("hif8", Scope::Block, 64);
  std::vector<float> input = normal(3 * 299);
  std::ranges::replace_if(input, [](float value) { return value < 0; }, 0);
  std::fill_n(&input[299], 299, 0);
  const PackedWeights packed(weights.weights, loops(), {});
  PackedTokens tokens(planFor(weights.weights, activations).value());
  TokenQuantizer(activations, 299).fill(tokens, input, {0, 3}, 0, {});
  std::vector<float> output(3 * 2200);
  SparseProduct(packed, {}).add(tokens, output.data(), {});
  expectFloat64(weights, activations, input, output);
}

INSTANTIATE_TEST_SUITE_P(Loops, Product, testing::ValuesIn(allLoops()),
                         [](const auto& loops) { return testName(loops.param.name); });

TEST(PackedWeights, BlockFormatsKeepTheirScalesInAByte) {
  FfnCases cases;
  // HiF4's doublings take two bits for each four weights, where the format itself needs one and a
  // half.
  for (const auto& [name, bits] : {std::pair("nvfp4", 4.5), {"mxfp4", 4.25}, {"hif4", 4.625}}) {
    const CodedMatrix matrix =
        cases.layer(name, 128, 256, formatNamed(name).blockSize, false).weights;
    const PackedWeights packed(matrix, *kernels().products.front(), {});
    EXPECT_EQ(8.0 * static_cast<double>(packed.bytes()) / (128 * 256), bits) << name;
  }
}

TEST(AmxCheck, PassesSoundTilesAndNoticesFaultyOnes) {
  for (const ProductKernels* loops : {&productTwins().amxBf16, &productTwins().amxInt8}) {
    EXPECT_TRUE(multipliesExactly(*loops));
    breakTwinTiles(true);
    EXPECT_FALSE(multipliesExactly(*loops));
    breakTwinTiles(false);
  }
  EXPECT_FALSE(amxFailedItsCheck());
}

}  // namespace
}  // namespace taper
