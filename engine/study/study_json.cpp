#include "engine/study/study_json.h"

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

namespace fs = std::filesystem;

/// Raise this when a correction changes any figure: saved results are then worked out again.
constexpr int kNumerics = 1;

Path folderOf(const Path& study) {
  return fs::absolute(study).lexically_normal().parent_path();
}

/// JSON has no infinity, and writes it as null.
double numberOr(const nlohmann::json& number, double infinity) {
  return number.is_null() ? infinity : number.get<double>();
}

/// Returns an object's text with more members at its end, which are given as text.
std::string withMembers(const Json& object, std::string_view members) {
  std::string text = jsonText(object);
  text.back() = ',';
  text += members;
  text += '}';
  return text;
}

Json figuresToJson(const Analysis& analysis) {
  const ErrorSums& errors = analysis.errors;
  return {{"numerics", kNumerics},
          {"amax", analysis.amax},
          {"scale", analysis.scale ? Json(*analysis.scale) : Json()},
          {"nonfinite", errors.nonfinite},
          {"underflow", errors.underflow},
          {"overflow", errors.overflow},
          {"signal", errors.signal},
          {"noise", errors.noise},
          {"max_abs_error", errors.maxError},
          {"device", analysis.device}};
}

/// A study that names no device was made on the CPU.
std::string deviceIn(const nlohmann::json& entry) {
  return entry.value("device", "CPU");
}

Analysis resultFromJson(const nlohmann::json& result, const Tensor& tensor,
                        const Quantization& quantization) {
  const nlohmann::json& scale = result.at("scale");
  return {.quantization = quantization,
          .errors = {.count = tensor.count(),
                     .nonfinite = wholeNumber(result.at("nonfinite")),
                     .underflow = wholeNumber(result.at("underflow")),
                     .overflow = wholeNumber(result.at("overflow")),
                     .signal = numberOr(result.at("signal"), kInfinity),
                     .noise = numberOr(result.at("noise"), kInfinity),
                     .maxError = numberOr(result.at("max_abs_error"), kInfinity)},
          .amax = result.at("amax"),
          .scale = scale.is_null() ? std::nullopt : std::optional(scale.get<float>()),
          .bytes = quantizedBytes(tensor.shape, quantization),
          .device = deviceIn(result),
          .exact = true};
}

Json tensorToJson(const Tensor& tensor, const Scan* scan) {
  Json entry = {{"name", tensor.name},
                {"shape", tensor.shape},
                {"dtype", tensor.type.name()},
                {"role", roleName(tensor.role)},
                {"axis", tensor.axes.text()}};
  if (const std::optional<Quantized>& quantized = tensor.quantized) {
    const bool isFormat = quantized->format != nullptr;
    entry[isFormat ? "quantized" : "blocks"] = {{isFormat ? "format" : "type", quantized->type},
                                                {"bytes", quantized->bytes},
                                                {"scheme", quantized->scheme}};
  }
  if (tensor.channelAxis) {
    entry["channel_axis"] = *tensor.channelAxis;
  }
  if (scan != nullptr) {
    entry["sketch"] = {{"min", scan->sketch().range.min},
                       {"max", scan->sketch().range.max},
                       {"nonfinite", scan->sketch().nonfinite},
                       {"narrowed", scan->narrowed()},
                       {"device", scan->device()}};
  }
  return entry;
}

std::vector<Analysis> exactResults(const TensorHandle& handle, const std::vector<Recipe>& recipes) {
  const Tensor& tensor = handle.tensor();
  std::vector<Analysis> results = handle.kept();
  for (const Recipe& recipe : recipes) {
    const std::optional<Analysis> known = handle.recall(recipe.quantizationFor(tensor));
    if (known && known->exact &&
        std::ranges::count(results, known->quantization, &Analysis::quantization) == 0) {
      results.push_back(*known);
    }
  }
  return results;
}

