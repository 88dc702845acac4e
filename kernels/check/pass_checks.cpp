#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "kernels/check/checks.h"
#include "kernels/check/sample_values.h"
#include "kernels/formats/catalog.h"
#include "kernels/scaling/element_scale.h"

namespace taper {
namespace {

using Type = SampleValues::Type;

constexpr std::size_t kRows = 67;
constexpr std::size_t kColumns = 71;
constexpr std::size_t kCount = 2 * kRows * kColumns;
static_assert(kCount > 2 * kCheckedSlab);
/// The checked range begins and ends inside a row.
constexpr IndexRange kPart{kColumns + 3, kCount - 5};

std::span<const Type> typesFor(Depth depth) {
  return std::span(SampleValues::kTypes)
      .first(depth == Depth::Full ? SampleValues::kTypes.size() : 3);
}

TileGrid gridOf(std::size_t tileRows, std::size_t tileColumns) {
  return {2, kRows, kColumns, tileRows, tileColumns};
}

/// Returns grids that scale per tensor, per row, per column, in blocks and in tiles.
std::array<TileGrid, 5> grids() {
  return {TileGrid::single(kCount), gridOf(1, kColumns), gridOf(kRows, 1), gridOf(1, 32),
          gridOf(8, 16)};
}

/// Returns valid scales that differ from tile to tile. `variant` picks the grid.
ScaleTable scalesFor(const Format& format, std::size_t variant) {
  ScaleTable table{format.scaleKind, grids().at(variant % grids().size())};
  if (format.isBlockFormat()) {
    table.grid = variant % 2 == 0 ? gridOf(1, format.blockSize) : gridOf(format.blockSize, 1);
    table.global = 3.3F;
  } else if (variant % 10 == 5) {
    return ScaleTable::single(kCount, 1);
  }
  const IndexRange tiles = table.grid.tilesOver(kPart);
  table.firstTile = tiles.begin;
  for (std::uint32_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const std::uint32_t bits = mixBits(tile + 1);
    const std::uint32_t scale = bitsOf(0.25F) + (bits & (tile % 2 == 0 ? 0x3FFFFFF : 0x3800000));
    const std::array byKind{scale, 120 + bits % 12, bits % 0x7F,
                            (bits & ~0xFFU) | (180 + bits % 16)};
    table.words.push_back(byKind.at(static_cast<std::size_t>(table.kind)));
  }
  return table;
}

ElementScale scaleAt(const ScaleTable& table, std::size_t index) {
  const GridRun run = table.grid.runAt(index, index);
  return ElementScale::of(table.kind, table.words[run.firstTile - table.firstTile], table.global,
                          table.grid.placeOf(run));
}

bool isSame(float a, float b) {
  return bitsOf(a) == bitsOf(b) || (isNan(a) && isNan(b));
}

/// Whether two sums are equal, apart from the order in which their terms were added.
bool isSameSum(double a, double b) {
  return a == b || std::fabs(a - b) <= 1e-12 * std::min(a, b);
}

/// Compares all bins but those of NaN, since the bin of a NaN depends on its bits.
bool isSame(const MagnitudeHistogram& a, const MagnitudeHistogram& b) {
  return std::equal(a.counts.begin(), a.counts.begin() + MagnitudeHistogram::kFirstNonfinite + 1,
                    b.counts.begin());
}

std::string differenceIn(const PassResult& found, const PassResult& expected) {
  ErrorSums sums = found.sums;
  if (!isSameSum(sums.signal, expected.sums.signal) ||
      !isSameSum(sums.noise, expected.sums.noise)) {
    return "the sums of squares differ";
  }
  sums.signal = expected.sums.signal;
  sums.noise = expected.sums.noise;
  if (sums != expected.sums) {
    return "the counts or the largest error differ";
  }
  if (found.worst.index != expected.worst.index || found.worst.error != expected.worst.error) {
    return "the worst element differs";
  }
  const bool same =
      isSame(found.errors, expected.errors) && isSame(found.scaledValues, expected.scaledValues);
  return same ? "" : "the histograms differ";
}

/// Works out the expected results of one pass over `kPart`, value by value.
class ExpectedPass {
public:
  ExpectedPass(const SampleValues& values, const Codec& codec, const ScaleTable& scales)
      : format_(codec.format) {
    const ValueSource& source = values.source();
    for (std::size_t index = kPart.begin; index < kPart.end; ++index) {
      const double input = values[index];
      const float narrowed = narrowToFloat(input);
      const ElementScale scale = scaleAt(scales, index);
      const float scaled = scale.scale(narrowed);
      const Rounded rounded = roundValue(*format_, codec.rule,
                                         scales.isUnscaled() ? input : keepFinite(narrowed, scaled),
                                         {narrowed, index, source.type});
      const float output = scale.unscale(static_cast<float>(rounded.value));
      const float error = source.isWide() ? narrowToFloat(output - input) : output - narrowed;
      yields_.push_back({static_cast<float>(rounded.value), output, error});
      result.sums.add(input, output);
      result.sums.overflow += rounded.overflowed ? 1 : 0;
      result.worst.include(WorstElement::of(index, narrowed, output, error));
      result.errors.add(error, 1);
      result.scaledValues.add(scaled, 1);
    }
  }

