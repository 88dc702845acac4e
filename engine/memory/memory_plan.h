#pragma once

// A memory plan computes from a model's layers what training would take. Nothing here is measured.

#include <set>

#include "engine/memory/footprint.h"
#include "engine/network/trainer_choices.h"
#include "engine/present/fields.h"

namespace taper {

struct MemorySettings {
  enum class Attention : std::uint8_t { Usual, Saved, Flash };

  std::vector<std::size_t> batches;  ///< Batch sizes per replica. If empty, defaults are chosen.
  std::size_t context = 0;           ///< In tokens; 0 means the model's usual context.
  double capacity = 80;              ///< Each device's memory, in GB.
  OptimizerKind optimizer = OptimizerKind::AdamW;
  FfnMode ffn = FfnMode::Fused;
  Attention attention = Attention::Usual;
  std::size_t shards = 1;
  std::size_t stages = 1;
  std::size_t replicas = 8;
  std::size_t zero = 0;
};

const Fields<MemorySettings>& memoryFields();

/// Returns the names of the fields that would change nothing for this model.
std::set<std::string> unusedMemoryFields(const std::string& model);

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

struct RecipeFootprints {
  std::string name;
  const Format* format = nullptr;
  std::vector<BatchFootprint> atBatches;  ///< At the batch sizes that were asked for.
  std::vector<BatchFootprint> curve;      ///< Over batch sizes that reach past the capacity.
  std::size_t largestBatch = 0;           ///< 0 if none fits.
  std::vector<std::size_t> largestByFfnMode;
};

struct MemoryPlan {
  std::string model;      ///< "Llama 2 7B, 4,096 tokens a sequence".
  std::string placement;  ///< "8 replicas, ZeRO 1, AdamW".
  double capacityBytes = 0;
  std::vector<std::size_t> batches;
  std::vector<RecipeFootprints> recipes;
  std::vector<std::string> notes;

  bool fits(const Footprint& footprint) const { return footprint.total() <= capacityBytes; }
};

/// Computes each recipe's footprints and its largest batch. Throws InputError for a bad request.
MemoryPlan planMemory(const MemoryRequest& request, const Job& job);

}  // namespace taper
