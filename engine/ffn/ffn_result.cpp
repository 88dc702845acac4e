#include "engine/ffn/ffn_result.h"

#include <algorithm>
#include <array>

namespace taper {

std::string FfnVariant::name() const {
  constexpr std::array kEndings{"", "", "-unfused", "-fused", "-fused-skip", "-emulated"};
  return format->name + kEndings.at(static_cast<std::size_t>(kind));
}

std::string FfnVariant::label() const {
  constexpr std::array kEndings{
      "", "", " unfused", " fused", " fused, skipping", " emulated in FP32"};
  return format->label + kEndings.at(static_cast<std::size_t>(kind));
}

std::size_t FfnSweep::leadingVariant() const {
  const auto isRecipe = [](const FfnVariant& variant) {
    return variant.kind == FfnVariant::Kind::Fused || variant.kind == FfnVariant::Kind::Emulated;
  };
  return std::ranges::find_if(variants, isRecipe) - variants.begin();
}

std::vector<std::size_t> FfnSweep::tokenCounts() const {
  std::vector<std::size_t> counts;
  for (const Measurement& measurement : measurements) {
    if (measurement.variant == 0) {
      counts.push_back(measurement.tokens);
    }
  }
  return counts;
}

const Measurement* FfnSweep::find(FfnVariant::Kind kind, std::size_t tokens) const {
  for (const Measurement& measurement : measurements) {
    if (measurement.tokens == tokens && variantOf(measurement).kind == kind) {
      return &measurement;
    }
  }
  return nullptr;
}

double FfnSweep::speedup(const Measurement& measurement, FfnVariant::Kind over) const {
  const Measurement* other = find(over, measurement.tokens);
  return other != nullptr ? other->medianMs / measurement.medianMs : kNan;
}

std::vector<Gains> FfnSweep::gains() const {
  using Kind = FfnVariant::Kind;
  std::vector<Gains> all;
  for (const std::size_t tokens : tokenCounts()) {
    const Measurement* unfused = find(Kind::Unfused, tokens);
    if (unfused == nullptr) {
      break;
    }
    const Measurement& fused = *find(Kind::Fused, tokens);
    Gains& gains = all.emplace_back(
        Gains{tokens, speedup(*unfused, Kind::Fp32), speedup(fused, Kind::Unfused)});
    if (const Measurement* skipping = find(Kind::Skipping, tokens)) {
      gains.skipping = {skipping->skippedShare, 1 - skipping->medianMs / fused.medianMs,
                        fused.errors.sqnrDb() - skipping->errors.sqnrDb()};
    }
  }
  return all;
}

}  // namespace taper