Tensor tensorFromJson(const nlohmann::json& entry, const Path& path) {
  Tensor tensor{.name = entry.at("name"),
                .shape = wholeNumbers(entry.at("shape")),
                .type = ElementType::named(entry.at("dtype").get<std::string>()),
                .file = path,
                .role = roleNamed(entry.at("role").get<std::string>()).value_or(Role::Weight),
                .axes = Axes::parse(entry.at("axis").get<std::string>()).value_or(Axes{})};
  checkedByteCount(tensor.shape, tensor.type.size, path, tensor.name);
  tensor.axes = tensor.axes.within(tensor.shape.size());
  if (entry.contains("quantized")) {
    const nlohmann::json& own = entry["quantized"];
    tensor.quantized = Quantized::inFormat(formatNamed(own.at("format").get<std::string>()),
                                           wholeNumber(own.at("bytes")));
    tensor.quantized->scheme = own.value("scheme", "");
  } else if (entry.contains("blocks")) {
    const nlohmann::json& own = entry["blocks"];
    tensor.quantized = {own.value("scheme", "GGUF"), own.at("type"), nullptr, 0,
                        wholeNumber(own.at("bytes"))};
  }
  if (entry.contains("channel_axis") && !tensor.shape.empty()) {
    tensor.channelAxis = wholeNumber(entry["channel_axis"], tensor.shape.size() - 1);
  }
  return tensor;
}

void readKnowledge(const nlohmann::json& entry, const std::vector<Recipe>& recipes,
                   SavedStudy& saved) {
  const Tensor& tensor = saved.dataset.tensors[saved.scans.size()];
  std::optional<SavedScan>& scan = saved.scans.emplace_back();
  if (entry.contains("sketch")) {
    const nlohmann::json& sketch = entry["sketch"];
    const ValueRange range{numberOr(sketch.at("min"), kInfinity),
                           numberOr(sketch.at("max"), -kInfinity)};
    scan = {{.range = range, .nonfinite = wholeNumber(sketch.at("nonfinite"))},
            sketch.at("narrowed"),
            deviceIn(sketch)};
  }
  std::vector<Analysis>& results = saved.results.emplace_back();
  for (const nlohmann::json& result : entry.at("results")) {
    const Settings settings = settingsFromJson(result.at("settings"), "a result");
    Quantization quantization = Recipe{.all = settings}.quantizationFor(tensor);
    for (const Recipe& recipe : recipes) {
      const Quantization own = recipe.quantizationFor(tensor);
      quantization = settingsOf(own) == settings ? own : quantization;
    }
    if (result.at("numerics") == kNumerics && settingsOf(quantization) == settings) {
      results.push_back(resultFromJson(result, tensor, quantization));
    }
  }
}

}  // namespace

Json sourceToJson(const Path& source, const Path& study) {
  if (isBuiltIn(source)) {
    return {{"path", source}, {"relative", source}};
  }
  const Path full = fs::absolute(source).lexically_normal();
  return {{"path", full}, {"relative", full.lexically_relative(folderOf(study))}};
}

Path sourceFromJson(const nlohmann::json& source, const Path& study) {
  const Path beside =
      (folderOf(study) / source.at("relative").get<std::string>()).lexically_normal();
  std::error_code ignored;
  return fs::exists(beside, ignored) ? beside : Path(source.at("path").get<std::string>());
}

Json readingToJson(const ReadOptions& reading) {
  Json json{{"read_as", reading.codes != nullptr ? Json(reading.codes->name) : Json()},
            {"stored", reading.asStored}};
  if (reading.raw) {
    json["raw"] = reading.raw->text();
  }
  return json;
}

ReadOptions readingFromJson(const nlohmann::json& json) {
  ReadOptions reading{.asStored = json.value("stored", false)};
  if (const nlohmann::json codes = json.value("read_as", nlohmann::json()); !codes.is_null()) {
    reading.codes = &formatNamed(codes.get<std::string>());
  }
  if (json.contains("raw")) {
    reading.raw = RawLayout::parse(json["raw"].get<std::string>());
  }
  return reading;
}

