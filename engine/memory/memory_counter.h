#pragma once

#include <functional>
#include <vector>

#include "engine/network/trainer_choices.h"
#include "engine/recipe/operand_plan.h"

namespace taper {

/// What is done with a model, and how that is spread over devices.
struct Placement {
  std::size_t shards = 1;    ///< Tensor parallelism, as in Megatron-LM.
  std::size_t stages = 1;    ///< A pipeline that alternates forward and backward passes.
  std::size_t replicas = 1;  ///< Data parallelism.
  /// The ZeRO stage. Replicas shard the optimizer's state and the master weights (1), also the
  /// gradients (2), and also the weights (3).
  std::size_t zero = 0;
  RecipeUse use = RecipeUse::Training;
  OptimizerKind optimizer = OptimizerKind::AdamW;
  bool averages = false;  ///< Whether a moving average of the parameters is kept.

  std::size_t devices() const { return shards * stages * replicas; }
  bool infers() const { return use == RecipeUse::Inference; }
};

/// What one layer of a model takes on one device. All members but `parameters` are in bytes.
struct LayerCosts {
  double parameters = 0;  ///< The count for the whole layer, over all devices.
  double weights = 0;     ///< The weights that the forward and backward passes read.
  double master = 0;      ///< The originals of weights that are read as narrow copies.
  double gradients = 0;
  double optimizer = 0;
  double scaleHistory = 0;
  double cache = 0;             ///< The keys and values that inference keeps.
  double saved = 0;             ///< The activations saved for the backward pass.
  double working = 0;           ///< The peak of the temporary tensors, on top of `saved`.
  double unstoredGradient = 0;  ///< The largest weight gradient on its way to a narrow format.

  double gradientsToReplicas = 0;  ///< Weight gradients, as they are sent.
  double gradientsToShards = 0;    ///< Input gradients that tensor parallelism adds up.
  double gradientToStage = 0;      ///< Its input's gradient, if a pipeline stage starts with it.
};

/// Whether tensor parallelism gives each device just its share of something.
enum class Split : std::uint8_t { No, Yes };

/// Adds up a model's layers as the trainer would hold them under a recipe. It allocates nothing.
class MemoryCounter {
public:
  /// Both must outlive the counter. With a `loraRank`, only adapters learn: see
  /// `Pretraining::Mode`.
  MemoryCounter(const Recipe& recipe, const Placement& placement, std::size_t loraRank)
      : recipe_(&recipe),
        placement_(&placement),
        savedSize_(savedSizeOf(recipe)),
        rank_(loraRank) {}

  /// Lets one expert stand for all, which is right unless a pattern tells them apart.
  void takeExpertsAlike() { takesExpertsAlike_ = true; }
  bool infers() const { return placement_->infers(); }

  void startLayer() { layers_.emplace_back(); }
  const std::vector<LayerCosts>& layers() const { return layers_; }

  OperandPlan planOf(const SiteId& site) const;
  /// From now on, adds each site that is planned to `sites`.
  void listSitesIn(std::vector<SiteId>& sites) { listed_ = &sites; }
  std::size_t savedSize() const { return savedSize_; }

  /// Enters parameters that go into no product, such as biases and norm weights.
  void parameters(std::size_t count, Split split = Split::No);
  /// Enters a table of embeddings.
  void table(const Extents& extents, Split split = Split::No);
  /// Enters a linear layer's matrix, which is always split. A `tied` one is another layer's too.
  void weights(const std::string& layer, const Extents& extents, SiteKind kind = SiteKind::Ordinary,
               bool tied = false);

  /// These two return bytes on one device: of plain values, and of a site's operand for a product.
  double values(const Extents& extents, std::size_t elementSize, Split split = Split::No) const;
  double operand(const SiteId& site, const Extents& extents, Split split = Split::No);
  /// Returns the bytes that quantizing adds, for both products, to elements of `sourceSize` bytes.
  double copies(const SiteId& site, const Extents& extents, std::size_t sourceSize,
                Split split = Split::No) const;

  /// Returns the bytes that packing an operand takes for a moment: a byte for each code, and the
  /// mixed values of a Hadamard transform.
  double packing(const SiteId& site, const Extents& extents, Split split = Split::No) const;

  /// Calls `enter` for each of a layer's experts, or only for the first if they are taken alike.
  void enterExperts(std::size_t count, const std::function<void(std::size_t)>& enter);

  /// In inference, enters a cache that has these extents for each of so many tokens.
  void cache(const SiteId& site, const Extents& token, std::size_t tokens, Split split);

  void save(double bytes) { layers_.back().saved += bytes; }
  /// Saves a linear layer's input. One that `isHeldAlready` in FP32 adds only its quantized copy.
  void saveInput(const SiteId& site, const Extents& extents, bool isHeldAlready = false);
  void work(double bytes) { layers_.back().working = std::max(layers_.back().working, bytes); }
  /// These two enter a gradient of these extents, in the site's format, that is summed across the
  /// shards or sent to the previous stage.
  void sendToShards(const SiteId& site, const Extents& extents);
  void sendToStage(const SiteId& site, const Extents& extents);

private:
  double share(std::size_t bytes, Split split) const {
    return static_cast<double>(bytes) /
           static_cast<double>(split == Split::Yes ? placement_->shards : 1);
  }
  /// Enters the gradient and the optimizer's state of values that learn.
  void addLearning(std::size_t count, Split split, const StorageRules& rules);
  void addValues(std::size_t count, Split split, bool learns, const StorageRules& rules = {});
  void remember(const OperandPlan& plan, const Extents& extents, Split split);

  const Recipe* recipe_;
  const Placement* placement_;
  std::size_t savedSize_;
  std::size_t rank_;
  bool takesExpertsAlike_ = false;
  std::vector<LayerCosts> layers_;
  std::vector<SiteId>* listed_ = nullptr;
};

/// Describes a model as far as is needed to compute its memory.
struct ModelOutline {
  std::string title;
  /// Enters the layers in order. A pipeline keeps the first and the last with their neighbours.
  std::function<void(MemoryCounter&, std::size_t batch)> enter;
  /// The number of tensor-parallel shards must divide this. It is 1 if the model cannot be split.
  std::size_t splittable = 1;
  std::size_t loraRank = 0;

  /// Lists the sites. `takesExpertsAlike` leaves out those of all experts but the first.
  std::vector<SiteId> sites(bool takesExpertsAlike = false) const;
};

}  // namespace taper
