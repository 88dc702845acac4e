#include "kernels/cpu/product/packed_weights.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/base/float_bits.h"
#include "kernels/base/parallel.h"
#include "kernels/formats/codec.h"

namespace taper {
namespace {

/// A word of halvings covers one block of HiF4.
constexpr std::size_t kHalvingsLength = kHif4Groups * kQuad;
static_assert(kQuad == kHif4Group);

using StoredRow = std::array<std::uint8_t, kDepth>;

WeightLayout layoutOfLevels(const Format& format, OperandType operands) {
  if (format.bits > 4) {
    return WeightLayout::Levels;
  }
  if (format.scaleKind == ScaleKind::Hif4) {
    return WeightLayout::Hif4;
  }
  return isInteger(operands) ? WeightLayout::Nibbles : WeightLayout::NibbleCodes;
}

/// Writes one output's bytes or nibbles into a panel, whose nibbles must be zero so far.
void placeRow(const StoredRow& row, std::size_t depth, WeightLayout layout, std::size_t output,
              std::size_t lanes, std::uint8_t* panel) {
  if (layout == WeightLayout::ByteCodes) {
    panel += placeInPanel(output, lanes);
    for (std::size_t input = 0; input < depth; input += 2, panel += 4 * lanes) {
      std::memcpy(panel, &row[input], 2);
    }
    return;
  }
  if (layout == WeightLayout::NibbleCodes) {
    panel += placeInPanel(output, lanes);
    for (std::size_t input = 0; input < depth; input += kQuad, panel += 4 * lanes) {
      panel[0] = row[input] | row[input + 2] << 4;
      panel[1] = row[input + 1] | row[input + 3] << 4;
    }
    return;
  }
  const std::size_t width = layout == WeightLayout::Levels ? 2 * lanes : lanes;
  const std::size_t shift = output / width * 4;
  auto* words = reinterpret_cast<std::uint32_t*>(panel) + output % width;
  for (std::size_t first = 0; first < depth; first += kQuad, words += width) {
    std::uint32_t word = 0;
    for (std::size_t input = 0; input < kQuad; ++input) {
      word |= std::uint32_t{row[first + input]} << 8 * placeInQuad(input);
    }
    *words |= word << shift;
  }
}

}  // namespace

PackedWeights::PackedWeights(const CodedMatrix& matrix, const ProductKernels& loops, const Job& job)
    : lanes_(loops.lanes),
      outputs_(matrix.outputs),
      inputs_(matrix.inputs),
      paddedOutputs_(roundUp(outputs_, kWidestPanel)),
      paddedInputs_(roundUp(inputs_, kAmxRowBytes)),
      blockLength_(matrix.blockLength),
      code_{.commonFactor = matrix.globalFactor} {
  const StoredCodes stored = chooseCode(*matrix.format, loops.operands);
  const std::size_t allGroups = groupCount() * kGroup;
  weights_.prepare(paddedOutputs_ * paddedInputs_ * bitsPerWeight(code_.layout) / 8);
  listed_.prepare(code_.byteCode != nullptr ? listedIndex(allGroups, 0) : 0);
  halvings_.prepare(code_.layout == WeightLayout::Hif4 ? indexIn(kHalvingsLength, allGroups, 0)
                                                       : 0);
  factors_.prepare(indexIn(blockLength_, allGroups, 0));
  std::fill_n(halvings_.data(), halvings_.size(), 0);

  parallelFor(groupCount(), job, [&](std::size_t group, std::size_t) {
    const IndexRange outputs = outputsOf(group);
    for (std::size_t block = 0; block < matrix.blockCount(); ++block) {
      // Padding repeats a real factor, so that it cannot keep the factors from fitting bytes.
      float* own = &factors_[indexIn(blockLength_, outputs.begin, block * blockLength_)];
      std::copy_n(&matrix.factors[block * outputs_ + outputs.begin], outputs.size(), own);
      std::fill(own + outputs.size(), own + kGroup, own[0]);
    }
    std::fill_n(
        &weights_[offsetOf(outputs.begin, 0)],
        roundUp(outputs.size(), kWidestPanel) * paddedInputs_ * bitsPerWeight(code_.layout) / 8, 0);
    outputs.forEachPiece(panelWidth(), [&](IndexRange panel) {
      IndexRange{0, inputs_}.forEachPiece(
          kDepth, [&](IndexRange inputs) { packPanel(matrix, stored, panel, inputs); });
    });
    for (std::size_t output = outputs.begin; output < outputs.end && halvings_.size() > 0;
         ++output) {
      packHalvings(matrix, output);
    }
  });
  if (matrix.blockCount() > 1) {
    narrowFactors();
  }
}

PackedWeights::StoredCodes PackedWeights::chooseCode(const Format& format, OperandType operands) {
  const std::span<const float> values = decodeTable(format);
  StoredCodes stored{};
  if (!hasLevels(format)) {
    code_.byteCode = byteCodeOf(format);
    for (std::size_t code = 0; code < stored.size(); ++code) {
      stored[code] = code_.byteCode->bytes[code] | (isFinite(values[code]) ? 0 : kNotFinite);
    }
    return stored;
  }
  // HiF4's levels are stored doubled twice, and halved as they are read.
  const bool isHif4 = format.scaleKind == ScaleKind::Hif4;
  const auto unit = static_cast<float>(format.smallest());
  code_.commonFactor *= unit;
  code_.layout = layoutOfLevels(format, operands);
  for (std::size_t code = 0; code < std::size_t{1} << format.bits; ++code) {
    const float level = values[code] / unit * (isHif4 ? 4.0F : 1.0F);
    stored[code] = static_cast<std::uint8_t>(static_cast<int>(level));
    if (code_.layout != WeightLayout::Levels) {
      code_.levels[code] = std::exchange(stored[code], code);
      code_.lows[code] = bf16Bits(level) & 0xFF;
      code_.highs[code] = bf16Bits(level) >> 8;
    }
  }
  for (std::size_t byte = 16; isHif4 && byte < stored.size(); ++byte) {
    stored[byte] = byte % 16;
  }
  return stored;
}

std::size_t PackedWeights::panelBytes(std::size_t input) const {
  return panelWidth() * std::min(kDepth, paddedInputs_ - input) * bitsPerWeight(code_.layout) / 8;
}

std::size_t PackedWeights::offsetOf(std::size_t output, std::size_t input) const {
  const std::size_t group = output - output % kGroup;
  const std::size_t before =
      group * paddedInputs_ + input * std::min(kGroup, paddedOutputs_ - group);
  return before * bitsPerWeight(code_.layout) / 8 +
         output % kGroup / panelWidth() * panelBytes(input);
}

std::size_t PackedWeights::indexIn(std::size_t length, std::size_t output,
                                   std::size_t input) const {
  return (output / kGroup * divideRoundingUp(inputs_, length) + input / length) * kGroup +
         output % kGroup;
}

std::size_t PackedWeights::listedIndex(std::size_t output, std::size_t input) const {
  return indexIn(kDepth, output, input) / panelWidth();
}

void PackedWeights::packPanel(const CodedMatrix& matrix, const StoredCodes& stored,
                              IndexRange outputs, IndexRange inputs) {
  std::uint8_t* panel = &weights_[offsetOf(outputs.begin, inputs.begin)];
  StoredRow row{};
  for (std::size_t output = outputs.begin; output < outputs.end; ++output) {
    const std::uint8_t* codes = &matrix.codes[output * inputs_ + inputs.begin];
    unsigned seen = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      row[i] = static_cast<std::uint8_t>(stored[codes[i]]);
      seen |= stored[codes[i]];
    }
    for (std::size_t i = 0; seen >= kNotFinite && i < inputs.size(); ++i) {
      if (stored[codes[i]] >= kNotFinite) {
        factors_[indexIn(blockLength_, output, inputs.begin + i)] = kNan;
      }
    }
    placeRow(row, inputs.size(), code_.layout, output - outputs.begin, lanes_, panel);
  }
  if (code_.byteCode != nullptr) {
    std::uint8_t leastGroup = 1;
    for (const std::uint8_t byte : std::span(panel, panelBytes(inputs.begin))) {
      leastGroup = std::min<std::uint8_t>(leastGroup, byte % ByteCode::kGroups);
    }
    listed_[listedIndex(outputs.begin, inputs.begin)] = leastGroup == 0;
  }
}

