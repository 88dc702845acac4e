#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/present/text.h"
#include "engine/quantize/cast.h"
#include "engine/study/cast_section.h"

namespace taper {
namespace {

/// Returns whether a tensor that the patterns select may be among those that could not be opened.
bool lacksSelected(const Dataset& dataset, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(dataset.skipped, [&](const Skipped& entry) {
    return entry.mayHoldValues && (entry.isWholeFile || isSelectedBy(patterns, entry.name));
  });
}

/// Warns if only Taper reads the output correctly. Other programs silently take it for weights.
void warnOfOtherLoaders(const CastResult& result, const CastRequest& request) {
  const auto isInResult = [&result](const StepKind* kind) {
    return std::ranges::any_of(result.tensors, [kind](const CastTensor& own) {
      return own.name.ends_with("." + kind->key);
    });
  };
  std::error_code missing;
  if (const auto kind = std::ranges::find_if(stepKinds(), isInResult); kind != stepKinds().end()) {
    printNotice("these weights are " + (*kind)->adjective +
                ": each layer's input must go through its ." + (*kind)->key +
                ", which only Taper does");
  } else if (!request.asValues && result.roundedCount() > 0 &&
             std::filesystem::exists(request.output.parent_path() / "config.json", missing)) {
    printNotice(
        "only Taper decodes these codes and scales; for weights that transformers can "
        "load, add --values");
  }
}

void warnOfLostSpecials(const CastTensor& tensor) {
  if (tensor.quantization && tensor.errors.nonfinite > 0 && !tensor.quantization->format->nanCode) {
    printNotice(
        fmt::format("{} has {} that are NaN or Inf, which {} stores as zero and as its "
                    "largest value",
                    tensor.name, countText(tensor.errors.nonfinite, "value"),
                    tensor.quantization->format->label));
  }
}

}  // namespace

void runCast(const Options& options, const CommandContext& context) {
  const std::shared_ptr<Device> device = openDevice(options);
  const Document document = openInputs(options, context.job);
  document.workspace->setDevice(*device);
  const Dataset& dataset = document.workspace->dataset();
  const CastRequest request{studyOf(options, document).recipe,
                            selectTensors(dataset, options.tensorPatterns), options.castTo,
                            options.asValues, options.allTensors};
  checkSettings(options, {{request.recipe}, request.tensors}, dataset);
  CastResult result = castTensors(*document.workspace, request, context.job);
  printSkipped(result.skipped);

  std::ranges::for_each(result.tensors, warnOfLostSpecials);
  const bool hasDropped = !result.skipped.empty() || lacksSelected(dataset, options.tensorPatterns);
  result.skipped.insert(result.skipped.begin(), dataset.skipped.begin(), dataset.skipped.end());
  if (options.json) {
    printJson(toJson(result, request.output));
  } else {
    printTable(castTable(result));
    printLine();
    printLine(castSummary(result, request.output));
  }
  saveResults(
      [&](const Job&) {
        return castSection(document.sources, request, options.tensorPatterns, result);
      },
      options, context);
  warnOfOtherLoaders(result, request);
  const auto isSpared = [](const CastTensor& own) { return !isUsuallyQuantized(own.kind); };
  if (result.roundedCount() == 0 && !options.allTensors &&
      std::ranges::any_of(result.tensors, isSpared)) {
    printNotice("none of these tensors is usually quantized; --all-tensors rounds any");
  }
  if (hasDropped) {
    printNotice(options.castTo + " lacks the tensors that were skipped");
    throw CheckFailed();
  }
}

}  // namespace taper
