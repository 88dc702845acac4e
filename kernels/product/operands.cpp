#include "kernels/product/operands.h"

#include <algorithm>
#include <array>
#include <functional>

#include "kernels/base/parallel.h"
#include "kernels/formats/codec.h"
#include "kernels/product/byte_code.h"

namespace taper {

std::span<const float> elementTable(const Format& format) {
  if (format.scaleKind != ScaleKind::Hif4) {
    return decodeTable(format);
  }
  static const auto kDoubled = [codes = decodeTable(format)] {
    std::array<float, 256> table{};
    for (std::size_t byte = 0; byte < 3 << kDoublingsShift; ++byte) {
      table[byte] = codes[byte % 16] * static_cast<float>(1U << (byte >> kDoublingsShift));
    }
    return table;
  }();
  return kDoubled;
}

void addDoublings(std::span<std::uint8_t> codes, std::size_t columns,
                  std::span<const std::uint32_t> words) {
  constexpr std::size_t kBlock = kHif4Group * kHif4Groups;
  const std::size_t across = divideRoundingUp(columns, kBlock);
  parallelFor(codes.size() / columns, {}, [&](std::size_t row, std::size_t) {
    for (std::size_t block = 0; block < across; ++block) {
      std::uint8_t* own = &codes[row * columns + block * kBlock];
      const std::uint32_t word = words[row * across + block];
      const std::size_t length = std::min(kBlock, columns - block * kBlock);
      std::array<std::uint32_t, kHif4Groups> groups{};
      for (std::size_t group = 0; group < groups.size(); ++group) {
        groups[group] = hif4Doublings(word, group) * (0x01010101U << kDoublingsShift);
      }
      std::transform(own, own + length, reinterpret_cast<std::uint8_t*>(groups.data()), own,
                     std::bit_or());
    }
  });
}

void CodedMatrix::takeScales(const ScaleTable& scales, std::size_t first, std::size_t outputStride,
                             std::size_t inputStride) {
  globalFactor = 1 / scales.global;
  factors.resize(blockCount() * outputs);
  std::vector<std::uint32_t> words(factors.size());
  parallelFor(outputs, {}, [&](std::size_t output, std::size_t) {
    for (std::size_t block = 0; block < blockCount(); ++block) {
      const std::size_t tile =
          scales.grid.tileAt(first + output * outputStride + block * blockLength * inputStride);
      const std::uint32_t word = words[output * blockCount() + block] = scales.words[tile];
      factors[block * outputs + output] =
          scales.kind == ScaleKind::Nv ? nvDivisor(word) : scales.factorOf(tile);
    }
  });
  if (scales.kind == ScaleKind::Hif4) {
    addDoublings(codes, inputs, words);
  }
}

AmaxRule ActivationRule::amaxRule() const {
  using enum AmaxRule::Kind;
  if (scope == Scope::Fixed) {
    return {Fixed, fixedScale};
  }
  if (format->scaleKind == ScaleKind::Mx) {
    return {Mx, static_cast<float>(format->largest), mxRule};
  }
  if (format->scaleKind == ScaleKind::Nv) {
    return {Target, nvGlobalScale(1)};
  }
  return {pow2 ? PowerOfTwo : Target, target};
}

bool fitsBf16(const Format& format) {
  constexpr int kMantissaBits = 7;
  constexpr int kMinExponent = -133;
  return format.minExponent >= kMinExponent &&
         std::ranges::all_of(format.binades, [](const Binade& binade) {
           return binade.mantissaBits <= kMantissaBits;
         });
}

bool hasLevels(const Format& format) {
  return !format.nanCode && !format.infinityCode &&
         format.largest <= std::numeric_limits<std::int8_t>::max() * format.smallest();
}

bool hasFastWeights(const Format& format) {
  return hasLevels(format) || byteCodeOf(format) != nullptr;
}

}  // namespace taper
