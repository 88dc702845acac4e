#pragma once

#include "engine/network/network_context.h"
#include "engine/training/train_settings.h"

namespace taper {

/// An array that a checkpoint keeps.
struct NamedArray {
  std::string name;
  Array* array = nullptr;
};

/// Updates a network's FP32 parameters, and keeps their moving average if the settings ask.
class Optimizer {
public:
  /// Both arguments must outlive the optimizer, and `parts` must already hold the whole network.
  Optimizer(NetworkContext& net, const TrainSettings& settings);

  /// Returns each gradient's norm times `factor`, or 0 if there is none. It waits for the device.
  std::vector<double> gradientNorms(float factor);
  /// `count` is the number of updates so far, this one included.
  void update(float rate, float gradientFactor, std::size_t count);
  /// Clears the moments, so that the next update is like the first.
  void restart();
  /// Swaps the moving averages with the parameters. A second call swaps them back.
  void swapAverages();

  std::vector<NamedArray> arrays();

private:
  struct State {
    Parameter* parameter = nullptr;
    Array velocities;
    Array squares;
    Array average;
  };

  NetworkContext* net_;
  const TrainSettings* settings_;
  std::vector<State> states_;
};

}  // namespace taper
