#include "kernels/network/reference.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/kernels.h"

namespace taper {
namespace {

void raiseMaxima(std::span<const float> values, std::size_t width, float* maxima) {
  for (std::size_t begin = 0; begin < values.size(); begin += width, ++maxima) {
    for (const float value : values.subspan(begin, std::min(width, values.size() - begin))) {
      if (std::isfinite(value)) {
        *maxima = std::max(*maxima, std::fabs(value));
      }
    }
  }
}

ValueCounts amaxAndZeros(std::span<const float> values) {
  std::uint32_t greatest = 0;
  for (const float value : values) {
    greatest = std::max(greatest, bitsOf(value) & kFloatMagnitudeMask);
  }
  return {floatFromBits(greatest), static_cast<std::size_t>(std::ranges::count(values, 0))};
}

std::size_t countZeros(std::span<const std::uint8_t> codes, std::uint8_t bits) {
  return std::ranges::count_if(codes, [bits](std::uint8_t code) { return (code & bits) == 0; });
}

void multiply(std::span<const float> values, const float* factors, float* out) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    out[i] = values[i] * factors[i];
  }
}

void divide(std::span<const float> values, const float* divisors, float* out) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    out[i] = keepFinite(values[i], values[i] / divisors[i]);
  }
}

void scale(const PieceScales& scales, std::span<const float> values, float* scaled) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    scaled[i] = scales.at(i).scale(values[i]);
  }
}

void unscale(const PieceScales& scales, std::span<const float> rounded, float* values) {
  for (std::size_t i = 0; i < rounded.size(); ++i) {
    values[i] = scales.at(i).unscale(rounded[i]);
  }
}

float blockScales(const BlockRule& rule, std::span<const float> values, float* factors,
                  float* seconds) {
  const Format& format = *rule.format;
  float greatest = 0;
  for (std::size_t begin = 0; begin < values.size(); begin += format.blockSize) {
    std::array<float, kHif4Groups> maxima{};
    raiseMaxima(values.subspan(begin, format.blockSize), groupSizeOf(format.scaleKind),
                maxima.data());
    greatest = std::max(greatest, std::ranges::max(maxima));
    if (format.scaleKind == ScaleKind::Mx) {
      *factors = mxScale(mxWord(static_cast<float>(format.largest), maxima[0], rule.mxRule));
      *seconds++ = 1 / *factors++;
    } else if (format.scaleKind == ScaleKind::Nv) {
      *seconds++ = nvDivisor(nvWord(maxima[0], rule.global));
    } else {
      const std::uint32_t word = hif4Word(maxima);
      for (std::size_t group = 0; group < kHif4Groups; ++group) {
        *factors++ = hif4Scale(word, group);
        *seconds++ = hif4Unscale(word, group);
      }
    }
  }
  return greatest;
}

std::size_t round(const Codec& codec, const RoundInput& input, float* rounded) {
  std::size_t overflows = 0;
  for (std::size_t i = 0; i < input.unscaled.size(); ++i) {
    const Origin origin{input.unscaled[i], input.firstIndex + i, input.type};
    const float scaled = std::isfinite(origin.unscaled)
                             ? std::clamp(input.scaled[i], -kFloatMax, kFloatMax)
                             : origin.unscaled;
    const Rounded result = roundValue(*codec.format, codec.rule, scaled, origin);
    rounded[i] = static_cast<float>(result.value);
    overflows += result.overflowed ? 1 : 0;
  }
  return overflows;
}

void pack(const Codec& codec, std::span<const float> rounded, std::uint16_t* codes) {
  for (std::size_t i = 0; i < rounded.size(); ++i) {
    codes[i] = static_cast<std::uint16_t>(codeOf(*codec.format, rounded[i]));
  }
}

void encode(const Codec& codec, std::span<const float> values, float scale, std::uint8_t* codes) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Rounded result = roundValue(*codec.format, codec.rule, applyScale(values[i], scale));
    codes[i] = static_cast<std::uint8_t>(codeOf(*codec.format, result.value));
  }
}

template <class Code>
void decode(const float* table, std::span<const Code> codes, float* out) {
  for (std::size_t i = 0; i < codes.size(); ++i) {
    out[i] = table[codes[i]];
  }
}

template <class Element>
void decodeNibbles(const NibbleLevels& levels, std::span<const Element> elements, int shift,
                   float* out) {
  for (std::size_t i = 0; i < elements.size(); ++i) {
    out[i] = levels[elements[i] >> shift & 15];
  }
}

void decodeNibblePairs(const NibbleLevels& levels, std::span<const std::uint8_t> bytes,
                       int firstShift, float* out) {
  for (const std::uint8_t byte : bytes) {
    *out++ = levels[byte >> firstShift & 15];
    *out++ = levels[byte >> (4 - firstShift) & 15];
  }
}

void addErrors(std::span<const float> inputs, const float* outputs, ErrorLanes& lanes,
               float* errors) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    ErrorSums one;
    one.add(inputs[i], outputs[i]);
    lanes.signal[i % ErrorLanes::kLanes] += std::exchange(one.signal, 0);
    lanes.noise[i % ErrorLanes::kLanes] += std::exchange(one.noise, 0);
    lanes.rest += one;
    errors[i] = outputs[i] - inputs[i];
  }
}

bool tryMeasure(const Codec& /*codec*/, const PieceScales& /*scales*/,
                std::span<const float> /*values*/, ErrorLanes& /*lanes*/,
                MagnitudeCounter* /*errorSizes*/) {
  return false;
}

std::uint8_t touch(std::span<const std::uint8_t> bytes) {
  std::uint8_t parity = 0;
  for (const std::uint8_t byte : bytes) {
    parity ^= byte;
  }
  return parity;
}

DifferenceSums differences(std::span<const float> reference, const float* other,
                           const Tolerance& tolerance) {
  return sumDifferences(reference, other, tolerance);
}

#include "kernels/statistics/ranks-inl.h"

void narrow(std::span<const float> values, std::uint16_t* out) {
  std::ranges::transform(values, out, bf16Bits);
}

void activateEach(Activation activation, const float* gate, std::span<float> hidden) {
  for (std::size_t i = 0; i < hidden.size(); ++i) {
    hidden[i] =
        static_cast<float>(gate != nullptr ? activate<double>(activation, gate[i]) * hidden[i]
                                           : activate<double>(activation, hidden[i]));
  }
}

}  // namespace

const Kernels& referenceKernels() {
  static const Kernels kSet{.name = "scalar",
                            .range = finiteRange<float>,
                            .raiseMaxima = raiseMaxima,
                            .amaxAndZeros = amaxAndZeros,
                            .countZeros = countZeros,
                            .multiply = multiply,
                            .divide = divide,
                            .scale = scale,
                            .unscale = unscale,
                            .blockScales = blockScales,
                            .round = round,
                            .pack = pack,
                            .encode = encode,
                            .decode8 = decode<std::uint8_t>,
                            .decode16 = decode<std::uint16_t>,
                            .decodeNibbles8 = decodeNibbles<std::uint8_t>,
                            .decodeNibbles32 = decodeNibbles<std::uint32_t>,
                            .decodeNibblePairs = decodeNibblePairs,
                            .addErrors = addErrors,
                            .tryMeasure = tryMeasure,
                            .differences = differences,
                            .ulps = sumUlps,
                            .order = sumOrder<float>,
                            .touch = touch,
                            .narrow = narrow,
                            .activate = activateEach,
                            .runRows = runRowsPlainly};
  return kSet;
}

}  // namespace taper
