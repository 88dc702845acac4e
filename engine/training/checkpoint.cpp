#include "engine/training/checkpoint.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "datasets/open/open_dataset.h"
#include "datasets/tensor/tensor_data.h"
#include "datasets/writers/write_tensors.h"
#include "engine/present/stored_fields.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// Version 2 adds arrays in narrow formats, which are saved as the unsigned integers of their
/// codes.
constexpr int kCheckpointVersion = 2;
constexpr const char* kCheckpointVersionKey = "taper_checkpoint";
constexpr const char* kDescriptionName = "taper.training";

std::string inRun(std::size_t run, const std::string& name) {
  return fmt::format("run{}.{}", run, name);
}

/// Makes a float32 tensor of `rows`. A Row must consist of floats, as a StepRecord does.
template <class Row>
OutputTensor tableOf(const std::string& name, std::vector<Row> rows) {
  const Shape shape{rows.size(), sizeof(Row) / sizeof(float)};
  return {name, shape, ElementType::float32(), "",
          [rows = std::move(rows)](const ByteSink& sink) { sink(std::as_bytes(std::span(rows))); }};
}

nlohmann::json runJson(Run& run) {
  const RunRecord& record = run.record();
  std::vector<std::size_t> siteSteps(record.sites.size());
  std::ranges::transform(record.sites, siteSteps.begin(), &SiteRecords::step);
  return {{"state", run.state()},
          {"marks", record.marks},
          {"memory", record.memory},
          {"siteSteps", siteSteps}};
}

nlohmann::json descriptionOf(Training& training, const Path& path) {
  namespace fs = std::filesystem;
  const TrainRequest& request = training.request();
  nlohmann::json json{{kCheckpointVersionKey, kCheckpointVersion},
                      {"fingerprint", training.task().fingerprint},
                      {"settings", trainFields().textsOf(request.settings)},
                      {"seeds", request.seeds},
                      {"changes", request.changes},
                      {"spikes", splitList(trainRequestFields().named("spike").get(request))}};
  // As in a study, paths are stored relative to the file's own folder.
  json["data"] =
      request.data.empty() ? Path() : fs::proximate(request.data, fs::absolute(path).parent_path());
  if (std::error_code missing; fs::exists(request.settings.input, missing)) {
    json["input"] = fs::proximate(request.settings.input, fs::absolute(path).parent_path());
  }
  if (!request.settings.pretrained.empty()) {
    json["settings"]["pretrained"] =
        fs::proximate(request.settings.pretrained, fs::absolute(path).parent_path());
  }
  for (const RecipeRecord& recipe : training.record().recipes) {
    json["recipes"].push_back({{"name", recipe.name},
                               {"format", recipe.format->name},
                               {"recipe", recipeToJson(recipe.recipe)}});
  }
  for (Run& run : training.runs()) {
    json["runs"].push_back(runJson(run));
  }
  return json;
}

void addRun(std::vector<OutputTensor>& outputs, Run& run, std::size_t index) {
  for (const auto& [name, array] : run.arrays()) {
    if (*array) {
      const auto produce = [&run, values = *array](const ByteSink& sink) {
        sink(run.compute().read<std::byte>(values));
      };
      outputs.push_back({inRun(index, name),
                         {array->extents.rows, array->extents.columns},
                         array->elementSize == kFloatSize
                             ? ElementType::float32()
                             : ElementType::unsignedOf(array->elementSize),
                         "",
                         produce});
    }
  }
  const RunRecord& record = run.record();
  std::vector<SiteRecord> sites;
  for (const auto& ofStep : record.sites) {
    sites.insert(sites.end(), ofStep->bySite.begin(), ofStep->bySite.end());
  }
  outputs.push_back(tableOf(inRun(index, "record.steps"), record.steps));
  outputs.push_back(tableOf(inRun(index, "record.sites"), std::move(sites)));
  outputs.push_back(tableOf(inRun(index, "record.validations"), record.validations));
  if (record.result) {
    outputs.push_back(tableOf(inRun(index, "record.result"), std::vector{*record.result}));
  }
}

