#include "app/cli/options.h"

#include <fmt/format.h>

#include "app/cli/outputs.h"
#include "app/cli/terminal.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/recipe/recipe_edit.h"
#include "engine/training/dumps.h"
#include "kernels/base/input_error.h"
#include "kernels/base/parallel.h"
#include "kernels/cpu/kernels.h"
#include "kernels/formats/catalog.h"
#include "kernels/selection/device_choice.h"

namespace taper {
namespace {

Recipe withFlags(Recipe recipe, const Options& options) {
  // The shortcuts for some tensors come last, or the settings for all would overrule them.
  for (const bool isShortcut : {false, true}) {
    for (const auto& [name, text] : options.settings) {
      if ((std::ranges::count(inferenceShortcuts(), name, &FieldInfo::name) > 0) == isShortcut) {
        recipe = withChoice(std::move(recipe), name, text);
      }
    }
  }
  for (const std::string& layer : options.layers) {
    recipe = withChoice(std::move(recipe), "layer", layer);
  }
  return recipe;
}

}  // namespace

Sources sourcesOf(const Options& options) {
  Sources sources{.paths = {options.paths.begin(), options.paths.end()}};
  if (!options.readAs.empty()) {
    sources.reading.codes = &formatNamed(options.readAs);
    if (!canReadAs(*sources.reading.codes)) {
      throw InputError(
          "--as needs a format of 8 or 16 bits without scales of its own, such as "
          "hif8, e4m3 or bf16");
    }
  }
  if (!options.raw.empty()) {
    sources.reading.raw = RawLayout::parse(options.raw);
  }
  sources.reading.asStored = options.asStored;
  return sources;
}

Settings settingsOf(const Options& options) {
  const Settings settings = settingFields().with({}, options.settings);
  settings.check();
  return settings;
}

Study studyOf(const Options& options, const Document& document) {
  Study study = document.study;
  if (!options.recipe.empty()) {
    study.recipe = recipeWithChoices(options.recipe);
  }
  if (study.recipe.firstStepKind() != nullptr && options.castTo.empty()) {
    printNotice(study.recipe.stepsNotice());
  }
  if (!options.formats.empty() || !options.rivals.empty() ||
      (document.studyPath.empty() && !options.withRivals)) {
    study.rivals.clear();
  }
  Settings flags = settingsOf(options);
  for (const std::string& name : options.formats) {
    flags.format = &formatNamed(name);
    if (std::ranges::count(study.rivals, flags) == 0) {
      study.rivals.push_back(flags);
    }
  }
  study.recipe = overruled(study.recipe, options.formats.empty() ? flags : study.rivals.front(),
                           document.workspace->dataset());
  for (const std::string& text : options.rivals) {
    if (text != "none") {
      study.rivals.push_back(rivalFromText(text));
    }
  }
  return study;
}

std::vector<Recipe> recipesOf(const Options& options, const std::vector<std::string>& byDefault) {
  std::vector<Recipe> recipes;
  for (const std::string& text : options.recipes.empty() ? byDefault : options.recipes) {
    const Recipe recipe = recipeWithChoices(text);
    const bool isBaseline = isFp32(recipe) || (options.recipes.empty() && text != byDefault.back());
    if (isBaseline || options.formats.empty()) {
      recipes.push_back(isBaseline ? recipe : withFlags(recipe, options));
      continue;
    }
    for (const std::string& format : options.formats) {
      // A format with a preset of the same name runs that preset, so that the run's name is true.
      const bool isPreset = options.recipes.empty() && findPreset(format) != nullptr;
      recipes.push_back(withFlags(
          isPreset ? recipeNamed(format) : withChoices(recipe, "format=" + format), options));
      recipes.back().name = options.recipes.empty() ? format : recipes.back().name;
    }
  }
  return recipes;
}

void checkSettings(const Options& options, const ModelRequest& request, const Dataset& dataset) {
  checkAxes(settingsOf(options), dataset, request.tensors);
  for (const auto& setting : options.settings) {
    const Field<Settings>& field = settingFields().named(setting.first);
    const auto mattersIn = [&](const Recipe& recipe) {
      return std::ranges::any_of(request.tensors, [&](std::size_t index) {
        return field.isSet(adjustableIn(recipe.quantizationFor(dataset.tensors[index])));
      });
    };
    const bool replayed = options.chartKind.starts_with("replay") &&
                          (setting.first == "timing" || setting.first == "margin");
    if (!replayed && std::ranges::none_of(request.recipes, mattersIn)) {
      const Tensor& first = dataset.tensors[request.tensors.front()];
      printNotice("--" + setting.first + " has no effect on " +
                  request.recipes.front().quantizationFor(first).description());
    }
  }
}

void warnOfUnused(const Options& options, const std::set<std::string>& names, const char* what) {
  for (const std::string& name : names) {
    if (options.fields.contains(name)) {
      printNotice("--" + name + " has no effect on this " + what);
    }
  }
}

void applyCpuOptions(const Options& options) {
  if (!options.codePath.empty()) {
    selectKernels(options.codePath);
  }
  setThreadCount(options.threads);
}

std::shared_ptr<Device> openDevice(const Options& options) {
  const bool forcesCpu = options.device == "auto" && !options.codePath.empty();
  const ChosenDevice chosen = chooseDevice(forcesCpu ? "cpu" : options.device);
  if (!chosen.device->hasCodePaths() && !options.codePath.empty()) {
    printNotice("--code-path has no effect on the work that a GPU does");
  }
  for (const std::string& notice : chosen.notices) {
    printNotice(notice);
  }
  return chosen.device;
}

Document openInputs(const Options& options, const Job& job) {
  Document document = openDocument(sourcesOf(options), job, openSampleOrDataset);
  const Dataset& dataset = document.workspace->dataset();
  checkOutputs(options, inputsOf(document));
  if (!document.warning.empty()) {
    printNotice(document.warning);
  }
  constexpr std::size_t kMostNamed = 20;
  printSkipped(std::span(dataset.skipped).first(std::min(dataset.skipped.size(), kMostNamed)));
  if (dataset.skipped.size() > kMostNamed) {
    printNotice(fmt::format("skipped {} more; 'taper list --json' names them all",
                            dataset.skipped.size() - kMostNamed));
  }
  return document;
}

}  // namespace taper
