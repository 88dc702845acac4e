#include "engine/memory/model_catalog.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "engine/training/train_settings.h"

namespace taper {
namespace {

constexpr std::size_t kUsualContext = 4096;

struct LlamaSize {
  const char* name;
  const char* title;
  std::size_t layers;
  std::size_t width;
  std::size_t hidden;
  std::size_t heads;
  std::size_t keyHeads;
};

constexpr std::array<LlamaSize, 3> kLlamas{{{"llama-7b", "Llama 2 7B", 32, 4096, 11008, 32, 32},
                                            {"llama-13b", "Llama 2 13B", 40, 5120, 13824, 40, 40},
                                            {"llama-70b", "Llama 2 70B", 80, 8192, 28672, 64, 8}}};

LanguageModelShape llamaShape(const LlamaSize& size, std::size_t vocabulary, std::size_t context) {
  const FeedForwardShape ffn{size.width, size.hidden, size.width, {Activation::Silu, true}};
  return {.transformer = {vocabulary, context, size.layers, size.heads, ffn},
          .keyHeads = size.keyHeads,
          .headSize = size.width / size.heads,
          .flash = true};
}

class ModelConfig {
public:
  explicit ModelConfig(const Path& path) : path_(path), json_(readJsonFile(path)) {}

  std::string type() const {
    const auto found = json_.find("model_type");
    if (found == json_.end() || !found->is_string()) {
      refuse(path_, "is no model's config: it has no model_type");
    }
    return found->get<std::string>();
  }

  std::size_t count(const char* key, std::size_t most, std::size_t usual = 0) const {
    const auto found = json_.find(key);
    if (found == json_.end() || found->is_null()) {
      return usual > 0 ? usual : (refuse(path_, fmt::format("lacks {}", key)), 0);
    }
    if (!found->is_number_unsigned() || *found == 0 || *found > most) {
      refuse(path_, fmt::format("{} must be a whole number from 1 to {}", key, most));
    }
    return found->get<std::size_t>();
  }

  bool flag(const char* key, bool usual = false) const {
    const auto found = json_.find(key);
    return found != json_.end() && found->is_boolean() ? found->get<bool>() : usual;
  }

private:
  Path path_;
  nlohmann::json json_;
};

// Far above any real model, and low enough that no count of bytes overflows.
constexpr std::size_t kMostLayers = 1024;
constexpr std::size_t kMostExtent = std::size_t{1} << 20;
constexpr std::size_t kMostPositions = std::size_t{1} << 30;

LanguageModelShape gpt2Shape(const ModelConfig& config) {
  const std::size_t width = config.count("n_embd", kMostExtent);
  const std::size_t positions = config.count("n_positions", kMostPositions);
  const FeedForwardShape ffn{width,
                             config.count("n_inner", kMostExtent, 4 * width),
                             width,
                             {Activation::GeluTanh, false},
                             true};
  LanguageModelShape shape = LanguageModelShape::of(
      {config.count("vocab_size", kMostExtent), std::min(positions, kUsualContext),
       config.count("n_layer", kMostLayers), config.count("n_head", std::min(width, kMostLayers)),
       ffn});
  shape.positions = positions;
  shape.tiedHead = config.flag("tie_word_embeddings", true);
  shape.biasedNorms = shape.biasedQkv = shape.biasedOutput = shape.flash = true;
  return shape;
}

LanguageModelShape llamaFamilyShape(const ModelConfig& config) {
  const std::size_t width = config.count("hidden_size", kMostExtent);
  const std::size_t heads = config.count("num_attention_heads", std::min(width, kMostLayers));
  const LlamaSize size{"",
                       "",
                       config.count("num_hidden_layers", kMostLayers),
                       width,
                       config.count("intermediate_size", kMostExtent),
                       heads,
                       config.count("num_key_value_heads", heads, heads)};
  const std::size_t longest =
      config.count("max_position_embeddings", kMostPositions, kUsualContext);
  LanguageModelShape shape =
      llamaShape(size, config.count("vocab_size", kMostExtent), std::min(longest, kUsualContext));
  shape.headSize = config.count("head_dim", kMostLayers, shape.headSize);
  shape.tiedHead = config.flag("tie_word_embeddings");
  shape.biasedOutput = config.flag("attention_bias");
  shape.biasedQkv = shape.biasedOutput || config.type() == "qwen2";
  shape.transformer.ffn.biased = config.flag("mlp_bias");
  return shape;
}

NamedModel configuredModel(Path path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    path /= "config.json";
  }
  const ModelConfig config(path);
  const Path full = std::filesystem::absolute(path).lexically_normal();
  const std::string title =
      full.filename() == "config.json" ? full.parent_path().filename() : full.stem();
  constexpr std::array kLlamaFamily{"llama", "mistral", "qwen2", "qwen3"};
  if (config.type() == "gpt2") {
    return {title, gpt2Shape(config)};
  }
  if (std::ranges::count(kLlamaFamily, config.type()) == 0) {
    refuse(path, fmt::format("the layers of model_type '{}' are not known; those of gpt2, {} are",
                             config.type(), fmt::join(kLlamaFamily, ", ")));
  }
  return {title, llamaFamilyShape(config)};
}

}  // namespace

std::vector<std::string> modelNames() {
  std::vector<std::string> names(kLlamas.size());
  std::ranges::transform(kLlamas, names.begin(), &LlamaSize::name);
  names.insert(names.end(), {"resnet50", "trainer"});
  return names;
}

NamedModel namedModel(const std::string& nameOrPath) {
  // However it is spelt: "Llama7B", "resnet-50".
  const auto key = [](std::string name) {
    std::erase_if(name, [](char c) { return c == '-' || c == '_' || c == ' '; });
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    return name;
  };
  for (const LlamaSize& size : kLlamas) {
    if (key(nameOrPath) == key(size.name) || key(nameOrPath) == key(size.title)) {
      return {size.title, llamaShape(size, 32000, kUsualContext)};
    }
  }
  if (key(nameOrPath) == "resnet50") {
    return {"ResNet-50"};
  }
  if (nameOrPath == "trainer") {
    return {"The trainer's default transformer over 65 characters",
            LanguageModelShape::of(TrainSettings().transformer(65))};
  }
  std::error_code ignored;
  if (!std::filesystem::exists(nameOrPath, ignored)) {
    refuse(nameOrPath, fmt::format("is neither a config.json nor one of the models {}",
                                   fmt::join(modelNames(), ", ")));
  }
  return configuredModel(nameOrPath);
}

}  // namespace taper
