#include "datasets/conventions/summed_axes.h"

#include <algorithm>
#include <unordered_map>

#include "datasets/conventions/model_folder.h"
#include "datasets/tensor/name_words.h"

namespace taper {
namespace {

bool isLikeGpt2(std::string_view modelType) {
  constexpr std::array kTypes{"gpt2", "openai-gpt", "imagegpt", "decision_transformer", "clvp"};
  return std::ranges::count(kTypes, modelType) > 0;
}

/// Whether a model stores its experts as [experts, in, out], and not as [experts, out, in].
bool hasTransposedExperts(std::string_view modelType) {
  constexpr std::array kTypes{"gpt_oss", "llama4", "llama4_text", "aria", "aria_text"};
  return std::ranges::count(kTypes, modelType) > 0;
}

/// Returns the last parts of a name, which belong to the layer itself: "query_dense/vars/0".
std::string_view layerPartOf(std::string_view name) {
  const int parts = Words(name).has({"vars"}) ? 3 : 2;
  std::size_t start = name.size();
  for (int part = 0; part < parts && start != std::string_view::npos && start > 0; ++part) {
    start = name.find_last_of("./", start - 1);
  }
  return name.substr(start + 1);
}

bool namesTransposedConvolution(std::string_view name) {
  const Words words(name);
  return words.hasPrefix("deconv") || words.hasPrefix("convtr") || words.has({"convt", "tconv"}) ||
         (words.hasPrefix("conv") && words.has({"transpose", "transposed"}));
}

/// Returns the summed axes of a Keras or Flax kernel. Outputs come last, in convolutions too.
Axes axesOfKernel(std::string_view name, int rank) {
  const std::string_view layer = layerPartOf(name);
  // Keras's transposed convolution is [..., out, in]. Flax's "ConvTranspose_0" has the usual order.
  if (namesTransposedConvolution(layer) && !Words(layer).has({"convtranspose"})) {
    return {rank - 1, rank - 1};
  }
  const Words words(layer);
  const bool makesHeads = words.has({"query", "key", "value", "q", "k", "v", "qkv"});
  return {0, rank == 3 && makesHeads && !words.hasPrefix("conv") ? 0 : rank - 2};
}

bool namesKernel(std::string_view name) {
  return Words(name).has({"kernel", "vars"});
}

using ShapesByName = std::unordered_map<std::string_view, const Shape*>;

const Shape* siblingShape(const std::string& name, std::string_view own, std::string_view other,
                          const ShapesByName& shapes) {
  const std::size_t at = name.rfind(own);
  const auto found = at != std::string::npos
                         ? shapes.find(std::string(name).replace(at, own.size(), other))
                         : shapes.end();
  return found != shapes.end() ? found->second : nullptr;
}

/// Finds the axes from the shapes: `gate_up_proj` has twice as many outputs as `down_proj` inputs.
std::optional<Axes> axesOfExperts(const Tensor& tensor, const ShapesByName& shapes) {
  const Shape* down = siblingShape(tensor.name, "gate_up_proj", "down_proj", shapes);
  const Shape* up = down != nullptr
                        ? &tensor.shape
                        : siblingShape(tensor.name, "down_proj", "gate_up_proj", shapes);
  down = down != nullptr ? down : &tensor.shape;
  for (const int axis : {1, 2}) {
    if (up != nullptr && up->size() == 3 && down->size() == 3 &&
        (*up)[3 - axis] == 2 * (*down)[axis] && (*up)[axis] == (*down)[3 - axis]) {
      return Axes{axis, axis};
    }
  }
  return std::nullopt;
}

/// Finds the axes from the bias's length. A transposed convolution has its outputs on axis 1.
std::optional<Axes> axesByBias(const Tensor& tensor, const ShapesByName& shapes) {
  const Shape& shape = tensor.shape;
  const Shape* bias = siblingShape(tensor.name, "weight", "bias", shapes);
  if (bias == nullptr && tensor.name.ends_with("weight_v")) {
    bias = siblingShape(tensor.name, "weight_v", "bias", shapes);
  }
  if (bias == nullptr || bias->size() != 1 || shape[0] == shape[1]) {
    return std::nullopt;
  }
  if ((*bias)[0] == shape[0]) {
    return Axes{1, static_cast<int>(shape.size()) - 1};
  }
  return (*bias)[0] == shape[1] ? std::optional(Axes{0, 0}) : std::nullopt;
}

/// Returns the output axis if the tensor is summed as a PyTorch or Keras transposed convolution is.
std::optional<std::size_t> channelAxisOf(const Tensor& tensor) {
  const int last = static_cast<int>(tensor.shape.size()) - 1;
  if (namesKernel(tensor.name)) {
    return tensor.axes == Axes{last, last} ? std::optional<std::size_t>(last - 1) : std::nullopt;
  }
  return tensor.axes == Axes{0, 0} ? std::optional<std::size_t>(1) : std::nullopt;
}

}  // namespace

std::string modelTypeIn(const Path& folder) {
  const std::vector<std::string> types = configTexts(folder, "model_type");
  const auto informative = std::ranges::find_if(types, [](const std::string& type) {
    return isLikeGpt2(type) || hasTransposedExperts(type);
  });
  return informative != types.end() ? *informative : types.empty() ? "" : types.front();
}

bool isTransposedProjection(std::string_view name, const Shape& shape, std::string_view modelType) {
  const auto is = [name](std::string_view layer) {
    return name.find(std::string(layer) + ".weight") != std::string_view::npos;
  };
  if (shape.size() != 2 || !(is("c_attn") || is("c_fc") || is("c_proj") || is("q_attn"))) {
    return false;
  }
  // Other models use these names but not the layout. Without a config, the wider side decides.
  if (!modelType.empty()) {
    return isLikeGpt2(modelType);
  }
  return is("c_proj") ? shape[0] >= shape[1] : shape[0] <= shape[1];
}

Axes guessAxes(std::string_view name, const Shape& shape, Role role, std::string_view modelType) {
  const int rank = static_cast<int>(shape.size());
  const Words words(name);
  if (rank < 2 || (role != Role::Weight && role != Role::WeightGradient)) {
    return Axes{}.within(shape.size());
  }
  const bool keras1 = rank == 2 && (name.ends_with("_W") || name.ends_with("_W:0"));
  if (namesKernel(name) || keras1) {
    return rank == 2 ? Axes{0, 0} : axesOfKernel(name, rank);
  }
  const bool isPaddles = modelType == kPaddleLayout && rank == 2 && !words.hasPrefix("emb");
  if (isPaddles || isTransposedProjection(name, shape, modelType) ||
      (rank >= 3 && namesTransposedConvolution(layerPartOf(name)))) {
    return {0, 0};
  }
  if (rank == 3 && words.has({"experts"})) {
    return hasTransposedExperts(modelType) ? Axes{1, 1} : Axes{2, 2};
  }
  if (words.hasPrefix("conv") || (rank >= 4 && words.has({"weight"}))) {
    return {1, rank - 1};
  }
  return Axes{}.within(shape.size());
}

void refineAxes(Dataset& dataset) {
  const auto isStack = [](const Tensor& tensor) {
    return tensor.shape.size() >= 3 &&
           (tensor.role == Role::Weight || tensor.role == Role::WeightGradient);
  };
  if (std::ranges::none_of(dataset.tensors, isStack)) {
    return;
  }
  ShapesByName shapes;
  for (const Tensor& tensor : dataset.tensors) {
    shapes[tensor.name] = &tensor.shape;
  }
  for (Tensor& tensor : dataset.tensors) {
    if (!isStack(tensor)) {
      continue;
    }
    const std::optional<Axes> byBias = axesByBias(tensor, shapes);
    if (tensor.note.empty() && tensor.operation.empty()) {
      tensor.axes = axesOfExperts(tensor, shapes).value_or(byBias.value_or(tensor.axes));
    }
    // The note of a recorded tensor names the class of its layer.
    if (byBias || namesTransposedConvolution(tensor.name) || tensor.operation == "ConvTranspose" ||
        tensor.note.find("Transpose") != std::string::npos) {
      tensor.channelAxis = channelAxisOf(tensor);
    }
  }
}

}  // namespace taper
