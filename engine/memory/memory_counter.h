#pragma once

#include <functional>
#include <vector>

#include "engine/recipe/operand_plan.h"

namespace taper {

/// What one layer of a model takes on one device. All members but `parameters` are in bytes.
struct LayerCosts {
  double parameters = 0;  ///< The count for the whole layer, over all devices.
  double weights = 0;     ///< The weights that the forward and backward passes read.
  double master = 0;      ///< The FP32 originals of weights that are read as narrow copies.
  double gradients = 0;
  double scaleHistory = 0;
  double saved = 0;    ///< The activations saved for the backward pass.
  double working = 0;  ///< The peak of the temporary tensors, on top of `saved`.

  double gradientsToReplicas = 0;  ///< Weight gradients, as they are sent.
  double gradientsToShards = 0;    ///< Input gradients that tensor parallelism adds up.
  double gradientToStage = 0;      ///< Its input's gradient, if a pipeline stage starts with it.
};

/// Whether tensor parallelism gives each device just its share of something.
enum class Split : std::uint8_t { No, Yes };

/// Adds up a model's layers as the trainer would hold them under a recipe. It allocates nothing.
class MemoryCounter {
public:
  /// `recipe` must outlive the counter.
  MemoryCounter(const Recipe& recipe, std::size_t shards)
      : recipe_(&recipe), shards_(static_cast<double>(shards)), savedSize_(savedSizeOf(recipe)) {}

  void startLayer() { layers_.emplace_back(); }
  const std::vector<LayerCosts>& layers() const { return layers_; }

  OperandPlan planOf(const SiteId& site) const;
  /// From now on, adds each site that is planned to `sites`.
  void listSitesIn(std::vector<SiteId>& sites) { listed_ = &sites; }
  std::size_t savedSize() const { return savedSize_; }

  /// From now on, only adapters of this rank learn: see `Pretraining::Mode::Adapted`.
  void adaptOnly(std::size_t rank) { rank_ = rank; }

  /// Enters parameters that go into no product, such as biases and norm weights.
  void parameters(std::size_t count, Split split = Split::No);
  /// Enters a linear layer's matrix, which is always split. A `tied` one is another layer's too.
  void weights(const std::string& layer, const Extents& extents, SiteKind kind = SiteKind::Ordinary,
               bool tied = false);

  /// These two return bytes on one device: of plain values, and of a site's operand for a product.
  double values(const Extents& extents, std::size_t elementSize, Split split = Split::No) const;
  double operand(const SiteId& site, const Extents& extents, Split split = Split::No);
  /// Returns the bytes that quantizing adds, for both products, to elements of `sourceSize` bytes.
  double copies(const SiteId& site, const Extents& extents, std::size_t sourceSize,
                Split split = Split::No) const;

  /// Calls `enter` for each of `count` parts of a layer that differ only in their names. Where the
  /// recipe has no patterns, the first stands for all.
  void enterAlike(std::size_t count, const std::function<void(std::size_t)>& enter);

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
    return static_cast<double>(bytes) / (split == Split::Yes ? shards_ : 1);
  }
  void addValues(std::size_t count, Split split, bool learns);
  void remember(const OperandPlan& plan, const Extents& extents, Split split);

  const Recipe* recipe_;
  double shards_;
  std::size_t savedSize_;
  std::size_t rank_ = 0;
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
};

}  // namespace taper
