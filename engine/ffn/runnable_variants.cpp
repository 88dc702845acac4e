#include "engine/ffn/runnable_variants.h"

#include <algorithm>
#include <cmath>

#include "engine/ffn/matrices.h"
#include "kernels/cpu/ffn/cpu_ffn.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

using Kind = FfnVariant::Kind;

void addBaselines(std::vector<RunnableVariant>& runnables, const Block& block, Device& device,
                  const Job& job) {
  const FfnLayers<FloatMatrix> layers = floatLayers(block, job);
  for (const bool bf16 : {false, true}) {
    job.check();
    if (std::unique_ptr<Ffn> ffn = device.denseFfn(layers, {.bf16 = bf16})) {
      const FfnVariant variant{bf16 ? Kind::Bf16 : Kind::Fp32,
                               &formatNamed(bf16 ? "bf16" : "fp32")};
      runnables.push_back({variant, std::move(ffn)});
    }
  }
}

void addRecipe(std::vector<RunnableVariant>& runnables, const BlockRecipe& recipe,
               std::optional<float> skipUpTo, Device& device, const Job& job) {
  FfnVariant variant{Kind::Emulated, &recipe.format(), 0, recipe.description(),
                     recipe.whyEmulated()};
  if (!variant.whyEmulated.empty()) {
    std::unique_ptr<Ffn> ffn = device.denseFfn(recipe.roundedLayers(job), recipe.emulation());
    runnables.push_back({variant, std::move(ffn)});
    return;
  }
  const bool leading = std::ranges::none_of(
      runnables, [](const RunnableVariant& other) { return other.coded != nullptr; });
  const auto coded = std::make_shared<const CodedBlock>(recipe.coded(job));
  const auto add = [&](Kind kind, const FfnMethod& method) {
    variant.kind = kind;
    std::unique_ptr<Ffn> ffn = device.codedFfn(*coded, method, job);
    runnables.push_back({variant, std::move(ffn), coded, method});
  };
  if (leading) {
    add(Kind::Unfused, {.fused = false});
  }
  add(Kind::Fused, {});
  if (leading && skipUpTo) {
    add(Kind::Skipping, {.skipUpTo = skipUpTo});
  }
}

}  // namespace

double bytesNeeded(const Block& block, const std::vector<BlockRecipe>& recipes,
                   const FfnRequest& request) {
  // These are bytes per weight. Plain FP32 weights are held while a dense variant packs them.
  constexpr double kPlain = 4;
  constexpr double kBaselines = 4 + 2;
  constexpr double kCodes = 1.125;
  // Each variant has weights of its own, so that none finds another's in cache.
  double held = kBaselines + kCodes * (request.skipUpTo ? 2.5 : 1);
  double peak = kBaselines + kPlain;
  double tensors = 5 + 3;  // The baselines and the unfused block hold 8 FP32 hidden tensors.
  for (const BlockRecipe& recipe : recipes) {
    const bool emulated = !recipe.whyEmulated().empty();
    held += emulated ? kPlain : 2 * kCodes;
    // oneDNN may pack a layer again for another token count.
    peak = std::max(peak, held + (emulated ? kPlain : kPlain / 2));
    tensors += emulated ? 3 : 0;
  }
  // Packed matrices are padded, and oneDNN pads the most.
  const auto padded = [](std::size_t extent) {
    return std::ceil(static_cast<double>(extent) / 64) * 64;
  };
  const BlockShape& shape = block.shape();
  const double weights = padded(shape.hidden) *
                         (padded(shape.width) * (shape.kind.gated ? 2 : 1) + padded(shape.outputs));
  const double perToken =
      tensors * padded(shape.hidden) + 4 * padded(std::max(shape.width, shape.outputs));
  const auto tokens = static_cast<double>(std::ranges::max(request.tokens));
  return std::max<double>(kRooflineBytes, peak * weights + sizeof(float) * perToken * tokens);
}

std::vector<RunnableVariant> prepareVariants(const Block& block,
                                             const std::vector<BlockRecipe>& recipes,
                                             std::optional<float> skipUpTo, Device& device,
                                             const Job& job) {
  std::vector<RunnableVariant> runnables;
  addBaselines(runnables, block, device, job);
  for (std::size_t index = 0; index < recipes.size(); ++index) {
    job.report(static_cast<double>(index + 1) / static_cast<double>(recipes.size() + 1));
    addRecipe(runnables, recipes[index], skipUpTo, device, job);
  }
  for (RunnableVariant& runnable : runnables) {
    runnable.variant.weightBytes = runnable.ffn->weightBytes();
  }
  return runnables;
}

}  // namespace taper
