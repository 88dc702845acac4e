#pragma once

#include "engine/memory/memory_counter.h"
#include "engine/network/network.h"
#include "engine/training/train_settings.h"
#include "kernels/device/device.h"

namespace taper {

struct PretrainedModel;

/// The descriptions of a task that tables, charts and reports show.
struct TaskFacts {
  std::string data;   ///< Such as "tinyshakespeare.txt". Synthetic data is labelled so.
  std::string split;  ///< "1,003,855 characters to train on and 111,539 held out".
  std::string model;  ///< "4-layer transformer of width 128".
  std::string loss;   ///< The title of the loss axis.
  bool hasAccuracy = false;
  std::vector<std::string> notes;
};

/// What a run starts from.
struct Start {
  Recipe recipe;
  /// The first weights, if they are not the task's own.
  std::shared_ptr<const ParameterSource> weights;
};

/// A data set and the network that learns it. Several runs share one task.
class Task {
public:
  virtual ~Task() = default;

  /// Fits the steps of these recipes. Only a pretrained model can do that.
  virtual std::vector<Start> startsFor(const std::vector<Recipe>& recipes, Device& device,
                                       const Job& job) const;

  virtual std::unique_ptr<Network> network(NetworkContext& net, const Start& start) const = 0;
  /// Examples are numbered from 0 in the training data, and again in what is held out.
  virtual Batch batchOf(std::span<const std::size_t> examples, bool heldOut,
                        Compute& compute) const = 0;
  /// Returns the model that the task fine-tunes, or null.
  virtual const PretrainedModel* pretrained() const { return nullptr; }

  TaskFacts facts;
  ModelOutline outline;
  std::size_t trainingExamples = 0;
  std::size_t heldOutExamples = 0;
  std::size_t sharedBytes = 0;    ///< The memory that the task itself holds, as for a teacher.
  float lossUnit = 1;             ///< What the loss is divided by.
  std::uint32_t fingerprint = 0;  ///< A hash that tells this data from other data.
};

/// Adds 32-bit words to a hash.
template <class Word>
std::uint32_t fingerprintOf(const std::vector<Word>& words, std::uint32_t hash = 1) {
  for (const Word word : words) {
    hash = mixBits(hash + std::bit_cast<std::uint32_t>(word)) + 1;
  }
  return hash;
}

/// Without a file, the data is generated. Throws InputError with the place and the cause.
std::unique_ptr<Task> makeTask(const Path& data, const TrainSettings& settings, Device& device,
                               const Job& job);

}  // namespace taper
