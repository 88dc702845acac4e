#pragma once

#include <array>
#include <optional>
#include <span>

#include "datasets/tensor/tensor_note.h"

// This file lists the kinds of output that Taper writes, and recognizes them by their content.

namespace taper {

enum class OutputKind : std::uint8_t {
  Presentation,  ///< A chart, a table or a report.
  Recipe,
  Study,
  // The kinds from here on are files of tensors, or folders that hold one.
  Checkpoint,
  Cast,
  QuantizedModel,
  FineTunedModel,
  TrainingDump,
  LayerDump,  ///< From `eval --record`.
  Rerun,
  OtherDump,  ///< From the Python package, or with no record of its writer.
};

constexpr bool isModel(OutputKind kind) {
  return kind == OutputKind::QuantizedModel || kind == OutputKind::FineTunedModel;
}

/// The files of a model folder that Taper saves. The config comes last, because it is what makes
/// the folder a model.
inline constexpr const char* kModelWeightsName = "model.safetensors";
inline constexpr const char* kModelRecipeName = "taper_recipe.json";
/// A folder for another runtime has the recipe under this name, since Taper must not apply it
/// again.
inline constexpr const char* kExportRecipeName = "taper_export.json";
inline constexpr const char* kAscendDescriptionName = "quant_model_description.json";
inline constexpr std::array kSavedModelNames{kModelWeightsName,
                                             kModelRecipeName,
                                             kExportRecipeName,
                                             kAscendDescriptionName,
                                             "tokenizer.json",
                                             "tokenizer_config.json",
                                             "special_tokens_map.json",
                                             "chat_template.jinja",
                                             "chat_template.json",
                                             "generation_config.json",
                                             "vocab.txt",
                                             "vocab.json",
                                             "merges.txt",
                                             "tokenizer.model",
                                             "added_tokens.json",
                                             "preprocessor_config.json",
                                             "config.json"};
/// The files among those that are copied from the original model, if it has them.
inline constexpr auto kCopiedModelNames =
    std::span(kSavedModelNames).subspan<4, kSavedModelNames.size() - 5>();

/// Returns the files that saving a model into `folder` would replace or remove: those with the
/// names above, and weights in any other form, which would be taken for a part of the new model.
std::vector<Path> modelFilesIn(const Path& folder);

/// Returns a phrase for messages, such as "a training's checkpoint".
std::string outputKindText(OutputKind kind);

/// Returns the writer's name that is recorded in the notes of a dump of this kind.
std::string writerOf(OutputKind dump);

/// Tells from its content which kind of Taper's output a file or a model folder is. Returns nothing
/// if Taper did not write it, or if it cannot be read.
std::optional<OutputKind> outputKindOf(const Path& path);

/// Returns the provenance recorded in a dump. It is empty for any file that has none.
Provenance provenanceOf(const Path& dump);

}  // namespace taper
