#include "app/cli/outputs.h"

#include "datasets/readers/readers.h"
#include "engine/recipe/recipe_choices.h"

namespace taper {
namespace {

std::vector<Output> outputsOf(const Options& options) {
  using enum OutputKind;
  const TrainOptions& train = options.train;
  std::vector<Output> outputs{{options.report, Presentation},
                              {options.model.table, Presentation},
                              {options.saveRecipe, Recipe},
                              {options.saveStudy, Study},
                              {options.castTo, Cast},
                              {options.model.dump, LayerDump},
                              {options.model.saveModel, QuantizedModel},
                              {train.saveModel, FineTunedModel},
                              {isOneDumpFile(train.dump) ? train.dump : "", TrainingDump},
                              {train.checkpoint, Checkpoint}};
  if (isSameFile(train.checkpoint, train.resume)) {
    outputs.back().own = File::open(train.resume).stamp();
  }
  for (const std::string& chart : options.charts) {
    outputs.push_back({chart, Presentation});
  }
  std::erase_if(outputs, [](const Output& output) { return output.path.empty(); });
  return outputs;
}

}  // namespace

OutputGuard guardOf(const Options& options, const std::vector<Path>& more) {
  const TrainOptions& train = options.train;
  OutputGuard guard{more, options.overwrite};
  std::vector<Path>& inputs = guard.inputs;
  inputs.insert(inputs.end(), options.paths.begin(), options.paths.end());
  inputs.insert(inputs.end(), {options.model.data, options.compare.fixed});
  for (const FieldTexts& fields : {options.fields, options.sourceFields}) {
    for (const auto& [name, text] : fields) {
      if (name == "data" || name == "pretrained" || name == "input" || name == "reference" ||
          name == "calibration") {
        inputs.emplace_back(text);
      }
    }
  }
  if (!isSameFile(train.checkpoint, train.resume)) {
    inputs.emplace_back(train.resume);
  }
  inputs.push_back(recipeFileIn(options.recipe));
  std::ranges::transform(options.recipes, std::back_inserter(inputs), recipeFileIn);
  return guard;
}

void checkOutputs(const Options& options, const std::vector<Path>& more) {
  guardOf(options, more).check(outputsOf(options));
  // A study is added to, so not even `--overwrite` replaces one that cannot be read.
  if (studyVersionOf(options.saveStudy)) {
    checkStudy(options.saveStudy);
  }
}

bool isOneDumpFile(const Path& dump) {
  std::error_code missing;
  return dump.has_extension() && !std::filesystem::is_directory(dump, missing);
}

}  // namespace taper
