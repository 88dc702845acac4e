#include "engine/training/optimizer.h"

#include <cmath>
#include <numeric>

namespace taper {

void addStored(std::vector<NamedArray>& list, const std::string& name, StoredArray& stored) {
  list.push_back({name, &stored});
  if (stored.scales) {
    list.push_back({name + ".scales", &stored.scales});
  }
}

Optimizer::Optimizer(NetworkContext& net, const TrainSettings& settings)
    : net_(&net), settings_(&settings) {
  Storage& storage = net.storage();
  for (Parameter& parameter : net.parameters()) {
    if (!parameter.gradient) {
      continue;
    }
    const StorageRules rules = parameter.isStored ? storage.rules() : StorageRules();
    State& state = states_.emplace_back(State{&parameter});
    state.velocities = storage.zeros(parameter.extents, *rules.momentum, Use::Optimizer);
    if (settings.optimizer == OptimizerKind::AdamW) {
      state.squares = storage.zeros(parameter.extents, *rules.variance, Use::Optimizer);
    }
    if (settings.ema > 0) {
      state.average = storage.zeros(parameter.extents, *rules.weights, Use::Optimizer);
      storage.write(state.average, 0, storage.read(parameter.values));
    }
  }
}

void Optimizer::followStorage() {
  Storage& storage = net_->storage();
  const StorageRules& rules = storage.rules();
  for (State& state : states_) {
    if (state.parameter->isStored) {
      state.velocities = storage.converted(state.velocities, *rules.momentum, Use::Optimizer);
      state.squares = storage.converted(state.squares, *rules.variance, Use::Optimizer);
      state.average = storage.converted(state.average, *rules.weights, Use::Optimizer);
    }
  }
}

std::size_t Optimizer::pieceSizeOf(const State& state) const {
  const Parameter& parameter = *state.parameter;
  const bool isAllFloats = parameter.values.isFloats() && parameter.gradient.isFloats() &&
                           state.velocities.isFloats() && state.squares.isFloats();
  return isAllFloats ? parameter.extents.count() : net_->storage().pieceSize();
}

std::vector<double> Optimizer::gradientNorms(float factor) {
  constexpr std::size_t kPerSum = 4096;
  const Storage& storage = net_->storage();
  const auto pieceSizeFor = [&storage](const StoredArray& gradient) {
    return gradient.isFloats() ? std::max<std::size_t>(gradient.count(), 1) : storage.pieceSize();
  };
  std::vector<std::size_t> starts{0};
  for (const Parameter& parameter : net_->parameters()) {
    starts.push_back(starts.back());
    IndexRange{0, parameter.gradient.count()}.forEachPiece(
        pieceSizeFor(parameter.gradient),
        [&](IndexRange piece) { starts.back() += piece.pieceCount(kPerSum); });
  }
  Compute& compute = net_->compute();
  const Array sums = compute.array({1, starts.back()});
  std::span<float> next = sums.floats();
  for (const Parameter& parameter : net_->parameters()) {
    IndexRange{0, parameter.gradient.count()}.forEachPiece(
        pieceSizeFor(parameter.gradient), [&](IndexRange piece) {
          const Array values = storage.read(parameter.gradient, piece);
          compute.run(op::SumSquares{values.floats(), factor, next}, {piece.size(), kPerSum});
          next = next.subspan(piece.pieceCount(kPerSum));
        });
  }
  std::vector<double> norms(net_->parameters().size());
  const std::vector<float> squares = compute.read(sums);
  for (std::size_t index = 0; index < norms.size(); ++index) {
    norms[index] = std::sqrt(
        std::accumulate(squares.data() + starts[index], squares.data() + starts[index + 1], 0.0));
  }
  return norms;
}

void Optimizer::update(float rate, float gradientFactor, std::size_t count, std::uint32_t seed) {
  const TrainSettings& settings = *settings_;
  const auto biasOf = [count](double momentum) {
    return static_cast<float>(1 - std::pow(momentum, count));
  };
  // The decay ramps up, or the average would keep the random initial weights for too long.
  const float kept =
      std::min(settings.ema, static_cast<float>(count) / static_cast<float>(count + 9));
  Compute& compute = net_->compute();
  Storage& storage = net_->storage();
  const auto updatePiece = [&](const State& state, IndexRange piece) {
    const Rows rows{piece.size()};
    const Array values = storage.read(state.parameter->values, piece);
    const Array gradient = storage.read(state.parameter->gradient, piece);
    const Array velocities = storage.read(state.velocities, piece);
    const op::OptimizerStep descent{values.floats(), gradient.floats(), gradientFactor,     rate,
                                    settings.decay,  settings.momentum, velocities.floats()};
    if (state.squares) {
      const Array squares = storage.read(state.squares, piece);
      compute.run(op::AdamW{descent, squares.floats(), settings.squareMomentum,
                            biasOf(settings.momentum), biasOf(settings.squareMomentum)},
                  rows);
      storage.write(state.squares, piece.begin, squares, ++seed);
    } else {
      compute.run(op::Sgd{descent}, rows);
    }
    storage.write(state.velocities, piece.begin, velocities);
    storage.write(state.parameter->values, piece.begin, values, ++seed);
    if (state.average) {
      const Array average = storage.read(state.average, piece);
      compute.run(op::Combine{average.values(), values.values(), average.values(), kept, 1 - kept},
                  rows);
      storage.write(state.average, piece.begin, average, ++seed);
    }
  };
  for (const State& state : states_) {
    IndexRange{0, state.velocities.count()}.forEachPiece(
        pieceSizeOf(state), [&](IndexRange piece) { updatePiece(state, piece); });
  }
}

void Optimizer::restart() {
  for (const State& state : states_) {
    for (const StoredArray& array : {state.velocities, state.squares}) {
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
        addStored(result, state.parameter->name + ending, *array);
      }
    }
  }
  return result;
}

}  // namespace taper
