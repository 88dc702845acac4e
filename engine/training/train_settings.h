#pragma once

#include <set>

#include "datasets/training/labelled_images.h"
#include "engine/network/trainer_choices.h"
#include "engine/present/fields.h"
#include "engine/recipe/recipe.h"

namespace taper {

enum class ModelKind : std::uint8_t { Transformer, ConvNet, Ffn, Pretrained };
enum class Schedule : std::uint8_t { Cosine, Linear, Constant };
enum class AfterChange : std::uint8_t { Continue, Restart };

/// Everything about a run but its data, recipe and seed. The defaults are the transformer's.
struct TrainSettings {
  ModelKind model = ModelKind::Transformer;
  std::size_t layers = NetworkSize().layers;
  std::size_t width = NetworkSize().width;
  std::size_t heads = NetworkSize().heads;
  std::size_t context = NetworkSize().context;
  BlockKind activation = NetworkSize().activation;
  FfnMode ffn = FfnMode::Fused;
  LabelColumn label = LabelColumn::Guess;
  std::string block;  ///< The FFN to fit: one of the data's, or without data a synthetic shape.
  std::string input;  ///< The activations that go into that FFN: see BlockInput.
  std::string pretrained;    ///< The folder of a model to fine-tune.
  std::size_t loraRank = 0;  ///< 0 trains the whole model, without adapters.
  bool distills = false;  ///< Whether the model learns the original's outputs, and not the labels.
  // The next four mean the same as in ModelSettings.
  std::string range;
  std::string columns;
  std::string standardizeBy;
  bool readsVerbatim = false;

  std::size_t steps = 1000;
  std::size_t batch = 16;
  std::size_t accumulate = 1;
  OptimizerKind optimizer = OptimizerKind::AdamW;
  float rate = 2e-3F;
  Schedule schedule = Schedule::Cosine;
  std::size_t warmup = 50;
  float finalRate = 0.1F;  ///< The final learning rate, as a share of the peak.
  float decay = 0.01F;
  float momentum = 0.9F;
  float squareMomentum = 0.999F;
  float clipNorm = 1;  ///< 0 turns clipping off, as it does `ema` and `validateEvery`.
  float ema = 0;
  float normMomentum = 0.1F;
  std::size_t validateEvery = 100;
  AfterChange afterChange = AfterChange::Continue;

  /// Returns the learning rate at `step`, counted from 0.
  float rateAt(std::size_t step) const;
  RecipeUse use() const {
    return distills && model == ModelKind::Pretrained ? RecipeUse::Distillation
                                                      : RecipeUse::Training;
  }
  TransformerShape transformer(std::size_t vocabulary) const;

  bool operator==(const TrainSettings&) const = default;
};

const Fields<TrainSettings>& trainFields();

/// Applies the choices to the defaults. Unless they name a model, or a pretrained one's folder, the
/// data's file type picks the model. Throws InputError.
TrainSettings trainSettingsFor(const Path& data, const FieldTexts& choices);

/// Names the fields that have no effect under these settings.
std::set<std::string> unusedFields(const TrainSettings& settings);

}  // namespace taper