class CheckpointFile {
public:
  explicit CheckpointFile(const Path& path)
      : path_(path), dataset_(openDataset({{path}, {.asStored = true}}, {})) {
    for (const Tensor& tensor : dataset_.tensors) {
      tensors_[tensor.name] = &tensor;
    }
    if (!tensors_.contains(kDescriptionName)) {
      refuse(path, "is not a checkpoint of Taper's trainer");
    }
    const std::vector<char> text = rows<char>(kDescriptionName);
    json_ = parseJson({text.data(), text.size()}, path);
    if (json_.contains(kCheckpointVersionKey) &&
        json_[kCheckpointVersionKey] > kCheckpointVersion) {
      refuse(path, "is a checkpoint from a later version of Taper; upgrade to read it");
    }
  }
  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;

  /// Calls `read` with the JSON description, and reports a JSON error as a damaged checkpoint.
  template <class Read>
  auto with(const Read& read) const {
    try {
      return read(json_);
    } catch (const nlohmann::json::exception& error) {
      require(false, jsonCause(error));
      throw;
    }
  }

  void require(bool condition, const std::string& cause) const {
    if (!condition) {
      refuse(path_, "is a damaged checkpoint: " + cause);
    }
  }

  bool has(const std::string& name) const { return tensors_.contains(name); }

  template <class Row>
  std::vector<Row> rows(const std::string& name) const {
    require(has(name), "it lacks " + name);
    const Tensor& tensor = *tensors_.at(name);
    const bool typed = sizeof(Row) == 1 || tensor.type == ElementType::float32();
    require(typed && tensor.storedBytes() % sizeof(Row) == 0,
            name + " has the wrong type or shape");
    std::vector<Row> result(tensor.count() * tensor.type.size / sizeof(Row));
    std::vector<std::byte> scratch;
    std::ranges::copy(openTensor(tensor, {}).read({0, tensor.count()}, scratch),
                      std::as_writable_bytes(std::span(result)).begin());
    return result;
  }

private:
  Path path_;
  Dataset dataset_;
  std::map<std::string, const Tensor*> tensors_;
  nlohmann::json json_;
};

RunRecord restoredRecord(const CheckpointFile& file, const nlohmann::json& json, const Run& run,
                         std::size_t index) {
  RunRecord record{run.record().recipe, run.record().seed};
  record.steps = file.rows<StepRecord>(inRun(index, "record.steps"));
  record.validations = file.rows<Validation>(inRun(index, "record.validations"));
  if (const std::string name = inRun(index, "record.result"); file.has(name)) {
    for (const Validation& result : file.rows<Validation>(name)) {
      record.result = result;
    }
  }
  json.at("marks").get_to(record.marks);
  json.at("memory").get_to(record.memory);
  for (const Mark& mark : record.marks) {
    file.require(mark.kind <= Mark::Kind::Stopped && mark.step <= record.steps.size(),
                 "a mark is wrong");
  }

  const std::vector<SiteRecord> sites = file.rows<SiteRecord>(inRun(index, "record.sites"));
  const std::size_t count = run.sites().size();
  file.require(sites.size() == json.at("siteSteps").size() * count,
               "its records have other layers");
  for (const nlohmann::json& step : json.at("siteSteps")) {
    const SiteRecord* first = &sites[record.sites.size() * count];
    record.sites.push_back(
        std::make_shared<SiteRecords>(wholeNumber(step), std::vector(first, first + count)));
  }
  return record;
}

