#pragma once

#include "engine/network/network_context.h"
#include "engine/training/train_settings.h"

namespace taper {

/// An array that a checkpoint keeps.
struct NamedArray {
  std::string name;
  Array* array = nullptr;
};

/// Lists a stored array, and its scales if it has any.
void addStored(std::vector<NamedArray>& list, const std::string& name, StoredArray& stored);

/// Updates a network's parameters, and keeps their moving average if the settings ask. Its state
/// has the formats of the network's `StorageRules`, and an update works through narrow ones in
/// pieces.
class Optimizer {
public:
  /// Both arguments must outlive the optimizer, and `net` must already hold the whole network.
  Optimizer(NetworkContext& net, const TrainSettings& settings);

  /// Returns each gradient's norm times `factor`, or 0 if there is none. It waits for the device.
  std::vector<double> gradientNorms(float factor);
  /// `count` is the number of updates so far, this one included. `seed` is for stochastic rounding.
  void update(float rate, float gradientFactor, std::size_t count, std::uint32_t seed);

  /// Converts its state to the formats that the network's storage now has.
  void followStorage();
  /// Clears the moments, so that the next update is like the first.
  void restart();
  /// Swaps the moving averages with the parameters. A second call swaps them back.
  void swapAverages();

  std::vector<NamedArray> arrays();

private:
  struct State {
    Parameter* parameter = nullptr;
    StoredArray velocities;
    StoredArray squares;
    StoredArray average;
  };

  /// Returns how many values of a parameter to work on at once.
  std::size_t pieceSizeOf(const State& state) const;

  NetworkContext* net_;
  const TrainSettings* settings_;
  std::vector<State> states_;
};

}  // namespace taper
