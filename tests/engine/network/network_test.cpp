#include <numeric>

#include "engine/network/networks.h"
#include "tests/support/small_training.h"

namespace taper {
namespace {

/// A network, whose loss is the sum of its outputs times fixed random numbers.
class Probe {
public:
  template <class Made, class Shape, class Input>
  Probe(std::unique_ptr<Made> (*make)(NetworkContext&, const Shape&), const Shape& shape,
        const std::vector<Input>& input, const Extents& extents, const std::string& recipe = "fp32")
      : net_(cpuDevice().compute(), 1),
        network_(make(net_, shape)),
        input_(net_.compute().arrayOf(input, extents)) {
    net_.sites().setRecipe(recipeWithChoices(recipe));
    // Away from the start, where gains are all equal and the layers nearly linear.
    std::uint32_t seed = 0;
    for (const Parameter& parameter : net_.parameters()) {
      move(parameter, normalValues(parameter.values.count(), parameter.gradient ? 0.3 : 0, ++seed),
           1);
    }
  }

  std::vector<std::vector<float>> gradients() {
    network_->backward(weightsFor(network_->forward(input_)));
    net_.endStep();
    std::vector<std::vector<float>> all;
    for (const Parameter& parameter : net_.parameters()) {
      all.push_back(net_.compute().read(parameter.gradient));
    }
    return all;
  }

  enum class Curve : std::uint8_t { Smooth, WithCorners };

  /// Along each parameter's own gradient, and along that with random factors.
  void expectFiniteDifferences(double step, double tolerance, Curve curve = Curve::Smooth) {
    const std::vector<std::vector<float>> all = gradients();
    for (std::size_t index = 0; index < all.size(); ++index) {
      const Parameter& parameter = net_.parameters()[index];
      const std::vector<float>& gradient = all[index];
      std::vector<float> mixed = normalValues(gradient.size(), 1, 99);
      std::ranges::transform(mixed, gradient, mixed.begin(),
                             [](float factor, float own) { return (1 + factor) * own; });
      for (const std::vector<float>& direction : {gradient, mixed}) {
        if (gradient.empty()) {
          continue;
        }
        const double length = std::sqrt(dot(direction, direction));
        const double middle = loss();
        move(parameter, direction, step / length);
        const double above = loss();
        move(parameter, direction, -2 * step / length);
        const double below = loss();
        move(parameter, direction, step / length);
        const double expected = dot(gradient, direction) / length * step;
        double error = std::fabs((above - below) / 2 - expected);
        if (curve == Curve::WithCorners) {
          // ReLU's corner may lie within a step, but hardly on both sides.
          error = std::min(
              {error, std::fabs(above - middle - expected), std::fabs(middle - below - expected)});
        }
        EXPECT_LT(error, tolerance * step * std::sqrt(dot(gradient, gradient))) << parameter.name;
      }
    }
  }

private:
  static double dot(const std::vector<float>& first, const std::vector<float>& second) {
    return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
  }

  static void move(const Parameter& parameter, const std::vector<float>& direction,
                   double distance) {
    for (std::size_t i = 0; i < direction.size(); ++i) {
      parameter.values.floats()[i] += static_cast<float>(distance * direction[i]);
    }
  }

  Array weightsFor(const Array& outputs) {
    return net_.compute().arrayOf(normalValues(outputs.count(), 1, 7), outputs.extents);
  }

  double loss() {
    const Array outputs = network_->forward(input_);
    network_->backward(weightsFor(outputs));
    net_.endStep();
    return dot(net_.compute().read(outputs), normalValues(outputs.count(), 1, 7));
  }

  NetworkContext net_;
  std::unique_ptr<Network> network_;
  Array input_;
};

const std::vector<std::uint32_t> kTokenIds{3, 1, 4, 1, 5, 0, 2, 6, 5, 3};

TEST(Networks, ATransformersGradientsMatchFiniteDifferences) {
  Probe(makeTransformer, TransformerShape::plain(7, 5, 2, 2, {6, 19, 6}), kTokenIds, {2, 5})
      .expectFiniteDifferences(3e-3, 3e-3);
}

TEST(Networks, EveryKindOfBlocksGradientsMatchFiniteDifferences) {
  for (const BlockKind& kind : blockKinds()) {
    for (const FfnMode mode : {FfnMode::Fused, FfnMode::Unfused, FfnMode::Recompute}) {
      SCOPED_TRACE(kind.name());
      Probe(makeBlockNetwork, FeedForwardShape{9, 21, 5, kind, true, mode}, normalValues(27, 1, 2),
            {3, 9})
          .expectFiniteDifferences(1e-3, 3e-3);
    }
  }
}

TEST(Networks, AConvNetsGradientsMatchFiniteDifferences) {
  // The second strides.
  for (const std::size_t height : {4, 17}) {
    Probe(makeConvNet, ConvNetShape{height, 3, 2, 3, 1, 5}, normalValues(3 * height * 6, 1, 3),
          {3 * height * 3, 2})
        .expectFiniteDifferences(5e-4, 1e-2, Probe::Curve::WithCorners);
  }
}

TEST(Networks, RecomputingGivesTheSameBitsUnderEveryScaling) {
  for (const char* recipe : {"bf16", "hif8", "mxfp8", "hif8-delayed", "fp8,rounding=stochastic",
                             "hif8,scaling=channel"}) {
    const auto gradientsOf = [recipe](FfnMode mode) {
      return Probe(makeBlockNetwork, FeedForwardShape{40, 150, 40, {}, true, mode},
                   normalValues(2000, 1, 2), {50, 40}, recipe)
          .gradients();
    };
    EXPECT_EQ(gradientsOf(FfnMode::Recompute), gradientsOf(FfnMode::Fused)) << recipe;
  }
}

TEST(SitePlans, MixedModeSparesTheHeadAndAttentionUnlessTheyAreNamed) {
  const auto formatAt = [](const char* recipe, const char* layer, SiteKind kind,
                           Role role = Role::Activation) {
    const OperandPlan plan = planTraining(recipeWithChoices(recipe), SiteId::of(layer, role, kind));
    return plan.format != nullptr ? plan.format->name : std::to_string(8 * plan.elementSize);
  };
  EXPECT_EQ(formatAt("hif8", "head", SiteKind::HighPrecision), "16");
  EXPECT_EQ(formatAt("fp32", "head", SiteKind::HighPrecision), "32");
  EXPECT_EQ(formatAt("hif8,mode=pure", "head", SiteKind::HighPrecision), "hif8");
  EXPECT_EQ(formatAt("hif8,layer=head.*:e4m3", "head", SiteKind::HighPrecision), "e4m3");
  EXPECT_EQ(formatAt("hif8,mode=pure,layer=head.*:bf16", "head", SiteKind::HighPrecision), "16");
  EXPECT_EQ(formatAt("fp8", "up", SiteKind::Ordinary, Role::OutputGradient), "e5m2");
  EXPECT_EQ(formatAt("hif8,layer=up.*:e4m3", "up", SiteKind::Ordinary, Role::WeightGradient), "32");
  EXPECT_EQ(formatAt("hif8,weight-gradients=e5m2", "up", SiteKind::Ordinary, Role::WeightGradient),
            "e5m2");
  EXPECT_EQ(formatAt("hif8,format=nvfp4", "up", SiteKind::Ordinary), "nvfp4");
}

}  // namespace
}  // namespace taper
