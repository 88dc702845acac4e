#pragma once

// A memory plan computes from a model's layers what training or inference would take. Nothing here
// is measured.

#include "engine/memory/footprint.h"
#include "engine/memory/memory_settings.h"

namespace taper {

struct MemoryRequest {
  std::string model = "llama-7b";  ///< See `namedModel`.
  std::vector<Recipe> recipes;
  MemorySettings settings;
};

struct BatchFootprint {
  std::size_t batch = 0;
  Footprint footprint;
  /// The footprint in each FfnMode. It is empty for a model without FFNs.
  std::vector<Footprint> byFfnMode;
};

/// The fewest devices that hold a batch of 1, and the largest batch that they hold.
struct DeviceFit {
  Placement placement;
  std::size_t batch = 0;
};

/// Returns a text such as "8 replicas under ZeRO 1, 2 tensor shards".
std::string placementText(const Placement& placement);

struct RecipeFootprints {
  std::string name;
  const Format* format = nullptr;
  std::vector<BatchFootprint> atBatches;  ///< At the batch sizes that were asked for.
  std::vector<BatchFootprint> curve;      ///< Over batch sizes that reach past the capacity.
  std::size_t largestBatch = 0;           ///< 0 if none fits.
  std::vector<std::size_t> largestByFfnMode;
  std::optional<DeviceFit>
      fewest;  ///< It is independent of the replicas and the ZeRO stage that were asked for.
};

struct MemoryPlan {
  std::string model;      ///< "Llama 2 7B, 4,096 tokens a sequence".
  std::string placement;  ///< "8 replicas, ZeRO 1, AdamW".
  double capacityBytes = 0;
  std::vector<std::size_t> batches;
  std::string device;  ///< "H100" or "80 GB".
  bool infers = false;
  std::vector<RecipeFootprints> recipes;
  std::vector<std::string> notes;

  bool fits(const Footprint& footprint) const { return footprint.total() <= capacityBytes; }
};

/// Computes each recipe's footprints and its largest batch. Throws InputError for a bad request.
MemoryPlan planMemory(const MemoryRequest& request, const Job& job);

}  // namespace taper
