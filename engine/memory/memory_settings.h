#pragma once

#include <set>

#include "engine/network/trainer_choices.h"
#include "engine/present/fields.h"

namespace taper {

inline constexpr std::size_t kMostPlannedBatch = std::size_t{1} << 17;

struct MemorySettings {
  enum class Attention : std::uint8_t { Usual, Saved, Flash };

  bool infers = false;
  std::size_t loraRank = 0;
  std::vector<std::size_t> batches;  ///< Batch sizes per replica. If empty, defaults are chosen.
  std::size_t context = 0;           ///< In tokens; 0 means the model's usual context.
  std::string capacity = "80";       ///< Each device's memory in GB, or the name of a card.
  OptimizerKind optimizer = OptimizerKind::AdamW;
  FfnMode ffn = FfnMode::Fused;
  Attention attention = Attention::Usual;
  bool unfolds = false;  ///< See `ResNetRun`.
  std::size_t shards = 1;
  std::size_t stages = 1;
  std::size_t replicas = 8;
  std::size_t zero = 0;

  double capacityBytes() const;
  /// Returns "H100" or "80 GB".
  std::string deviceName() const;
};

const Fields<MemorySettings>& memoryFields();

/// Returns the names of the fields that would change nothing for this model and job.
std::set<std::string> unusedMemoryFields(const std::string& model, const MemorySettings& settings);

}  // namespace taper
