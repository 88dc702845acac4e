#include "engine/memory/model_catalog.h"

#include <algorithm>

#include <fmt/format.h>

#include "datasets/conventions/model_folder.h"
#include "engine/models/families/families.h"
#include "engine/network/trainer_choices.h"
#include "engine/present/text.h"

namespace taper {
namespace {

constexpr std::size_t kDefaultContext = 4096;

struct LlamaSize {
  const char* name;
  const char* title;
  std::size_t layers;
  std::size_t width;
  std::size_t hidden;
  std::size_t heads;
  std::size_t kvHeads;
};

constexpr std::array<LlamaSize, 3> kLlamas{{{"llama-7b", "Llama 2 7B", 32, 4096, 11008, 32, 32},
                                            {"llama-13b", "Llama 2 13B", 40, 5120, 13824, 40, 40},
                                            {"llama-70b", "Llama 2 70B", 80, 8192, 28672, 64, 8}}};

TransformerShape shapeOf(const LlamaSize& size) {
  const FeedForwardShape ffn{size.width, size.hidden, size.width, {Activation::Silu, true}};
  TransformerShape shape =
      TransformerShape::plain(32000, kDefaultContext, size.layers, size.heads, ffn);
  shape.kvHeads = size.kvHeads;
  shape.positions = 0;
  return shape;
}

NamedModel configuredModel(Path path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    path /= "config.json";
  }
  const ConfigFile config(path, readModelConfig);
  const Path full = std::filesystem::absolute(path).lexically_normal();
  const std::string title =
      full.filename() == "config.json" ? full.parent_path().filename() : full.stem();
  const ModelShape any = familyOf(config).read(config.forSizes()).shape;
  if (const auto* resNet = std::get_if<ResNetShape>(&any)) {
    return {title, *resNet};
  }
  if (!std::holds_alternative<TransformerShape>(any)) {
    config.refuseKey("model_type", "is neither a transformer nor a ResNet");
  }
  TransformerShape shape = std::get<TransformerShape>(any);
  shape.context = std::min(shape.context, kDefaultContext);
  return {title, shape, true};
}

}  // namespace

TransformerShape withTrainersNames(TransformerShape shape) {
  shape.names = {};
  for (FeedForwardShape* block : {&shape.ffn, &shape.experts.expert}) {
    block->names = {};
    block->sharesInput = true;
  }
  return shape;
}

std::vector<std::string> modelNames() {
  std::vector<std::string> names(kLlamas.size());
  std::ranges::transform(kLlamas, names.begin(), &LlamaSize::name);
  names.insert(names.end(), {"resnet50", "trainer"});
  return names;
}

NamedModel namedModel(const std::string& nameOrPath) {
  const std::string key = lookupKey(nameOrPath);
  for (const LlamaSize& size : kLlamas) {
    if (key == lookupKey(size.name) || key == lookupKey(size.title)) {
      return {size.title, shapeOf(size), true};
    }
  }
  if (key == "resnet50") {
    return {"ResNet-50", ResNetShape()};
  }
  if (nameOrPath == "trainer") {
    return {"The trainer's default transformer over 65 characters", NetworkSize().transformer(65)};
  }
  std::error_code ignored;
  if (!std::filesystem::exists(nameOrPath, ignored)) {
    refuse(nameOrPath, fmt::format("is neither a config.json nor one of the models {}",
                                   fmt::join(modelNames(), ", ")));
  }
  return configuredModel(nameOrPath);
}

}  // namespace taper
