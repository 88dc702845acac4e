#include "kernels/cuda/passes/gpu_timed_work.h"

#include "kernels/cuda/passes/codec_tables.h"
#include "kernels/cuda/passes/codes.h"
#include "kernels/cuda/passes/statistics.h"
#include "kernels/formats/catalog.h"

namespace taper::gpu {
namespace {

/// Holds the GPU memory and the stream that the trials share, for as long as any of them lives.
struct Resident {
  explicit Resident(const GpuInfo& gpu) : stream(gpu) {}

  Buffer<float> values;
  Buffer<float> outputs;
  Buffer<std::uint8_t> codes;
  std::array<Buffer<std::uint8_t>, 2> encodeTables;
  Buffer<float> decodeTable;
  Buffer<std::uint32_t> scales;
  CodecTables codec;
  Buffer<ValueRange> ranges;
  Buffer<float> maxima;
  Buffer<BinMoments> moments;
  Buffer<BlockTotals> totals;
  Buffer<std::uint64_t> bins;
  Stream stream;
};

}  // namespace

std::vector<TimedWork> gpuTimedWork(std::span<const float> values, const GpuInfo& gpu) {
  const auto memory = std::make_shared<Resident>(gpu);
  Stream& stream = memory->stream;
  const std::size_t count = values.size();
  const std::size_t bytes = values.size_bytes();
  const Slab slab{.bytes = stream.upload(memory->values, values).as<std::byte>(), .count = count};
  memory->outputs.prepare(count);
  memory->codes.prepare(count);

  std::vector<TimedWork> trials;
  const auto addWork = [&](const Timing& timing, const std::function<void()>& enqueue) {
    trials.emplace_back(timing, [memory, enqueue] {
      makeCurrent(memory->stream.gpu());
      return memory->stream.time(enqueue);
    });
    trials.back().run();
  };
  const auto add = [&](const Timing& timing, const auto& kernel, std::size_t threads) {
    addWork(timing, [&stream, kernel, threads] { stream.launchOver(kernel, threads); });
  };

  addWork({"copy", "Copy on the GPU", bytes, bytes},
          [&own = *memory] { own.stream.startCopy(own.outputs, own.values); });
  add({"amax", "Amax of FP32", bytes},
      FindRange{.slab = slab, .ranges = stream.fill(memory->ranges, stream.mostBlocks())},
      count / kLoadedPerThread);

  const Format& hif8 = formatNamed("hif8");
  auto* table = memory->encodeTables.data();
  for (const Format* format : {&formatNamed("e4m3"), &hif8}) {
    const Codec codec(*format, {format->defaultRounding});
    add({"encode-" + format->name, "FP32 to " + format->label, bytes, count},
        EncodeByTable{.values = memory->values.span(),
                      .scale = kTimedScale,
                      .table = stream.upload(*table++, encodeTable(codec)),
                      .codes = memory->codes.span()},
        count / kLoadedPerThread);
    requireEncoded(codec, values, stream.download(memory->codes));
  }

  const Span<std::uint32_t> scales =
      stream.upload(memory->scales, std::array{bitsOf(kTimedScale), bitsOf(1.0F)});
  const Slab codes{.bytes = memory->codes.span().as<std::byte>(),
                   .count = count,
                   .size = 1,
                   .table = stream.upload(memory->decodeTable, decodeTable(hif8))};
  add({"decode-hif8", "HiF8 to FP32", count, bytes},
      Decode{.slab = codes, .scales = {.words = scales.from(1)}, .outputs = memory->outputs.span()},
      count / kLoadsAtOnce);
  requireDecoded(hif8, stream.download(memory->codes), stream.download(memory->outputs));

  // The maxima are cleared each time, since the kernel has less to do if they are already there.
  const TileGrid blocks{.columns = count, .tileColumns = kLanes};
  addWork({"block-amax", "Amax of each 32 values", bytes}, [&own = *memory, slab, blocks] {
    const Span<float> maxima = own.stream.fill(own.maxima, blocks.tileCount());
    own.stream.launchOver(RaiseTileMaxima{.slab = slab, .grid = blocks, .maxima = maxima},
                          slab.count);
  });
  // These two trials add to what the last round left, which is harmless as nothing reads it.
  add({"sketch-kernel", "Counting FP32 for a sketch", bytes},
      CountValues{.slab = slab, .moments = stream.fill(memory->moments, BinMoments::kBins)}, count);
  add({"errors-kernel", "HiF8's errors, with their histogram", bytes},
      Quantize<float>{.slab = slab,
                      .codec = memory->codec.load({hif8, {hif8.defaultRounding}}, stream),
                      .scales = {.words = scales.first(1)},
                      .measure = Measure::Errors,
                      .totals = stream.fill(memory->totals, stream.mostBlocks()),
                      .bins = stream.fill(memory->bins, Quantize<float>::kBins)},
      count / kLoadedPerThread);
  return trials;
}

}  // namespace taper::gpu
