#pragma once

#include <array>
#include <functional>

#include "kernels/cuda/passes/slab.h"
#include "kernels/cuda/runtime/stream.h"

namespace taper::gpu {

/// Streams a source's values through a GPU in batches called *slabs*, with double buffering. While
/// one *slot* (a stream and its pinned buffers) copies and works on a slab, the other is filled.
class TransferPipeline {
public:
  static constexpr std::size_t kSlots = 2;

  TransferPipeline(const GpuInfo& gpu, std::size_t slabValues);

  /// Returns the stream for work around `run`. Its earlier work ends before the first slab starts.
  Stream& stream() { return slots_[0].stream; }
  void waitQuietly() noexcept;

  struct Launch {
    Stream& stream;
    std::size_t slot;  ///< Kernels on different slots may run at the same time.
    Slab slab;
    Span<std::byte> output;
  };

  struct Work {
    std::function<void(const Launch&)> launch;
    std::size_t yieldSize = 0;  ///< Bytes per value.
    std::function<void(IndexRange slab, Bytes output)> onSlab;
  };

  /// Processes all slabs and waits for them. If it throws, some work may still be pending.
  void run(const ValueSource& source, IndexRange values, const Work& work, const Job& job);

private:
  struct StreamSlot {
    explicit StreamSlot(const GpuInfo& gpu) : stream(gpu) {}

    Buffer<std::byte, Place::Pinned> read;
    Buffer<std::byte> values;
    Buffer<std::byte> output;
    Buffer<std::byte, Place::Pinned> yielded;
    Stream stream;
  };

  void start(const ValueSource& source, IndexRange slab, std::size_t slot, const Work& work,
             const Job& job);

  std::size_t slabValues_;
  Buffer<float> table_;
  std::vector<std::vector<std::byte>> scratches_;  ///< One buffer per reading thread.
  std::array<StreamSlot, kSlots> slots_;
};

}  // namespace taper::gpu
