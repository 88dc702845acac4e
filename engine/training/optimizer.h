#pragma once

#include "engine/network/parts.h"
#include "engine/training/train_settings.h"

namespace taper {

/// An array that a checkpoint keeps.
struct NamedArray {
  std::string name;
  Array* array = nullptr;
};

/// Moves a network's FP32 parameters, and keeps their moving average if that is asked for.
class Optimizer {
public:
  /// Both must outlive it, and the network must be complete.
  Optimizer(Parts& parts, const TrainSettings& settings);

  /// Of each parameter's gradient times `factor`; 0 if it has none. It waits for the device.
  std::vector<double> gradientNorms(float factor);
  /// `count` is of the updates so far, this one included.
  void update(float rate, float gradientFactor, std::size_t count);
  /// Forgets the gradients so far. The next update is then the first.
  void restart();
  /// Puts the averages in the parameters' place, or back.
  void swapAverages();

  std::vector<NamedArray> arrays();

private:
  struct State {
    Parameter* parameter = nullptr;
    Array velocities;
    Array squares;
    Array average;
  };

  Parts* parts_;
  const TrainSettings* settings_;
  std::vector<State> states_;
};

}  // namespace taper