StudyJsonWriter::StudyJsonWriter(const Document& document, const Path& path)
    : recipes_(document.study.recipesFor(document.workspace->dataset())) {
  const Dataset& dataset = document.workspace->dataset();
  Json study = {{"title", dataset.title},
                {"recipe", recipeToJson(document.study.recipe)},
                {"selected", document.selectedTensor}};
  study.update(readingToJson(document.sources.reading));
  if (document.shard.count > 1) {
    study["shard"] = {document.shard.index, document.shard.count, document.shard.fingerprint};
  }
  for (const char* list : {"sources", "files", "rivals"}) {
    study[list] = Json::array();
  }
  for (const Path& source : document.sources.paths) {
    study["sources"].push_back(sourceToJson(source, path));
  }
  for (const SourceFile& file : dataset.files) {
    study["files"].push_back({{"name", file.path.filename()},
                              {"size", file.stamp.size},
                              {"modified_ns", file.stamp.modifiedNs}});
  }
  for (const Settings& rival : document.study.rivals) {
    study["rivals"].push_back(settingsToJson(rival));
  }
  text_ = jsonText(study);
  text_.pop_back();
  text_ += R"(,"tensors":[)";
  // Room that stays unused takes no memory, whereas growing would hold the text twice.
  constexpr std::size_t kRoomPerTensor = 2048;
  text_.reserve(text_.size() + kRoomPerTensor * dataset.tensors.size());
}

void StudyJsonWriter::add(const TensorHandle& handle, const Scan* scan) {
  std::string results;
  for (const Analysis& result : exactResults(handle, recipes_)) {
    results += results.empty() ? "" : ",";
    results +=
        withMembers(figuresToJson(result), R"("settings":)" + settingsText(result.quantization));
  }
  text_ += text_.ends_with('[') ? "" : ",";
  text_ += withMembers(tensorToJson(handle.tensor(), scan), R"("results":[)" + results + "]");
}

std::string StudyJsonWriter::finish() && {
  return std::move(text_) + "]}";
}

const std::string& StudyJsonWriter::settingsText(const Quantization& quantization) {
  for (const auto& [known, text] : settings_) {
    if (known == quantization) {
      return text;
    }
  }
  constexpr std::size_t kMostKept = 64;
  if (settings_.size() == kMostKept) {
    settings_.clear();
  }
  settings_.emplace_back(quantization, jsonText(settingsToJson(settingsOf(quantization))));
  return settings_.back().second;
}

SavedStudy studyFromJson(std::string_view text, const Path& path) {
  try {
    // This avoids one initializer: if that throws, g++ 12 destroys deeply nested aggregates twice.
    SavedStudy saved;
    const auto json = parseJson(text, path, "tensors", [&](const auto& entry) {
      saved.dataset.tensors.push_back(tensorFromJson(entry, path));
    });
    Document& document = saved.document;
    document.study = {recipeFromJson(json.at("recipe"), path)};
    document.selectedTensor = json.at("selected");
    saved.dataset.title = json.at("title");
    document.sources.reading = readingFromJson(json);
    if (json.contains("shard")) {
      document.shard = {wholeNumber(json["shard"].at(0)), wholeNumber(json["shard"].at(1)),
                        wholeNumber(json["shard"].at(2))};
    }
    for (const auto& source : json.at("sources")) {
      document.sources.paths.push_back(sourceFromJson(source, path));
    }
    for (const auto& file : json.at("files")) {
      const auto& time = file.at("modified_ns");
      const FileStamp stamp{wholeNumber(file.at("size")),
                            time.is_number_integer() ? time.get<std::int64_t>() : 0};
      saved.dataset.files.push_back({file.at("name").get<std::string>(), stamp});
    }
    for (const auto& rival : json.at("rivals")) {
      document.study.rivals.push_back(settingsFromJson(rival, "a rival"));
    }
    if (document.sources.paths.empty() || saved.dataset.tensors.empty()) {
      refuse(path, "is a damaged study: it names no sources or no tensors");
    }
    const std::vector<Recipe> recipes = document.study.recipesFor(saved.dataset);
    parseJson(text, path, "tensors",
              [&](const auto& entry) { readKnowledge(entry, recipes, saved); });
    return saved;
  } catch (const nlohmann::json::exception& error) {
    refuse(path, "is a damaged study: " + jsonCause(error));
  }
}

}  // namespace taper
