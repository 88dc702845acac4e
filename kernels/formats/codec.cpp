#include "kernels/formats/codec.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/base/float_bits.h"

namespace taper {
namespace {

/// Builds each table once, on whichever thread asks for it first.
template <class Key, class Entry>
class TableCache {
public:
  template <class Build>
  std::span<const Entry> get(const Key& key, const Build& build) {
    const std::scoped_lock lock(mutex_);
    std::vector<Entry>& table = tables_[key];
    if (table.empty()) {
      table = build();
    }
    return table;
  }

private:
  std::mutex mutex_;
  std::map<Key, std::vector<Entry>> tables_;
};

std::optional<ShuffleTables> shuffleTablesOf(const Format& format) {
  const int firstField = format.minExponent - 2 + kFloatBias;
  if (format.integer || firstField < 0 || format.binades.size() + 2 > ShuffleTables::kRows) {
    return std::nullopt;
  }
  ShuffleTables tables{.firstField = static_cast<std::uint8_t>(firstField), .halfSteps = {0, 128}};
  std::size_t row = 2;
  for (const Binade& binade : format.binades) {
    if (binade.mantissaBits > ShuffleTables::kMaxMantissaBits) {
      return std::nullopt;
    }
    tables.halfSteps.at(row) = 64 >> binade.mantissaBits;
    tables.firstCodes.at(row++) = static_cast<std::uint8_t>(binade.firstCode);
  }
  return tables;
}

std::optional<StepFormula> stepFormulaOf(const Format& format) {
  StepFormula formula{
      .smallest = static_cast<float>(format.smallest()),
      .mantissaBits = std::ranges::max(format.binades, {}, &Binade::mantissaBits).mantissaBits};
  const auto lostAt = [&formula](int exponent) -> std::uint8_t& {
    const std::size_t entry = std::abs(exponent) / StepFormula::kBinadesPerEntry;
    return formula.lostBits[entry % formula.lostBits.size()];
  };
  const auto bitsAt = [&format](int exponent) {
    return format.binades[exponent - format.minExponent].mantissaBits;
  };
  for (int exponent = format.minExponent; exponent <= format.maxExponent(); ++exponent) {
    // The subnormals' step is the smallest value, which the formula gives in any case.
    if (bitsAt(exponent) < std::min(formula.mantissaBits, exponent - format.minExponent)) {
      lostAt(exponent) = static_cast<std::uint8_t>(formula.mantissaBits - bitsAt(exponent));
      formula.tapers = true;
    }
  }
  bool holds = formula.mantissaBits <= StepFormula::kMaxMantissaBits && lostAt(0) == 0;
  for (int exponent = format.minExponent; exponent <= format.maxExponent(); ++exponent) {
    const int bits = formula.mantissaBits - lostAt(exponent);
    holds = holds && bitsAt(exponent) == std::min(bits, exponent - format.minExponent);
  }
  return holds ? std::optional(formula) : std::nullopt;
}

}  // namespace

Codec::Codec(const Format& codecFormat, const RoundingRule& roundingRule)
    : format(&codecFormat),
      rule(roundingRule),
      shuffles(shuffleTablesOf(codecFormat)),
      formula(stepFormulaOf(codecFormat)) {
  for (int field = 0; field < 255; ++field) {
    const int exponent = field - kFloatBias;
    steps[field] = static_cast<float>(format->stepAt(exponent));
    if (exponent >= format->minExponent && exponent <= format->maxExponent()) {
      const Binade& binade = format->binades[exponent - format->minExponent];
      codeOffsets[field] = binade.firstCode - (1U << binade.mantissaBits);
    }
  }
  steps.back() = 1;

  const auto result = [this](double input) {
    return static_cast<float>(roundValue(*format, rule, input).value);
  };
  ofOverflow = {result(0x1p200), result(-0x1p200)};
  ofInfinity = {result(kInfinity), result(-kInfinity)};
  ofNan = result(kNan);
}

std::span<const std::uint8_t> encodeTable(const Codec& codec) {
  static TableCache<std::pair<const Format*, RoundingRule>, std::uint8_t> cache;
  return cache.get({codec.format, codec.rule}, [&codec] {
    constexpr std::uint32_t kEntries = 1U << 17;
    std::vector<std::uint8_t> table(kEntries + 3);
    for (std::uint32_t index = 0; index < kEntries; ++index) {
      const Rounded rounded = roundValue(*codec.format, codec.rule, floatFromBits(index << 15));
      table[index] = static_cast<std::uint8_t>(codeOf(*codec.format, rounded.value));
    }
    return table;
  });
}

std::span<const float> decodeTable(const Format& format) {
  static TableCache<const Format*, float> cache;
  return cache.get(&format, [&format] {
    std::vector<float> table(format.bits > 8 ? 1U << 16 : 1U << 8);
    const std::uint32_t mask = (1U << format.bits) - 1;
    for (std::uint32_t code = 0; code < table.size(); ++code) {
      table[code] = static_cast<float>(valueOf(format, code & mask));
    }
    return table;
  });
}

}  // namespace taper
