#include "tests/fuzz/targets.h"

#include <fstream>

#include <nlohmann/json.hpp>

#include "datasets/conventions/config_file.h"
#include "datasets/images/image.h"
#include "datasets/open/open_dataset.h"
#include "datasets/tensor/tensor_data.h"
#include "datasets/text/text_records.h"
#include "datasets/text/tokenizer.h"
#include "datasets/training/labelled_images.h"
#include "datasets/training/text_corpus.h"
#include "datasets/training/time_series.h"
#include "engine/recipe/recipe_file.h"
#include "engine/study/study_json.h"
#include "engine/watch/amax_log.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

namespace fs = std::filesystem;

struct FuzzFolder {
  FuzzFolder() {
    std::string name = fs::temp_directory_path() / "taper-fuzz-XXXXXX";
    path = ::mkdtemp(name.data());
  }
  ~FuzzFolder() { fs::remove_all(path); }

  Path path;
};

Path written(const Path& name, std::string_view content) {
  static const FuzzFolder kFolder;
  Path path = kFolder.path / name;
  fs::create_directories(path.parent_path());
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

template <class Work>
void unlessRefused(const Work& work) {
  try {
    work();
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
}

void readAll(const Sources& sources) {
  // A small file may rightly stand for far more values than there is time for.
  constexpr std::size_t kMostValues = 1U << 16;
  std::size_t room = kMostValues;
  for (const Tensor& tensor : openDataset(sources, {}).tensors) {
    if (tensor.count() < room) {
      room -= tensor.count() + 1;
      unlessRefused([&] { tensor.sketch ? void(tensor.sketch({})) : void(floatsOf(tensor, {})); });
    }
  }
}

void readFile(std::string_view input) {
  readAll({{written("input", input)},
           {input.size() % 2 == 0 ? nullptr : ElementType::named("hif8").format}});
}

void readTables(std::string_view input) {
  const Path path = written("input.csv", input);
  unlessRefused([&] { readAll({{path}}); });
  unlessRefused([&] { readImageCsv(path, LabelColumn::Guess, {}); });
  unlessRefused([&] { readTimeSeries(path, {}, {}); });
  readTextCorpus(path);
}

void readRecords(std::string_view input) {
  for (const char* name : {"records.jsonl", "records.csv", "records.txt"}) {
    unlessRefused(
        [&] { forEachTextRecord(written(name, input), {}, {}, [](const TextRecord&) {}); });
  }
}

void readPicture(std::string_view input) {
  const Image image = readImage(written("input.png", input));
  // A small file may rightly stand for far more pixels than there is time for.
  if (image.bytes.size() < (1U << 16)) {
    resized(image, 5, 7, Resampling::Bicubic).centred(6, 6);
  }
}

/// The first line is a layout for the whole.
void readRawBytes(std::string_view input) {
  readAll(
      {{written("input", input)}, {.raw = RawLayout::parse(input.substr(0, input.find('\n')))}});
}

/// As each of the files that say something of a folder's tensors.
void readBesideTensors(std::string_view input) {
  const std::string header = R"({"w":{"dtype":"F8_E4M3","shape":[5,6],"data_offsets":[0,30]},)"
                             R"("w_scale":{"dtype":"F16","shape":[2,3],"data_offsets":[30,42]}})";
  const std::string weights =
      static_cast<char>(header.size()) + std::string(7, '\0') + header + std::string(42, '8');
  written("model/w.safetensors", weights);
  written("model/config.json", input);
  unlessRefused([&] { readAll({{written("model/model.safetensors.index.json", input)}}); });
  readAll({{written("model/w.safetensors", weights)}});
  for (const char* part : {"input.0", "output.0", "parameters.weight"}) {
    written(std::string("step0/rank0/dump_tensor_data/Module.fc.Linear.forward.0.") + part + ".txt",
            "1 2");
  }
  readAll({{written("step0/rank0/dump.json", input).parent_path()}});
  AmaxLog(written("amax.jsonl", input)).catchUp({});
}

/// The input is the files of one folder, with this between them.
constexpr std::string_view kNextFile = "<next file>";

void readFiles(std::string_view input, std::initializer_list<const char*> names) {
  Path folder;
  for (const char* name : names) {
    const std::string_view content = input.substr(0, input.find(kNextFile));
    input.remove_prefix(std::min(input.size(), content.size() + kNextFile.size()));
    const Path path = written(name, content);
    folder = path.parent_path();
    if (content.empty()) {
      fs::remove(path);
    }
  }
  readAll({{folder}});
}

void readLayouts(std::string_view input) {
  readFiles(input, {"layouts/config.json", "layouts/quant_model_description.json",
                    "layouts/model.safetensors"});
}

void readOnnxModel(std::string_view input) {
  readFiles(input, {"onnx/model.onnx", "onnx/model.onnx.data"});
}

void readCheckpoint(std::string_view input) {
  readFiles(input, {"checkpoint/.metadata", "checkpoint/__0_0.distcp"});
}

void readObjects(std::string_view input) {
  readFiles(input, {"objects/rank_0.pt", "objects/rank_1.pt"});
}

void readSettings(std::string_view input) {
  const Path path = written("input.json", input);
  unlessRefused([&] { loadRecipe(path).quantizationFor(tensorOfFloats("fc.weight", {1}, {1})); });
  unlessRefused([&] { studyFromJson(input, path); });
}

void readTokenizer(std::string_view input) {
  const Path path = written("tokenizer.json", input);
  Tokenizer(ConfigFile(path)).encode("Héllo, wörld's 123 東京\n  end<|endoftext|>");
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzzTargets() {
  static const std::map<std::string, FuzzTarget> kTargets{
      {"safetensors", readFile},      {"npy", readFile},           {"zip", readFile},
      {"pickle", readFile},           {"gguf", readFile},          {"hdf5", readFile},
      {"text", readTables},           {"raw", readRawBytes},       {"folder", readBesideTensors},
      {"json", readSettings},         {"layouts", readLayouts},    {"onnx", readOnnxModel},
      {"checkpoint", readCheckpoint}, {"objects", readObjects},    {"records", readRecords},
      {"images", readPicture},        {"tokenizer", readTokenizer}};
  return kTargets;
}

void feed(FuzzTarget target, std::string_view input) {
  unlessRefused([&] { target(input); });
}

}  // namespace taper