void PackedWeights::packHalvings(const CodedMatrix& matrix, std::size_t output) {
  IndexRange{0, inputs_}.forEachPiece(kHalvingsLength, [&](IndexRange block) {
    std::uint32_t word = 0;
    for (std::size_t quad = 0; quad * kQuad < block.size(); ++quad) {
      word |=
          (2U - (matrix.codes[output * inputs_ + block.begin + quad * kQuad] >> kDoublingsShift))
          << 2 * quad;
    }
    halvings_[indexIn(kHalvingsLength, output, block.begin)] = word;
  });
}

// The scales of NVFP4, HiF4 and MX have few mantissa bits, so a byte can count up from the least.
void PackedWeights::narrowFactors() {
  const std::span<const float> factors(factors_.data(), factors_.size());
  std::uint32_t least = bitsOf(factors[0]);
  std::uint32_t greatest = least;
  std::uint32_t usedBits = 1U << kFloatMantissaBits;
  for (const float factor : factors) {
    least = std::min(least, bitsOf(factor));
    greatest = std::max(greatest, bitsOf(factor));
    usedBits |= bitsOf(factor);
  }
  const int shift = std::countr_zero(usedBits);
  if ((greatest - least) >> shift > 0xFF) {
    return;
  }
  code_.leastFactor = least;
  code_.factorShift = shift;
  factorBytes_.prepare(factors.size());
  std::ranges::transform(factors, factorBytes_.data(),
                         [&](float factor) { return (bitsOf(factor) - least) >> shift; });
  factors_ = {};
}

GroupProduct PackedWeights::blockAt(std::size_t output, std::size_t input) const {
  const auto pointTo = [](const auto& buffer, std::size_t index) {
    return buffer.size() > 0 ? &buffer[index] : nullptr;
  };
  const std::size_t factor = indexIn(blockLength_, output, input);
  return {.code = &code_,
          .weights = &weights_[offsetOf(output, input)],
          .panels = divideRoundingUp(std::min(kGroup, outputs_ - output), panelWidth()),
          .panelBytes = panelBytes(input),
          .hasListed = pointTo(listed_, listedIndex(output, input)),
          .halvings = pointTo(halvings_, indexIn(kHalvingsLength, output, input)),
          .factors = pointTo(factors_, factor),
          .factorBytes = pointTo(factorBytes_, factor),
          .factorLength = std::min(blockLength_, kDepth),
          .depth = roundUp(std::min(kDepth, inputs_ - input), kQuad)};
}

}  // namespace taper
