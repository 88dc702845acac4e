#include "datasets/conventions/quantized/layouts.h"

#include <algorithm>

#include "datasets/readers/csv/csv_cells.h"

namespace taper {
namespace {

using Weight = const StoredWeight&;

bool codesAre(Weight weight, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, weight.codes().typeName()) > 0;
}

bool areBytes(Weight weight) {
  return codesAre(weight, {"uint8", "int8"});
}

bool areWords(Weight weight) {
  return codesAre(weight, {"int32", "uint32"});
}

/// Whether the weight has a scale. Without a config, only `weight_scale` is trusted to multiply.
bool hasDefaultScale(Weight weight) {
  return weight.method().empty() ? weight.name().ends_with("weight") && weight.has({"_scale"})
                                 : weight.has(kScaleNames);
}

bool isGptq(Weight weight) {
  const Tensor* scales = weight.find({"scales"});
  const Shape& shape = weight.codes().shape;
  return weight.method() == "gptq" ||
         (areWords(weight) && weight.has({"qzeros"}) && scales != nullptr && !shape.empty() &&
          !scales->shape.empty() && scales->shape.back() == shape.back());
}

bool isAwq(Weight weight) {
  return weight.method() == "awq" || (areWords(weight) && weight.has({"qzeros"}));
}

bool isBitsAndBytes4(Weight weight) {
  return weight.has(
      {".quant_state.bitsandbytes__nf4", ".quant_state.bitsandbytes__fp4", ".quant_map"});
}

bool isBitsAndBytes8(Weight weight) {
  return codesAre(weight, {"int8"}) && weight.has({"SCB", "_format"});
}

bool isGptOss(Weight weight) {
  return codesAre(weight, {"uint8"}) &&
         (weight.method() == "mxfp4" || weight.has({"_scales", ".scales"}));
}

bool isQuantoBytes(Weight weight) {
  return weight.codes().type.size == 1 && !codesAre(weight, {"uint8"}) && weight.has({"._scale"}) &&
         !weight.has({"._shift"});
}

bool isMlx(Weight weight) {
  return codesAre(weight, {"uint32"}) && !weight.codes().shape.empty() && weight.has({"scales"});
}

bool isAmctModule(Weight weight) {
  return codesAre(weight, {"uint8", "hif8", "e4m3"}) && weight.codes().shape.size() == 2 &&
         weight.has({"scale_w", "deq_scale"});
}

bool isHif4(Weight weight) {
  const Tensor* scales = weight.find(kScaleNames);
  return codesAre(weight, {"uint8"}) && weight.codes().shape.size() == 2 && scales != nullptr &&
         scales->typeName() == "uint8" && scales->shape.size() == 3 && scales->shape[2] == 4;
}

bool isAscendHif8(Weight weight) {
  const auto isFp8 = [](const WeightScheme& scheme) { return scheme.isFloat && scheme.bits == 8U; };
  const Tensor* scales = weight.find(kScaleNames);
  return codesAre(weight, {"uint8"}) && weight.has(kScaleNames) &&
         (isAscendType(weight.method()) || (weight.method() == "compressed-tensors" &&
                                            std::ranges::any_of(weight.config().schemes(), isFp8) &&
                                            (scales == nullptr || scales->type.size > 1)));
}

bool isRowPairs(Weight weight) {
  const Tensor* scales = weight.find({"_scale"});
  const Shape& shape = weight.codes().shape;
  return areBytes(weight) && !weight.method().empty() && scales != nullptr &&
         scales->type.size > 1 && shape.size() == 2 && !scales->shape.empty() &&
         scales->shape[0] == 2 * shape[0];
}

bool isFp4(Weight weight) {
  const Tensor* scales = weight.find(kScaleNames);
  if (scales == nullptr || scales->type.size > 1) {
    return codesAre(weight, {"uint8"}) && scales == nullptr && weight.has({"_scale_2"});
  }
  return codesAre(weight, {"e2m1"}) ||
         (areBytes(weight) && (hasDefaultScale(weight) || scales->typeName() == "e8m0"));
}

bool isAscendStatic(Weight weight) {
  return codesAre(weight, {"int8"}) && weight.has({"deq_scale"}) && !weight.has({"_scale"});
}

bool isInt8(Weight weight) {
  return codesAre(weight, {"int8"}) && hasDefaultScale(weight);
}

bool isNarrowFloat(Weight weight) {
  const bool isByte = weight.codes().type.size == 1 && weight.codes().type.format != nullptr;
  return (isByte || codesAre(weight, {"e2m1", "e2m3", "e3m2"})) && weight.has(kScaleNames);
}

bool isPackedFp4(Weight weight) {
  return codesAre(weight, {"uint8", "e2m1"}) &&
         (!weight.method().empty() || weight.has({"_scale"}));
}

bool isPackedIntegers(Weight weight) {
  return areWords(weight) && (!weight.method().empty() || weight.has({"_shape"}));
}

// clang-format off
constexpr std::array<NamedLayout, 19> kNamedLayouts{{
    {"compressed-tensors", "compressed-tensors", "_packed", "", isPackedIntegers,
     decodePackedIntegers},
    {"compressed-tensors", "compressed-tensors", "_packed", "", isPackedFp4, decodeFp4},
    {"GPTQ", "gptq", "qweight", "weight", isGptq, decodeGptq, true},
    {"AWQ", "awq", "qweight", "weight", isAwq, decodeAwq, true},
    {"bitsandbytes", "bitsandbytes", "", "", isBitsAndBytes4, decodeBitsAndBytes4, true},
    {"bitsandbytes", "bitsandbytes", "", "", isBitsAndBytes8, decodeBitsAndBytes8, true},
    {"gpt-oss", "mxfp4", "_blocks", "", isGptOss, decodeGptOss},
    {"gpt-oss", "mxfp4", ".blocks", "", isGptOss, decodeGptOss},
    {"quanto", "quanto", "._data._data", "", areBytes, decodeQuantoPacked},
    {"quanto", "quanto", "._data", "", isQuantoBytes, decodeQuantoBytes},
    {"MLX", "mlx", "", "", isMlx, decodeMlx},
    {"AMCT", "", "quantized_weight", "weight", isAmctModule, decodeAmctModule},
    {"AMCT", "ascend compressed-tensors", "", "", isHif4, decodeHif4},
    {"Ascend", "compressed-tensors W8A8_HIF8_PTS W8A8HIF8_STATIC", "", "", isAscendHif8,
     decodeAscendHif8},
    {"", "modelopt W4A8_DYNAMIC", "", "", isRowPairs, decodeRowPairs},
    {"scaled", "modelopt fp8 W4A4_MXFP4 W4A8_MXFP", "", "", isFp4, decodeFp4},
    {"msModelSlim", "W8A8 W8A8_MIX W8A8S", "", "", isAscendStatic, decodeAscendStatic},
    {"scaled", "compressed-tensors modelopt W8A8 W8A8_MIX W8A8_DYNAMIC W8A16 W4A4_DYNAMIC", "", "",
     isInt8, decodeBytes},
    {"scaled", "compressed-tensors modelopt fp8 fbgemm_fp8 W8A8_MXFP8 WFP8AFP8_DYNAMIC "
     "W8A8_HIF8_PTS W8A8HIF8_STATIC", "", "", isNarrowFloat, decodeBytes},
}};

constexpr std::array<ClassLayout, 16> kClassLayouts{{
    {"torch.qint", "PyTorch", "data", decodeQint},
    {"torch_npu._HiFloat8Tensor", "torch_npu", "data", decodeTorchNpu},
    {"transformer_engine.Float8Tensor", "Transformer Engine", "data", decodeTransformerEngineFp8},
    {"transformer_engine.MXFP8Tensor", "Transformer Engine", "data", decodeEngineMxfp8},
    {"transformer_engine.Float8BlockwiseQTensor", "Transformer Engine", "data", decodeEngineBlocks},
    {"transformer_engine.NVFP4Tensor", "Transformer Engine", "data", decodeEngineNvfp4},
    {"torchao.Float8Tensor", "torchao", "qdata", decodeTorchao},
    {"torchao.Int8Tensor", "torchao", "qdata", decodeTorchao},
    {"torchao.IntxUnpackedToInt8Tensor", "torchao", "qdata", decodeTorchao},
    {"torchao.MXTensor", "torchao", "qdata", decodeTorchao},
    {"torchao.NVFP4Tensor", "torchao", "qdata", decodeTorchao},
    {"torchao.Tensor", "torchao", "qdata", decodeTorchao},
    {"onnx.DequantizeLinear", "ONNX", "data", decodeDequantizeLinear},
    {"onnx.QuantizeLinear", "ONNX, rounded by the graph", "data", decodeQuantizeLinear},
    {"onnx.Operand", "ONNX", "data", decodeOperand},
    {"onnx.MatMulNBits", "ONNX Runtime", "data", decodeMatMulNBits},
}};
// clang-format on

}  // namespace

bool NamedLayout::allows(const std::string& method) const {
  return method.empty() || std::ranges::count(splitCells(methods, ' '), method) > 0;
}

std::span<const NamedLayout> namedLayouts() {
  return kNamedLayouts;
}

std::span<const ClassLayout> classLayouts() {
  return kClassLayouts;
}

}  // namespace taper
