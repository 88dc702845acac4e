#include "engine/training/optimizer.h"

#include <cmath>
#include <numeric>

namespace taper {

Optimizer::Optimizer(NetworkContext& net, const TrainSettings& settings)
    : net_(&net), settings_(&settings) {
  Compute& compute = net.compute();
  for (Parameter& parameter : net.parameters()) {
    if (!parameter.gradient) {
      continue;
    }
    const auto zeros = [&] {
      const Array array = compute.array(parameter.values.extents, kFloatSize, Use::Optimizer);
      compute.clear(array);
      return array;
    };
    State& state = states_.emplace_back(State{&parameter});
    state.velocities = zeros();
    if (settings.optimizer == OptimizerKind::AdamW) {
      state.squares = zeros();
    }
    if (settings.ema > 0) {
      state.average = zeros();
      net.add(state.average, parameter.values);
    }
  }
}

std::vector<double> Optimizer::gradientNorms(float factor) {
  constexpr std::size_t kPerSum = 4096;
  std::vector<std::size_t> starts{0};
  for (const Parameter& parameter : net_->parameters()) {
    starts.push_back(starts.back() + divideRoundingUp(parameter.gradient.count(), kPerSum));
  }
  Compute& compute = net_->compute();
  const Array sums = compute.array({1, starts.back()});
  std::vector<double> norms(net_->parameters().size());
  for (std::size_t index = 0; index < norms.size(); ++index) {
    if (const Array& gradient = net_->parameters()[index].gradient) {
      compute.run(op::SumSquares{gradient.floats(), factor, sums.floats().subspan(starts[index])},
                  {gradient.count(), kPerSum});
    }
  }
  const std::vector<float> squares = compute.read(sums);
  for (std::size_t index = 0; index < norms.size(); ++index) {
    norms[index] = std::sqrt(
        std::accumulate(squares.data() + starts[index], squares.data() + starts[index + 1], 0.0));
  }
  return norms;
}

void Optimizer::update(float rate, float gradientFactor, std::size_t count) {
  const TrainSettings& settings = *settings_;
  const auto biasOf = [count](double momentum) {
    return static_cast<float>(1 - std::pow(momentum, count));
  };
  // The decay ramps up, or the average would keep the random initial weights for too long.
  const float kept =
      std::min(settings.ema, static_cast<float>(count) / static_cast<float>(count + 9));
  Compute& compute = net_->compute();
  for (const State& state : states_) {
    const Array& values = state.parameter->values;
    const Rows rows{values.count()};
    const op::OptimizerStep descent{
        values.floats(),   state.parameter->gradient.floats(), gradientFactor, rate, settings.decay,
        settings.momentum, state.velocities.floats()};
    if (state.squares) {
      compute.run(op::AdamW{descent, state.squares.floats(), settings.squareMomentum,
                            biasOf(settings.momentum), biasOf(settings.squareMomentum)},
                  rows);
    } else {
      compute.run(op::Sgd{descent}, rows);
    }
    if (state.average) {
      const Values average = state.average.values();
      compute.run(op::Combine{average, values.values(), average, kept, 1 - kept}, rows);
    }
  }
}

void Optimizer::restart() {
  for (const State& state : states_) {
    for (const Array& array : {state.velocities, state.squares}) {
      if (array) {
        net_->compute().clear(array);
      }
    }
  }
}

void Optimizer::swapAverages() {
  for (State& state : states_) {
    if (state.average) {
      std::swap(state.average, state.parameter->values);
    }
  }
}

std::vector<NamedArray> Optimizer::arrays() {
  std::vector<NamedArray> result;
  for (State& state : states_) {
    for (const auto& [ending, array] : {std::pair(".velocity", &state.velocities),
                                        {".square", &state.squares},
                                        {".average", &state.average}}) {
      if (*array) {
        result.push_back({state.parameter->name + ending, array});
      }
    }
  }
  return result;
}

}  // namespace taper
