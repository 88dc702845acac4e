#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/quantize/rounded_matrix.h"
#include "engine/recipe/operand_plan.h"
#include "kernels/network/compute.h"

namespace taper {

/// A tensor on its way to a site. It keeps alive what its `Source` reads.
struct SiteInput {
  Array values;
  std::optional<Activation> activation;
  Array gate;
  bool isPrepared = false;  ///< Whether its site's steps and simulation are done already.
  /// If this is set, a simulation has left these codes, and `values` has only their extents.
  std::shared_ptr<RoundedMatrix> rounded;

  Source source() const {
    return {values.values(), activation.has_value(), activation.value_or(Activation::Relu),
            gate.values()};
  }
  /// Returns the values after the activation and the gate, in an array of their own.
  Array written(Compute& compute, std::size_t elementSize = kFloatSize) const {
    const Array out = compute.array(values.extents, elementSize);
    compute.run(op::Write{source(), out.values()}, {out.count()});
    return out;
  }
  /// Returns the same values in the host's memory.
  std::vector<float> read(Compute& compute) const {
    return compute.read(!activation && values.elementSize == kFloatSize ? values
                                                                        : written(compute));
  }
};

/// Returns the greatest finite magnitude in each row of a matrix, or else in each column.
std::vector<float> laneMaxima(Compute& compute, const SiteInput& input, Summed along);

/// A tensor as two operands, for sums over its columns and its rows. They often share elements.
struct Operands {
  Operand byColumns;
  Operand byRows;
};

/// The options of one pass through a network.
struct Pass {
  using OnInput = std::function<void(std::size_t site, const SiteInput&)>;

  enum class Kind : std::uint8_t {
    Training,
    DryRun,      ///< Like training, but it changes no scale history or running statistics.
    Validation,  ///< Forward only, all in FP32 but for fixed sites.
    Inference,   ///< Forward only, under the recipe.
  };

  Kind kind = Kind::Training;
  std::uint32_t step = 0;
  std::uint32_t seed = 0;  ///< The seed of stochastic rounding.
  /// Whether plain tensors get statistics too, which costs a pass over each.
  bool readsAll = false;
  bool followsRecipe = false;  ///< Whether a validation runs under the recipe, and not in FP32.
  /// If set, these are given each site's whole tensor, and the errors of a sample of its values.
  std::function<void(std::size_t site, const Extents&, std::vector<float>)> onTensor;
  std::function<void(std::size_t site, std::span<const float>)> onErrors;
  /// If set, this sees each tensor before its site does, and may still change the site's recipe.
  OnInput onInput;
  // These two serve padded batches of tokens. Each is empty, or has an entry for every token.
  std::vector<float> attentionMask;  ///< Zero for the padding, which no token attends to.
  std::vector<std::uint32_t> positions;

  bool isInFp32() const { return kind == Kind::Validation && !followsRecipe; }
  bool needsBackward() const { return kind == Kind::Training || kind == Kind::DryRun; }
};

/// What a recipe does at each of a network's sites.
struct RecipePlans {
  std::vector<OperandPlan> bySite;
  std::size_t savedSize = kFloatSize;
};

/// Quantizes a network's tensors as a recipe says, and keeps the histories of their scales.
class Sites {
public:
  /// The scale history of one site, which a checkpoint saves.
  struct ScaleHistory {
    std::uint32_t seen = 0;
    std::array<Array, 2> ofScales;  ///< Indexed by `Summed`.
  };

  explicit Sites(Compute& compute) : compute_(&compute) {}

  /// Adds a site and returns its index. The site is plain FP32 until a recipe is set.
  std::size_t add(SiteId id);
  const std::vector<SiteId>& ids() const { return ids_; }

  /// A site whose plan changes forgets its history. If this throws InputError, none has changed.
  void setRecipe(const Recipe& recipe, RecipeUse use = RecipeUse::Training);
  /// These two do the same in two steps, for a recipe that is set again and again.
  RecipePlans plansOf(const Recipe& recipe, RecipeUse use) const;
  void setPlans(const RecipePlans& plans);
  /// Makes a site follow its recipe in validation and under protection too, as frozen weights do.
  void fix(std::size_t site) { states_[site].isFixed = true; }
  /// Switches a layer's quantized sites to BF16, or back. Either switch clears their histories.
  void setProtected(const std::string& layer, bool isProtected);
  ScaleHistory& historyOf(std::size_t site) { return states_[site].history; }

  void begin(Pass pass) { pass_ = std::move(pass); }
  const Pass& pass() const { return pass_; }
  /// Returns the site's plan for the current pass.
  OperandPlan planOf(std::size_t site) const;
  /// Describes in words how the device multiplies the tensors of two sites.
  std::string productPlan(std::size_t first, std::size_t second) const;
  /// Returns whether the recipe quantizes the site, even while protection keeps it in BF16.
  bool isQuantized(std::size_t site) const { return states_[site].plan.format != nullptr; }
  /// Whether a plan's simulated tensors may reach their products as codes in the current pass.
  bool keepsCodes(const OperandPlan& plan) const;

  std::size_t savedSize() const;

  /// Quantizes a site's tensor. With `postpones`, `byRows` gets only its scales, and `complete`
  /// adds the elements. In inference, only the operand that the forward pass takes is usable.
  Operands quantize(std::size_t site, const SiteInput& given, bool postpones = false);
  /// Encodes a postponed operand. It must be given the same values again, in the same pass.
  Operand complete(std::size_t site, const SiteInput& input, Operand postponed);

  /// Returns each site's statistics since the last call. It waits for the device.
  std::vector<SiteStatistics> takeStatistics();
  /// Returns the sites in the order in which their tensors were first made.
  const std::vector<std::size_t>& order() const { return order_; }

private:
  struct State {
    OperandPlan plan;
    bool isProtected = false;
    bool isFixed = false;
    bool isInOrder = false;
    ScaleHistory history;
  };

  /// Returns the input after the plan's steps and its simulated quantization.
  SiteInput prepared(std::size_t site, const SiteInput& input);
  Operand operandOf(RoundedMatrix& matrix);
  /// Quantizes a tensor into `BlockCodes` for a sum along one axis.
  Operand packedOperand(std::size_t site, const SiteInput& input, Summed summed);
  Operands packedOperands(std::size_t site, const SiteInput& input, bool postpones);
  /// Whether only the operand for a sum over the columns will be used.
  bool isOneWay(std::size_t site) const;
  Use useOf(std::size_t site) const;
  Codec codecOf(std::size_t site) const;
  Array allocateFor(std::size_t site, const Extents& extents, std::size_t elementSize);
  Array plainValues(std::size_t site, const SiteInput& input);
  std::vector<Operand> scaledTargets(std::size_t site, const SiteInput& input);
  void chooseScales(std::size_t site, const Operand& target);
  void encode(std::size_t site, const SiteInput& input, std::span<const Operand> targets);
  void report(std::size_t site, const SiteInput& input, const Operand& operand);
  std::span<SiteStatistics> statisticsOf(std::size_t site);

  Compute* compute_;
  std::vector<SiteId> ids_;
  std::vector<State> states_;
  std::vector<std::size_t> order_;
  std::size_t savedSize_ = kFloatSize;
  Pass pass_;
  Array statistics_;
};

}  // namespace taper
