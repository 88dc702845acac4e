#pragma once

#include "engine/network/network.h"

namespace taper {

/// What some work with a model holds at once, beyond one stage's weights and one pass.
struct Workload {
  bool wholeHead = false;       ///< Otherwise the head and the loss go in pieces of the vocabulary.
  bool wholeAttention = false;  ///< Otherwise causal attention goes in bands of queries.
  bool goesBack = false;        ///< Whether a stage runs backward too.
  std::size_t batch = 1;        ///< How many passes run as one.
  std::size_t streams = 1;      ///< How many passes' streams wait for a stage.
  std::size_t otherBytes = 0;
};

/// How many of a vocabulary's tokens are scored at a time.
constexpr std::size_t kVocabularyPiece = 4096;

/// Upper bounds on the bytes that running a pretrained model takes, from its layers.
class MemoryNeeds {
public:
  MemoryNeeds() = default;
  /// `pass` is the largest input of one pass, or nothing if the model does not run.
  MemoryNeeds(NetworkContext& net, const StagedNetwork& network,
              const std::optional<Extents>& pass);

  /// With the weights streamed.
  std::size_t of(const Workload& workload) const;
  /// What holding all the weights adds.
  std::size_t allWeights() const { return allWeights_; }
  /// For one pass's stream under one recipe, and its rows' scores.
  std::size_t stream() const { return stream_; }

private:
  std::size_t fixed_ = 0;  ///< The program, and the parameters that are always held.
  std::size_t allWeights_ = 0;
  std::size_t stageWeights_ = 0;
  std::size_t expertGradients_ = 0;
  std::size_t working_ = 0;
  std::size_t attention_ = 0;
  std::size_t stream_ = 0;
  std::size_t headPiece_ = 0;
  std::size_t head_ = 0;
};

}  // namespace taper
