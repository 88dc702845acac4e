#include "kernels/cuda/passes/passes.h"

#include <cstring>

#include "kernels/cuda/passes/statistics.h"

namespace taper::gpu {
namespace {

using Launch = TransferPipeline::Launch;

template <class Element>
Span<Element> ofSlot(const Buffer<Element>& perBlock, const Launch& launch) {
  const std::size_t blocks = launch.stream.mostBlocks();
  return perBlock.span().from(launch.slot * blocks).first(blocks);
}

void findRange(const Buffer<ValueRange>& ranges, const Launch& launch) {
  launch.stream.launchOver(FindRange{.slab = launch.slab, .ranges = ofSlot(ranges, launch)},
                           launch.slab.count / kLoadedPerThread);
}

bool encodesByTable(const ValueSource& source, const Codec& codec, const ScaleTable& scales,
                    const PassRequest& request) {
  return request.measure == Measure::Nothing && request.output == PassOutput::Codes &&
         source.size == sizeof(float) && codec.format->bits <= 8 && codec.rule.isMonotonic() &&
         scales.kind == ScaleKind::Float && scales.words.size() == 1;
}

}  // namespace

template <class Element>
void Passes::resetPerBlock(Buffer<Element>& elements) {
  stream().upload(elements, std::vector<Element>(TransferPipeline::kSlots * stream().mostBlocks()));
}

ValueRange Passes::foundRange() {
  ValueRange whole;
  for (const ValueRange& part : stream().download(ranges_)) {
    whole.include(part);
  }
  return whole;
}

ElementScales Passes::load(const ScaleTable& scales) {
  return {scales.kind, scales.grid, scales.firstTile, stream().upload(scaleWords_, scales.words),
          scales.global};
}

ValueRange Passes::range(const ValueSource& source, const Job& job) {
  resetPerBlock(ranges_);
  pipeline_.run(source, source.all(),
                {[this](const Launch& launch) { findRange(ranges_, launch); }}, job);
  return foundRange();
}

Sketch Passes::sketch(const ValueSource& source, const Job& job) {
  const bool coded = source.size < sizeof(float);
  const auto count = [&](const Launch& launch) {
    launch.stream.launchOver(
        CountValues{
            .slab = launch.slab, .codeCounts = codeCounts_.span(), .moments = moments_.span()},
        launch.slab.count);
    findRange(ranges_, launch);
  };
  resetPerBlock(ranges_);
  Sketch whole;
  const IndexRange all = source.all();
  all.forEachPiece(BinMoments::kCapacity, [&](IndexRange part) {
    stream().fill(codeCounts_, coded ? source.table.size() : 0);
    stream().fill(moments_, coded ? 0 : BinMoments::kBins);
    pipeline_.run(source, part, {count},
                  job.part(all.shareUpTo(part.begin), all.shareUpTo(part.end)));
    whole.merge(coded ? sketchOf(stream().download(codeCounts_), source.table)
                      : sketchOf(stream().download(moments_)));
  });
  whole.range = foundRange();
  return whole;
}

std::vector<float> Passes::tileMaxima(const ValueSource& source, IndexRange values,
                                      const TileGrid& grid, const Job& job) {
  const IndexRange tiles = grid.tilesOver(values);
  RaiseTileMaxima kernel{
      .grid = grid, .firstTile = tiles.begin, .maxima = stream().fill(maxima_, tiles.size())};
  const auto raise = [&kernel](const Launch& launch) {
    kernel.slab = launch.slab;
    launch.stream.launchOver(kernel, launch.slab.count);
  };
  pipeline_.run(source, values, {raise}, job);
  return stream().download(maxima_);
}

PassResult Passes::quantize(const ValueSource& source, IndexRange values, const Codec& codec,
                            const ScaleTable& scales, const PassRequest& request, const Job& job) {
  if (!encodesByTable(source, codec, scales, request)) {
    return source.isWide() ? quantizeAs<double>(source, values, codec, scales, request, job)
                           : quantizeAs<float>(source, values, codec, scales, request, job);
  }
  EncodeByTable kernel{.scale = floatFromBits(scales.words[0]),
                       .table = stream().upload(encodeTable_, encodeTable(codec))};
  const auto encode = [&kernel](const Launch& launch) {
    kernel.values = launch.slab.bytes.as<float>();
    kernel.codes = launch.output.as<std::uint8_t>();
    launch.stream.launchOver(kernel, launch.slab.count / kLoadedPerThread);
  };
  pipeline_.run(source, values, {encode, 1, request.onSlab}, job);
  return {};
}

template <class Real>
PassResult Passes::quantizeAs(const ValueSource& source, IndexRange values, const Codec& codec,
                              const ScaleTable& scales, const PassRequest& request,
                              const Job& job) {
  const bool sums = request.measure >= Measure::Sums;
  const bool histograms = request.measure >= Measure::Errors;
  if (sums) {
    resetPerBlock(totals_);
  }
  Quantize<Real> kernel{.codec = codec_.load(codec, stream()),
                        .scales = load(scales),
                        .unscaled = scales.isUnscaled(),
                        .measure = request.measure,
                        .output = request.output,
                        .yieldSize = static_cast<unsigned>(request.yieldSize(*codec.format)),
                        .bins = stream().fill(bins_, histograms ? Quantize<Real>::kBins : 0)};
  const auto quantizeSlab = [&](const Launch& launch) {
    kernel.slab = launch.slab;
    kernel.yielded = launch.output;
    kernel.totals = sums ? ofSlot(totals_, launch) : Span<BlockTotals>();
    // Each thread gets several values, so that reducing the block's totals is a small overhead.
    launch.stream.launchOver(kernel, launch.slab.count / kLoadedPerThread);
  };
  pipeline_.run(source, values, {quantizeSlab, kernel.yieldSize, request.onSlab}, job);

  PassResult result;
  if (sums) {
    for (const BlockTotals& block : stream().download(totals_)) {
      result.sums += block.sums;
      result.worst.include(block.worst);
    }
  }
  if (histograms) {
    const std::vector<std::uint64_t> bins = stream().download(bins_);
    const auto middle = bins.begin() + MagnitudeHistogram::kBins;
    result.errors.counts.assign(bins.begin(), middle);
    result.scaledValues.counts.assign(middle, bins.end());
  }
  return result;
}

void Passes::decode(const ValueSource& codes, IndexRange values, const ScaleTable& scales,
                    std::span<float> outputs, const Job& job) {
  Decode kernel{.scales = load(scales)};
  const auto decodeSlab = [&kernel](const Launch& launch) {
    kernel.slab = launch.slab;
    kernel.outputs = launch.output.as<float>();
    launch.stream.launchOver(kernel, launch.slab.count / kLoadsAtOnce);
  };
  const auto keep = [&](IndexRange slab, Bytes output) {
    std::memcpy(&outputs[slab.begin - values.begin], output.data(), output.size());
  };
  pipeline_.run(codes, values, {decodeSlab, sizeof(float), keep}, job);
}

}  // namespace taper::gpu
