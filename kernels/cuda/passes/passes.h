#pragma once

#include "kernels/cuda/passes/codec_tables.h"
#include "kernels/cuda/passes/codes.h"
#include "kernels/cuda/passes/transfer_pipeline.h"
#include "kernels/statistics/sketch_counts.h"

namespace taper::gpu {

/// Runs a `Device`'s passes over values for one caller at a time, and reuses its buffers.
class Passes {
public:
  Passes(const GpuInfo& gpu, std::size_t slabValues) : pipeline_(gpu, slabValues) {}

  ValueRange range(const ValueSource& source, const Job& job);
  Sketch sketch(const ValueSource& source, const Job& job);
  std::vector<float> tileMaxima(const ValueSource& source, IndexRange values, const TileGrid& grid,
                                const Job& job);
  PassResult quantize(const ValueSource& source, IndexRange values, const Codec& codec,
                      const ScaleTable& scales, const PassRequest& request, const Job& job);
  void decode(const ValueSource& codes, IndexRange values, const ScaleTable& scales,
              std::span<float> outputs, const Job& job);

  /// Waits for pending work. It must be called between a pass that threw and the next pass.
  void waitQuietly() noexcept { pipeline_.waitQuietly(); }

private:
  Stream& stream() { return pipeline_.stream(); }
  /// Resets `elements` to one default element for each thread block of each slot.
  template <class Element>
  void resetPerBlock(Buffer<Element>& elements);
  ValueRange foundRange();
  ElementScales load(const ScaleTable& scales);
  template <class Real>
  PassResult quantizeAs(const ValueSource& source, IndexRange values, const Codec& codec,
                        const ScaleTable& scales, const PassRequest& request, const Job& job);

  Buffer<ValueRange> ranges_;
  Buffer<std::uint32_t> codeCounts_;
  Buffer<BinMoments> moments_;
  Buffer<float> maxima_;
  CodecTables codec_;
  Buffer<std::uint8_t> encodeTable_;
  Buffer<std::uint32_t> scaleWords_;
  Buffer<BlockTotals> totals_;
  Buffer<std::uint64_t> bins_;
  TransferPipeline pipeline_;
};

}  // namespace taper::gpu
