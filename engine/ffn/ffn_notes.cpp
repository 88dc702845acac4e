#include "engine/ffn/ffn_notes.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "engine/present/text.h"

namespace taper {
namespace {

using Kind = FfnVariant::Kind;

std::vector<std::string> notesOnSetup(const FfnSweep& sweep, std::size_t inputTokens,
                                      const FfnRequest& request) {
  std::vector<std::string> notes;
  if (!request.block.whyGuessed.empty()) {
    notes.push_back(fmt::format("The activation, {}, is a guess: {}.", sweep.shape.kind.label(),
                                request.block.whyGuessed));
  }
  std::vector<std::string> cached;
  for (const FfnVariant& variant : sweep.variants) {
    if (variant.kind == Kind::Emulated) {
      notes.push_back(
          variant.label() +
          " runs on rounded values, so its time and memory say nothing about the format: " +
          variant.whyEmulated + ".");
    } else if (variant.kind == Kind::Bf16 && sweep.roofline.bf16Flops == 0) {
      notes.emplace_back("This processor has no BF16 dot products, so oneDNN emulates them.");
    }
    if (sweep.roofline.fitsInCache(variant.weightBytes)) {
      cached.push_back(variant.label());
    }
  }
  if (std::ranges::count(sweep.variants, Kind::Bf16, &FfnVariant::kind) == 0) {
    notes.emplace_back(
        "There is no BF16 variant, as the baselines' library has none for this device.");
  }
  if (request.skipUpTo &&
      std::ranges::count(sweep.variants, Kind::Skipping, &FfnVariant::kind) == 0) {
    notes.emplace_back("Nothing was skipped, as that needs a recipe with a fast path.");
  }
  if (!cached.empty()) {
    notes.push_back(fmt::format(
        "The weights of {} fit in the {} cache. In a whole model they would come from memory; here "
        "only arithmetic sets their limit.",
        cached.size() == sweep.variants.size() ? "every variant"
                                               : fmt::to_string(fmt::join(cached, ", ")),
        bytesText(sweep.roofline.cacheBytes)));
  }
  if (inputTokens < std::ranges::max(request.tokens)) {
    notes.push_back(fmt::format("The input has {}, which repeat for larger counts.",
                                countText(inputTokens, "token")));
  }
  return notes;
}

/// Whether other programs seem to have taken the cores while the rounds or ceilings were timed.
bool looksDisturbed(const Measurement& point) {
  constexpr double kNoticeableMs = 1;
  return point.p90Ms > 2 * point.medianMs + kNoticeableMs ||
         point.floorMs.value_or(0) > 1.15 * point.medianMs;
}

}  // namespace

std::vector<std::string> notesOn(const FfnSweep& sweep, const FfnRequest& request,
                                 std::size_t inputTokens) {
  std::vector<std::string> notes;
  std::set<std::size_t> named;
  std::vector<std::string> broken;
  for (const Measurement& point : sweep.measurements) {
    if (point.nonfinite > 0 && named.insert(point.variant).second) {
      broken.push_back(sweep.variantOf(point).label());
    }
  }
  if (!broken.empty()) {
    notes.push_back(fmt::format(
        "There are NaN or Inf outputs from {}. An SQNR leaves out those that FP32 has too.",
        fmt::join(broken, "; ")));
  }
  if (std::ranges::count(sweep.measurements, Products::Amx, &Measurement::products) > 0) {
    notes.emplace_back(
        "The peak of this processor's AMX tiles is not measured, so the variants that use them "
        "have "
        "no limit and are not on the roofline.");
  }
  if (std::ranges::any_of(sweep.measurements, looksDisturbed)) {
    notes.emplace_back(
        "Some times are far apart or beyond the limit, so the machine was probably busy. Run again "
        "when it is idle.");
  }
  std::ranges::move(notesOnSetup(sweep, inputTokens, request), std::back_inserter(notes));
  return notes;
}

}  // namespace taper
