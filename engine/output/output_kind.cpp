#include "engine/output/output_kind.h"

#include <algorithm>

#include "datasets/conventions/model_folder.h"
#include "datasets/io/folder.h"
#include "datasets/open/open_file.h"
#include "datasets/readers/readers.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::array<std::pair<OutputKind, std::string_view>, 3> kDumpWriters{
    {{OutputKind::TrainingDump, "train"},
     {OutputKind::LayerDump, "eval"},
     {OutputKind::Rerun, "rerun"}}};

std::vector<Tensor> tensorsIn(const Path& file) {
  return openFile(file, file.parent_path(), {}, {}).tensors;
}

std::optional<TensorNote> firstNoteAmong(const std::vector<Tensor>& tensors) {
  const auto noted =
      std::ranges::find_if(tensors, [](const Tensor& tensor) { return !tensor.note.empty(); });
  return noted != tensors.end() ? noteOf(*noted) : std::nullopt;
}

/// A saved model counts as fine-tuned if none of its tensors is quantized to fewer than 32 bits.
std::optional<OutputKind> kindOfSavedModel(const Path& folder) {
  std::error_code ignored;
  if (std::filesystem::exists(folder / kExportRecipeName, ignored)) {
    return OutputKind::QuantizedModel;
  }
  if (!std::filesystem::exists(folder / kModelRecipeName, ignored) ||
      !std::filesystem::exists(folder / kModelWeightsName, ignored)) {
    return std::nullopt;
  }
  const std::vector<Tensor> weights = tensorsIn(folder / kModelWeightsName);
  if (!firstNoteAmong(weights)) {
    return std::nullopt;
  }
  const auto isNarrow = [](const Tensor& tensor) {
    return tensor.quantized ? tensor.quantized->codeBits < 32 : tensor.type.size < sizeof(float);
  };
  return std::ranges::any_of(weights, isNarrow) ? OutputKind::QuantizedModel
                                                : OutputKind::FineTunedModel;
}

std::optional<OutputKind> kindOfTensorFile(const Path& file) {
  if (studyVersionOf(file)) {
    return OutputKind::Study;
  }
  const std::vector<Tensor> tensors = tensorsIn(file);
  if (std::ranges::count(tensors, "taper.training", &Tensor::name) > 0) {
    return OutputKind::Checkpoint;
  }
  const std::optional<TensorNote> note = firstNoteAmong(tensors);
  if (!note) {
    return std::nullopt;
  }
  for (const auto& [kind, writer] : kDumpWriters) {
    if (note->provenance.writer == writer) {
      return kind;
    }
  }
  return note->trace.order ? OutputKind::OtherDump : OutputKind::Cast;
}

/// Images and pages name Taper near their start, and a CSV file has one of Taper's headers.
bool isOwnPresentation(const File& file) {
  using namespace std::string_view_literals;
  constexpr std::array kHeaders{"Series,"sv, "Index on axis "sv, "Row,Index on axis "sv,
                                "layer,tensor,format,"sv, "Name,Map column,"sv};
  constexpr std::array kMarks{"Software\0Taper"sv, "<desc>Drawn by Taper"sv,
                              "/Creator (\xFE\xFF\0T\0a\0p\0e\0r"sv,
                              R"(<meta name="generator" content="Taper">)"sv};
  const std::string head = file.readText(0, 1024);
  return std::ranges::any_of(kHeaders, [&](auto header) { return head.starts_with(header); }) ||
         std::ranges::any_of(kMarks, [&](auto mark) { return head.find(mark) != head.npos; });
}

std::optional<OutputKind> kindOfOutputFile(const Path& path) {
  if (std::ranges::count(kSavedModelNames, path.filename()) > 0) {
    if (const std::optional<OutputKind> model = kindOfSavedModel(path.parent_path())) {
      return model;
    }
  }
  const File file = File::open(path);
  if (const std::string_view reader = readerNameOf(file);
      reader == "safetensors" || reader == "zip" || reader == "hdf5") {
    return kindOfTensorFile(path);
  }
  if (isJsonFile(file)) {
    return isSavedRecipe(path) ? std::optional(OutputKind::Recipe) : std::nullopt;
  }
  return isOwnPresentation(file) ? std::optional(OutputKind::Presentation) : std::nullopt;
}

}  // namespace

std::vector<Path> modelFilesIn(const Path& folder) {
  const std::vector<Path> files = filesUnder(folder, false, {});
  std::vector<Path> ofModel;
  std::ranges::copy_if(files, std::back_inserter(ofModel), [](const Path& file) {
    return std::ranges::count(kSavedModelNames, file.filename()) > 0 ||
           file.filename() == "pytorch_model.bin";
  });
  if (const std::optional<ShardIndex> index = findShardIndex(files)) {
    ofModel.push_back(index->path);
    for (const auto& [shard, names] : index->shards) {
      ofModel.push_back(shard);
    }
  }
  return ofModel;
}

std::string outputKindText(OutputKind kind) {
  constexpr std::array kTexts{"a chart, a table or a report",
                              "a recipe",
                              "a study",
                              "a training's checkpoint",
                              "quantized tensors",
                              "a quantized model",
                              "a fine-tuned model",
                              "a training's dump",
                              "a dump of a model's layers",
                              "a rerun's dump",
                              "a recorded dump"};
  return kTexts.at(static_cast<std::size_t>(kind));
}

std::string writerOf(OutputKind dump) {
  const auto* found =
      std::ranges::find(kDumpWriters, dump, [](const auto& entry) { return entry.first; });
  return found != kDumpWriters.end() ? std::string(found->second) : "";
}

std::optional<OutputKind> outputKindOf(const Path& path) {
  std::error_code missing;
  const Path real = std::filesystem::canonical(path, missing);
  try {
    return std::filesystem::is_directory(real, missing) ? kindOfSavedModel(real)
                                                        : kindOfOutputFile(real);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Provenance provenanceOf(const Path& dump) {
  try {
    return firstNoteAmong(tensorsIn(dump)).value_or(TensorNote()).provenance;
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace taper
