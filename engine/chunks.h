#pragma once

#include <vector>

#include "datasets/tensor_reader.h"
#include "kernels/cpu/parallel.h"

namespace taper {

/// Values per read. As float32 they stay in a core's second-level cache.
constexpr std::size_t kChunk = std::size_t{1} << 16;

/// Calls `visit(reader, chunk, state)` for each chunk of `values`, on all threads. Each thread has
/// its own copy of `initial` as its state, and those are returned.
template <class State, class Visit>
std::vector<State> forEachChunk(const TensorData& data, IndexRange values, const State& initial,
                                const Job& job, const Visit& visit) {
  const std::size_t chunks = values.pieceCount(kChunk);
  std::vector<State> states(workerCount(chunks), initial);
  std::vector<TensorReader> readers(states.size(), TensorReader(data));
  parallelFor(chunks, job, [&](std::size_t index, std::size_t worker) {
    visit(readers[worker], values.piece(index, kChunk), states[worker]);
  });
  return states;
}

}  // namespace taper
