#pragma once

#include "engine/network/network.h"

namespace taper {

/// What is done with a model, from the lightest.
enum class Workload : std::uint8_t {
  Scoring,       ///< A language model's head and loss go in pieces of the vocabulary.
  ScoringWhole,  ///< They go whole, since a scale of the head may cover all of it.
  Recording,
  Trials,  ///< Sensitivity, calibration and tuning.
};

/// How many of a vocabulary's tokens are scored at a time.
constexpr std::size_t kVocabularyPiece = 4096;

/// Upper bounds on the bytes that running a pretrained model takes, from its layers.
class MemoryNeeds {
public:
  MemoryNeeds() = default;
  /// `input` is the largest input of one pass, and `trialPasses` the most passes that run as one.
  MemoryNeeds(NetworkContext& net, const StagedNetwork& network, const Extents& input,
              std::size_t trialPasses);

  /// With the weights streamed. It leaves out the streams of the passes that wait for a stage.
  std::size_t streamed(Workload workload) const;
  /// With all the weights held, for any workload.
  std::size_t held() const { return streamed(Workload::Trials) + allWeights_; }
  /// For one pass's stream under one recipe, and its rows' scores.
  std::size_t stream() const { return stream_; }

private:
  std::size_t fixed_ = 0;  ///< The program, and the parameters that are always held.
  std::size_t allWeights_ = 0;
  std::size_t stageWeights_ = 0;
  std::size_t expertGradients_ = 0;
  std::size_t working_ = 0;
  std::size_t stream_ = 0;
  std::size_t allStreams_ = 0;
  std::size_t headPiece_ = 0;
  std::size_t head_ = 0;
  std::size_t trialPasses_ = 1;
};

}  // namespace taper
