#include "engine/ffn/block_finder.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include <fmt/core.h>

#include "datasets/conventions/model_folder.h"
#include "datasets/io/natural_order.h"

namespace taper {
namespace {

/// How a family of models names its layers.
struct Naming {
  std::string_view gate;
  std::string_view up;
  std::string_view down;
  Activation byDefault;
};

constexpr std::array<Naming, 17> kNamings{{
    {"gate_proj", "up_proj", "down_proj", Activation::Silu},       // Llama, Qwen2, Mistral, Gemma
    {"", "gate_up_proj", "down_proj", Activation::Silu},           // Phi-3, GLM-4
    {"w1", "w3", "w2", Activation::Silu},                          // Meta's Llama, Mixtral
    {"w2", "w1", "c_proj", Activation::Silu},                      // The first Qwen
    {"", "dense_h_to_4h", "dense_4h_to_h", Activation::Gelu},      // ChatGLM, GPT-NeoX, Falcon
    {"", "c_fc", "c_proj", Activation::GeluTanh},                  // GPT-2
    {"", "intermediate.dense", "output.dense", Activation::Gelu},  // BERT, RoBERTa, ViT
    {"", "lin1", "lin2", Activation::Gelu},                        // DistilBERT
    {"", "fc1", "fc2", Activation::Gelu},                          // BART, OPT, Whisper, CLIP
    {"", "fc_in", "fc_out", Activation::GeluTanh},                 // GPT-J
    {"", "linear1", "linear2", Activation::Relu},                  // PyTorch's own transformer
    {"wi_0", "wi_1", "wo", Activation::GeluTanh},                  // T5 1.1
    {"", "wi", "wo", Activation::Relu},                            // T5
    {"ffn_gate", "ffn_up", "ffn_down", Activation::Silu},          // GGUF
    {"", "ffn_up", "ffn_down", Activation::Gelu},
    {"gate", "up", "down", Activation::Silu},  // Taper's trainer
    {"", "up", "down", Activation::Gelu},
}};

using TensorsByName = std::unordered_map<std::string_view, const Tensor*>;

TensorsByName indexed(const Dataset& dataset) {
  TensorsByName tensors(dataset.tensors.size());
  for (const Tensor& tensor : dataset.tensors) {
    tensors.emplace(tensor.name, &tensor);
  }
  // Unreadable tensors are listed too, so that their block is refused by that tensor's name. It
  // must not be taken for a block without that part, nor leave its index to the next block.
  for (const Skipped& skipped : dataset.skipped) {
    tensors.emplace(skipped.name, nullptr);
  }
  return tensors;
}

LayerNames layerIn(const TensorsByName& tensors, const std::string& weight) {
  for (const std::string_view word : {"weight", "kernel"}) {
    if (const std::size_t at = weight.rfind(word); at != std::string::npos) {
      const std::string bias = std::string(weight).replace(at, word.size(), "bias");
      return {weight, tensors.contains(bias) ? bias : ""};
    }
  }
  return {weight};
}

struct Configured {
  std::optional<Activation> activation;
  std::string whyNone;
};

Configured activationBeside(const Path& folder) {
  for (const char* key : {"hidden_activation", "hidden_act", "activation_function", "activation",
                          "dense_act_fn", "feed_forward_proj"}) {
    const std::string name = configText(folder, key);
    if (const std::optional<Activation> known = configuredActivation(name)) {
      return {known};
    }
    if (!name.empty()) {
      return {.whyNone = "config.json names '" + name + "', which Taper does not have"};
    }
  }
  return {.whyNone = "no config.json names one"};
}

bool holdsGateToo(const Tensor& up, const Tensor& down) {
  return up.count() == 2 * down.count();
}

/// Returns the block whose up matrix is `upName`, if its other layers exist.
std::optional<BlockChoice> blockAround(std::string_view upName, const Tensor* up,
                                       const Naming& naming, const TensorsByName& tensors) {
  constexpr std::string_view kEnding = ".weight";
  const std::string_view layer = upName.substr(0, upName.size() - kEnding.size());
  if (!upName.ends_with(kEnding) || !layer.ends_with(naming.up) ||
      (up != nullptr && up->shape.size() != 2)) {
    return std::nullopt;
  }
  const std::string prefix(layer.substr(0, layer.size() - naming.up.size()));
  const auto nameOf = [&](std::string_view other) {
    return fmt::format("{}{}{}", prefix, other, kEnding);
  };
  const auto down = tensors.find(nameOf(naming.down));
  const bool wholeWord = prefix.empty() || prefix.ends_with('.') || prefix.ends_with('/');
  if (!wholeWord || down == tensors.end() ||
      (!naming.gate.empty() && !tensors.contains(nameOf(naming.gate)))) {
    return std::nullopt;
  }
  const bool merged = up != nullptr && down->second != nullptr && holdsGateToo(*up, *down->second);
  return BlockChoice{
      .name = prefix.empty() ? "ffn" : prefix.substr(0, prefix.size() - 1),
      .kind = {merged ? Activation::Silu : naming.byDefault, false},
      .gate = naming.gate.empty() ? LayerNames() : layerIn(tensors, nameOf(naming.gate)),
      .up = layerIn(tensors, std::string(upName)),
      .down = layerIn(tensors, std::string(down->first))};
}

}  // namespace

std::vector<BlockChoice> findBlocks(const Dataset& dataset) {
  const TensorsByName tensors = indexed(dataset);
  std::map<Path, Configured> configured;
  std::vector<BlockChoice> blocks;
  for (const auto& [name, tensor] : tensors) {
    for (const Naming& naming : kNamings) {
      if (std::optional<BlockChoice> block = blockAround(name, tensor, naming, tensors)) {
        const Path folder = tensor != nullptr ? tensor->file.parent_path() : Path();
        if (!configured.contains(folder)) {
          configured[folder] = activationBeside(folder);
        }
        block->kind.activation = configured[folder].activation.value_or(block->kind.activation);
        block->whyGuessed = configured[folder].whyNone;
        blocks.push_back(std::move(*block));
        break;
      }
    }
  }
  std::ranges::sort(blocks, naturalLess, &BlockChoice::name);
  return blocks;
}

BlockChoice blockNamed(const Dataset& dataset, const std::string& name) {
  const std::vector<BlockChoice> blocks = findBlocks(dataset);
  if (blocks.empty()) {
    refuse(dataset.title,
           "no feed-forward block is known by these names; `taper ffn` can pick its tensors with "
           "--up and --down");
  }
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    if (name == blocks[index].name || name == std::to_string(index)) {
      return blocks[index];
    }
  }
  refuse(dataset.title,
         fmt::format("has no block '{}'; its blocks run from '{}' (0) to '{}' ({}), and `taper ffn "
                     "--list` shows them",
                     name, blocks.front().name, blocks.back().name, blocks.size() - 1));
}

BlockChoice pickedBlock(const Dataset& dataset, const LayerNames& gate, const LayerNames& up,
                        const LayerNames& down) {
  const TensorsByName tensors = indexed(dataset);
  const auto completed = [&](const LayerNames& names) {
    return names.bias.empty() ? layerIn(tensors, names.weight) : names;
  };
  const bool gated = !gate.weight.empty() || holdsGateToo(tensorNamed(dataset, up.weight),
                                                          tensorNamed(dataset, down.weight));
  return {.kind = {gated ? Activation::Silu : Activation::Gelu, false},
          .whyGuessed = "none was chosen",
          .gate = completed(gate),
          .up = completed(up),
          .down = completed(down)};
}

std::vector<std::string> inputsOfWidth(const Dataset& dataset, std::size_t width) {
  std::vector<std::string> names;
  for (const Tensor& tensor : dataset.tensors) {
    if (tensor.count() > 0 && !tensor.shape.empty() && tensor.shape.back() == width &&
        !tensor.type.isInteger() &&
        (tensor.role == Role::Activation || !namesParameter(tensor.name))) {
      names.push_back(tensor.name);
    }
  }
  return names;
}

}  // namespace taper