  bool admits(PassOutput output, std::size_t offset, Bytes element) const {
    const float expected = yields_[offset].at(static_cast<std::size_t>(output) - 1);
    std::uint32_t bits = 0;
    std::memcpy(&bits, element.data(), element.size());
    return element.size() == sizeof(float) ? isSame(floatFromBits(bits), expected)
                                           : bits == codeOf(*format_, expected);
  }

  PassResult result;

private:
  const Format* format_;
  std::vector<std::array<float, 3>> yields_;  ///< Indexed by value, then by `PassOutput`.
};

std::string checkPass(Device& device, const SampleValues& values, const Codec& codec,
                      const ScaleTable& scales, PassOutput measuredYield) {
  const ExpectedPass expected(values, codec, scales);
  for (PassRequest request : {PassRequest{Measure::Nothing, PassOutput::Codes},
                              PassRequest{Measure::ScaledValues, measuredYield}}) {
    std::vector<std::byte> output;
    request.onSlab = [&output](IndexRange, Bytes slab) {
      output.insert(output.end(), slab.begin(), slab.end());
    };
    const PassResult found = device.quantize(values.source(), kPart, codec, scales, request, {});
    const std::size_t size = request.yieldSize(*codec.format);
    for (std::size_t offset = 0; offset < kPart.size(); ++offset) {
      if (output.size() != kPart.size() * size ||
          !expected.admits(request.output, offset, Bytes(output).subspan(offset * size, size))) {
        return "value " + std::to_string(kPart.begin + offset) + " differs";
      }
    }
    if (request.measure != Measure::Nothing) {
      return differenceIn(found, expected.result);
    }
  }
  return {};
}

std::vector<const Format*> formatsFor(Depth depth) {
  if (depth == Depth::Short) {
    return {&formatNamed("hif8"), &formatNamed("nvfp4"), &formatNamed("bf16")};
  }
  std::vector<const Format*> formats;
  for (const Format& format : builtInFormats()) {
    formats.push_back(&format);
  }
  return formats;
}

std::vector<Rounding> modesFor(const Format& format, Depth depth) {
  using enum Rounding;
  if (depth == Depth::Short) {
    return format.name == "hif8" ? std::vector{Away, Hybrid, Stochastic} : std::vector{Even};
  }
  std::vector modes{Even, Away, Zero, Stochastic};
  if (format.name == "hif8") {
    // Each hybrid mode is listed five times, so that it meets every type of source.
    modes.insert(modes.end(), 5, Hybrid);
    modes.insert(modes.end(), 5, HybridAmct);
  }
  return modes;
}

}  // namespace

std::string checkRange(Device& device, Depth depth) {
  for (const Type type : typesFor(depth)) {
    const SampleValues values(type, kCount, true);
    ValueRange expected;
    for (std::size_t index = 0; index < kCount; ++index) {
      if (isFinite(values[index])) {
        expected.include(values[index]);
      }
    }
    if (device.range(values.source(), {}) != expected) {
      return "the least or the greatest value differs";
    }
  }
  return {};
}

std::string checkSketch(Device& device, Depth depth) {
  for (const Type type : typesFor(depth)) {
    const SampleValues values(type, kCount, true);
    const std::uint32_t offsetMask = values.source().table.empty() ? 0xFFFF : 0;
    Sketch expected;
    std::map<std::uint32_t, SketchBin> bins;
    for (std::size_t index = 0; index < kCount; ++index) {
      if (!isFinite(values[index])) {
        ++expected.nonfinite;
        continue;
      }
      expected.range.include(values[index]);
      const std::uint32_t bits = bitsOf(narrowToFloat(values[index]));
      const std::uint64_t offset = bits & offsetMask;
      SketchBin& bin = bins[bits & ~offsetMask];
      bin = {bits & ~offsetMask, bin.count + 1, bin.sum + offset, bin.squaresLow + offset * offset};
    }
    for (const auto& [base, bin] : bins) {
      expected.bins.push_back(bin);
    }
    if (device.sketch(values.source(), {}) != expected) {
      return "the bins or the range differ";
    }
  }
  return {};
}

std::string checkTileMaxima(Device& device, Depth depth) {
  std::size_t variant = 0;
  for (const Type type : typesFor(depth)) {
    const SampleValues values(type, kCount, true);
    const TileGrid grid = grids().at(++variant % grids().size());
    const IndexRange tiles = grid.tilesOver(kPart);
    std::vector<float> expected(tiles.size());
    grid.forEachTilePart(kPart, [&](std::size_t tile, IndexRange part) {
      for (std::size_t index = part.begin; index < part.end; ++index) {
        const float magnitude = std::fabs(narrowToFloat(values[index]));
        float& greatest = expected[tile - tiles.begin];
        greatest = isFinite(magnitude) ? std::max(greatest, magnitude) : greatest;
      }
    });
    if (device.tileMaxima(values.source(), kPart, grid, {}) != expected) {
      return "a tile's maximum differs";
    }
  }
  return {};
}

// The options cycle at different rates, so that each is combined with many of the others.
std::string checkQuantize(Device& device, Depth depth) {
  constexpr std::array kYields{PassOutput::Codes, PassOutput::Outputs, PassOutput::Errors};
  std::uint32_t variant = 0;
  for (const Format* format : formatsFor(depth)) {
    for (const Rounding mode : modesFor(*format, depth)) {
      const SampleValues values(SampleValues::kTypes.at(variant % SampleValues::kTypes.size()),
                                kCount, variant % 2 == 1);
      const RoundingRule rule{mode, variant % 3 == 1 ? Overflow::Ieee : Overflow::Saturate,
                              variant % 7 == 6, mode == Rounding::Stochastic ? variant : 0};
      const std::string difference =
          checkPass(device, values, {*format, rule}, scalesFor(*format, variant + variant / 5),
                    kYields.at(variant / 2 % kYields.size()));
      if (!difference.empty()) {
        return "in " + format->label + ", " + difference;
      }
      ++variant;
    }
  }
  return {};
}

std::string checkDecode(Device& device, Depth depth) {
  std::size_t variant = 0;
  for (const Format* format : formatsFor(depth)) {
    if (format->bits > 16) {
      continue;
    }
    const std::span<const float> table = decodeTable(*format);
    std::vector<std::uint16_t> codes;
    codes.reserve(kCount);
    for (std::uint32_t index = 0; index < kCount; ++index) {
      codes.push_back(mixBits(index) % table.size());
    }
    const std::vector<std::uint8_t> bytes(codes.begin(), codes.end());
    const ScaleTable scales = scalesFor(*format, variant++);
    std::vector<float> outputs(kPart.size());
    device.decode(format->bits > 8 ? ValueSource::of<std::uint16_t>(codes, table)
                                   : ValueSource::of<std::uint8_t>(bytes, table),
                  kPart, scales, outputs, {});
    for (std::size_t index = kPart.begin; index < kPart.end; ++index) {
      if (!isSame(outputs[index - kPart.begin],
                  scaleAt(scales, index).unscale(table[codes[index]]))) {
        return "in " + format->label + ", value " + std::to_string(index) + " differs";
      }
    }
  }
  return {};
}

}  // namespace taper
