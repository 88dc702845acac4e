#pragma once

// Model folders that Taper writes: the original's config and tokenizer, model.safetensors, and the
// recipe to run it under.

#include "engine/pretrained/loaded_model.h"

namespace taper {

enum class SavedKind : std::uint8_t { Quantized, FineTuned };

/// Throws InputError if `folder` cannot be written, is `source` itself, or has files of a model
/// that Taper did not save. Nor does a quantized model replace a fine-tuned one.
void checkModelOutput(const Path& folder, const Path& source, SavedKind kind);
/// Throws InputError if writing `output` would replace the data, or a file of the model.
void protectModelInputs(const PretrainedModel& model, const Path& data, const Path& output);

/// The linear layers' weights as the recipe's codes and scales, and all else as it was stored.
void saveQuantizedModel(LoadedModel& model, const Recipe& recipe, const Path& folder,
                        const Job& job);

/// What `parts` holds now, in FP32, with each adapter added to the weights that it ran on.
void saveTrainedModel(const PretrainedModel& source, Parts& parts, const Recipe& recipe,
                      const Path& folder, const Job& job);

}  // namespace taper
