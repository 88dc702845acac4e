#include "engine/evaluation/recorded_input.h"

#include <algorithm>

#include <fmt/core.h>

#include "datasets/tensor/tensor_data.h"
#include "kernels/base/transpose.h"

namespace taper {
namespace {

/// Finds the first matrix whose name ends so. Layers get a mask of that name with more axes.
const Tensor* matrixNamed(const DumpSample& sample, std::string_view ending) {
  const auto found = std::ranges::find_if(sample.tensors, [ending](const Recorded& own) {
    return own.tensor.name.ends_with(ending) && own.tensor.shape.size() == 2;
  });
  return found != sample.tensors.end() ? &found->tensor : nullptr;
}

/// Returns a value for each token of `ids`. A single row is repeated for all sequences.
std::vector<float> perToken(const Tensor& tensor, const Tensor& ids, const Job& job) {
  if (tensor.shape != ids.shape && tensor.shape != Shape{1, ids.shape[1]}) {
    refuse(tensor.file,
           fmt::format("'{}' is {}, and '{}' is {}. A step that goes on from a cache "
                       "cannot be run again",
                       tensor.name, shapeText(tensor.shape), ids.name, shapeText(ids.shape)));
  }
  const std::vector<float> rows = floatsOf(tensor, job);
  std::vector<float> values;
  while (values.size() < ids.count()) {
    values.insert(values.end(), rows.begin(), rows.end());
  }
  return values;
}

}  // namespace

const Tensor& modelInputIn(const DumpSample& sample, const PretrainedModel& model) {
  const auto* mixer = std::get_if<MixerShape>(&model.shape);
  const auto found = std::ranges::find_if(sample.tensors, [mixer](const Recorded& own) {
    const Tensor& tensor = own.tensor;
    const bool areSeries = mixer != nullptr && tensor.shape.size() == 3 &&
                           tensor.shape[1] == mixer->context && !tensor.type.isInteger();
    const bool areIds = mixer == nullptr && tensor.shape.size() == 2 && tensor.type.isInteger() &&
                        tensor.name.find("mask") == std::string::npos &&
                        tensor.name.find("position") == std::string::npos &&
                        tensor.name.find("label") == std::string::npos;
    return tensor.count() > 0 && (areSeries || areIds);
  });
  if (found == sample.tensors.end()) {
    refuse(sample.tensors.front().tensor.file,
           mixer != nullptr
               ? fmt::format("has no series of the shape [batch, {}, channels]", mixer->context)
               : "has no token ids of the shape [batch, tokens]");
  }
  return found->tensor;
}

Array modelInputOf(const Tensor& input, const PretrainedModel& model, Compute& compute,
                   const Job& job) {
  const Shape& shape = input.shape;
  const std::vector<float> values = floatsOf(input, job);
  const auto* transformer = std::get_if<TransformerShape>(&model.shape);
  if (transformer == nullptr) {
    return compute.arrayOf(transposedValues(values, shape[2], shape[1]),
                           {shape[0] * shape[2], shape[1]});
  }
  const auto [least, greatest] = std::ranges::minmax(values);
  if (least < 0 || greatest >= static_cast<float>(transformer->vocabulary)) {
    refuse(input.file, fmt::format("'{}' has ids outside the model's {} tokens", input.name,
                                   transformer->vocabulary));
  }
  if (shape[1] > transformer->context) {
    refuse(input.file, fmt::format("'{}' is {} tokens long, and the model takes {}", input.name,
                                   shape[1], transformer->context));
  }
  return compute.arrayOf(std::vector<std::uint32_t>(values.begin(), values.end()),
                         {shape[0], shape[1]});
}

Pass passFor(const DumpSample& sample, const PretrainedModel& model, const Job& job) {
  Pass pass;
  if (model.forecasts()) {
    return pass;
  }
  const Tensor& ids = modelInputIn(sample, model);
  if (const Tensor* types = matrixNamed(sample, "token_type_ids");
      types != nullptr && std::get<TransformerShape>(model.shape).positions > 0) {
    refuse(types->file, fmt::format("has '{}', whose embeddings Taper does not add; record the "
                                    "model without them",
                                    types->name));
  }
  if (const Tensor* mask = matrixNamed(sample, "attention_mask")) {
    pass.attentionMask = perToken(*mask, ids, job);
  }
  if (const Tensor* positions = matrixNamed(sample, "position_ids")) {
    const std::size_t context = std::get<TransformerShape>(model.shape).context;
    for (const float position : perToken(*positions, ids, job)) {
      if (std::isnan(position) || position < 0 || position >= static_cast<float>(context)) {
        refuse(positions->file,
               fmt::format("'{}' has positions outside the model's {}", positions->name, context));
      }
      pass.positions.push_back(static_cast<std::uint32_t>(position));
    }
  }
  return pass;
}

}  // namespace taper