void restoreRun(const CheckpointFile& file, const nlohmann::json& json, Run& run, std::size_t index,
                std::size_t steps) {
  RunRecord record = restoredRecord(file, json, run, index);
  if (record.steps.size() > steps) {
    throw InputError(fmt::format("the checkpoint is at step {}, past the {} that are asked for",
                                 record.steps.size(), steps));
  }
  if (record.steps.size() < steps) {
    record.result.reset();
  }
  const auto state = json.at("state").get<RunState>();
  file.require(state.seen.size() == run.sites().size() && state.lossScaler.isValid(),
               "its state is wrong");
  run.restore(state, std::move(record));
  for (const auto& [name, array] : run.arrays()) {
    if (*array && array->elementSize < kFloatSize) {
      const std::vector<std::byte> codes = file.rows<std::byte>(inRun(index, name));
      file.require(codes.size() == array->bytes(), inRun(index, name) + " has the wrong shape");
      run.compute().upload(codes, *array);
    } else if (*array || file.has(inRun(index, name))) {
      const std::vector<float> values = file.rows<float>(inRun(index, name));
      file.require(*array ? values.size() == array->count() : !values.empty(),
                   inRun(index, name) + " has the wrong shape");
      if (!*array) {
        *array = run.compute().array({1, values.size()}, kFloatSize, Use::Scaling);
      }
      run.compute().upload(std::as_bytes(std::span(values)), *array);
    }
  }
}

}  // namespace

void saveCheckpoint(Training& training, const Path& path) {
  const std::string text = jsonText(descriptionOf(training, path));
  std::vector<OutputTensor> outputs{
      {kDescriptionName,
       {text.size()},
       ElementType::unsignedOf(1),
       "",
       [&text](const ByteSink& sink) { sink(std::as_bytes(std::span(text))); }}};
  for (std::size_t index = 0; index < training.runs().size(); ++index) {
    addRun(outputs, training.runs()[index], index);
  }
  writeTensors(path, outputs);
}

TrainRequest checkpointRequest(const Path& path) {
  return CheckpointFile(path).with([&path](const nlohmann::json& json) {
    TrainRequest request;
    const auto located = [&path](const std::string& name) {
      return (std::filesystem::absolute(path).parent_path() / name).lexically_normal();
    };
    if (const auto data = json.at("data").get<std::string>(); !data.empty()) {
      request.data = located(data);
    }
    request.settings = trainSettingsFor(request.data, json.at("settings").get<FieldTexts>());
    if (std::error_code missing;
        json.contains("input") && !std::filesystem::exists(request.settings.input, missing)) {
      request.settings.input = located(json["input"]);
    }
    if (!request.settings.pretrained.empty()) {
      request.settings.pretrained = located(request.settings.pretrained);
    }
    readStored(json.at("seeds"), request.seeds);
    json.at("changes").get_to(request.changes);
    const std::vector<std::string> spikes = json.at("spikes");
    trainRequestFields().named("spike").set(request, fmt::to_string(fmt::join(spikes, "\n")));
    for (const nlohmann::json& recipe : json.at("recipes")) {
      request.recipes.push_back(recipeFromJson(recipe.at("recipe"), path));
    }
    if (request.seeds.empty()) {
      refuse(path, "is a damaged checkpoint: it has no seeds");
    }
    return request;
  });
}

std::unique_ptr<Training> resumeTraining(const Path& path, TrainRequest request, Device& device,
                                         const Job& job) {
  const CheckpointFile file(path);
  std::unique_ptr<Training> training;
  file.with([&](const nlohmann::json& json) {
    const auto fitsWith = [&](bool readsVerbatim) {
      request.settings.readsVerbatim = readsVerbatim;
      training.reset();
      training = std::make_unique<Training>(request, device, job);
      return json.at("fingerprint") == training->task().fingerprint;
    };
    // A run must resume with the tokens that it began with. Only its fingerprint says whether the
    // text was read verbatim, so both ways are tried. For most texts they give the same tokens.
    if (!fitsWith(true) && (request.settings.pretrained.empty() || !fitsWith(false))) {
      refuse(training->request().data,
             "is not the data that " + path.string() + " was trained on" +
                 (training->task().pretrained() != nullptr ? ", or the model has changed" : ""));
    }
    for (std::size_t index = 0; index < training->request().recipes.size(); ++index) {
      const nlohmann::json& recipe = json.at("recipes").at(index);
      training->relabel(index, recipe.at("name"),
                        &formatNamed(recipe.at("format").get<std::string>()));
    }
    for (std::size_t index = 0; index < training->runs().size(); ++index) {
      job.check();
      restoreRun(file, json.at("runs").at(index), training->runs()[index], index,
                 training->request().settings.steps);
    }
  });
  return training;
}

}  // namespace taper
