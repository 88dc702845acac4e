#include <algorithm>
#include <charconv>
#include <cmath>

#include "datasets/conventions/quantized/decoders.h"
#include "datasets/tensor/packed_codes.h"
#include "datasets/tensor/tensor_views.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/rounding.h"

namespace taper {
namespace {

std::int64_t nodeAttribute(const StoredWeight& weight, const char* key, std::int64_t byDefault) {
  const std::string text = weight.attribute(key);
  std::from_chars(text.data(), text.data() + text.size(), byDefault);
  return byDefault;
}

/// Takes the node's scale. If the graph rearranges the codes first, only a single scale is safe.
Tensor takeNodeScale(StoredWeight& weight) {
  const Tensor scales = asScales(weight.take({"scale"}));
  if (weight.attribute("rearranged") == "1" && scales.count() > 1) {
    throw InputError("the graph rearranges its codes before it applies their scales");
  }
  const std::optional<Tensor> other = weight.takeIfAny({"other_scale"});
  return other ? times(scales, tiledOver(scales.shape, *other)) : scales;
}

TiledNumbers scalesOfNode(StoredWeight& weight) {
  const Shape& shape = weight.codes().shape;
  const std::int64_t axis = nodeAttribute(weight, "axis", shape.size() > 1 ? 1 : 0);
  return alongAxis(shape, takeNodeScale(weight), axis < 0 ? axis + std::ssize(shape) : axis,
                   nodeAttribute(weight, "block_size", 0));
}

std::size_t codeBitsOf(const Tensor& codes) {
  return codes.quantized ? codes.quantized->codeBits : 8 * codes.type.size;
}

Decoded dequantizedBy(const TiledNumbers& scales, Tensor codes, StoredWeight& weight) {
  Decoded decoded{.type = codes.typeName(), .bits = codeBitsOf(codes)};
  if (const std::optional<Tensor> zeros = weight.takeIfAny({"zero_point"})) {
    codes = minus(std::move(codes), zeros->count() == 1 ? tiledOver(weight.codes().shape, *zeros)
                                                        : scales.with(*zeros));
  }
  decoded.values = times(std::move(codes), scales);
  return decoded;
}

}  // namespace

Decoded decodeDequantizeLinear(StoredWeight& weight) {
  return dequantizedBy(scalesOfNode(weight), weight.codes(), weight);
}

// The file has the weight as it was trained, and the graph rounds it before each use. The zero
// point's type is that of the codes.
Decoded decodeQuantizeLinear(StoredWeight& weight) {
  const TiledNumbers scales = scalesOfNode(weight);
  const std::optional<Tensor> zeros = weight.takeIfAny({"zero_point"});
  if (!zeros && nodeAttribute(weight, "output_dtype", 0) != 0) {
    throw InputError("it is rounded to an output_dtype, which Taper takes only from a zero point");
  }
  const std::string type = zeros ? zeros->typeName() : "uint8";
  const std::size_t bits = zeros ? codeBitsOf(*zeros) : 8;
  Tensor codes = dividedBy(weight.codes(), scales);
  if (const Format* format = zeros ? zeros->type.format : nullptr) {
    codes = mapped(codes, [format](float value) {
      return static_cast<float>(roundValue(*format, {}, value).value);
    });
  } else if (type.find("int") != std::string::npos && bits <= 16) {
    const float least = type.starts_with('u') ? 0 : -static_cast<float>(1U << (bits - 1));
    codes = mapped(codes, [](float value) { return std::nearbyint(value); });
    codes = mapped(zeros ? plus(codes, scales.with(*zeros)) : codes, [least, bits](float code) {
      return std::clamp(code, least, least + static_cast<float>((1U << bits) - 1));
    });
  } else {
    throw InputError("it is rounded to " + type + ", which Taper does not do here");
  }
  return {dequantizedBy(scales, codes, weight).values, type, bits};
}

// Decodes the weight or the bias of a node that computes in integers. If there are several scales,
// each belongs to one output.
Decoded decodeOperand(StoredWeight& weight) {
  const Tensor& codes = weight.codes();
  const std::size_t rank = codes.shape.size();
  const bool hasOutputsLast = static_cast<std::size_t>(codes.axes.last) + 1 < rank;
  return dequantizedBy(alongAxis(codes.shape, takeNodeScale(weight), hasOutputsLast ? rank - 1 : 0),
                       codes, weight);
}

// The codes are [N, groups, bytes], where the MatMul that they came from had [K, N].
Decoded decodeMatMulNBits(StoredWeight& weight) {
  const auto size = [&](const char* key, std::int64_t byDefault, std::int64_t most) {
    const std::int64_t value = nodeAttribute(weight, key, byDefault);
    if (value < 1 || value > most) {
      throw InputError(std::string("its node has no valid ") + key);
    }
    return static_cast<std::size_t>(value);
  };
  const std::size_t bits = size("bits", 4, 8);
  const std::size_t outputs = size("N", 0, INT32_MAX);
  const std::size_t inputs = size("K", 0, INT32_MAX);
  const std::size_t group = size("block_size", 0, INT32_MAX);
  const Shape ofScales{outputs, divideRoundingUp(inputs, group)};
  const Shape padded{outputs, ofScales[1] * group};
  std::optional<Tensor> zeros = weight.takeIfAny({"zero_point"});
  if (weight.has({"groups"})) {
    throw InputError("its inputs are regrouped by g_idx, which Taper does not do here");
  }
  Tensor values =
      unpackedRows(weight.codes(), padded, levelsFrom(zeros ? 0 : -(1 << (bits - 1)), bits));
  const TiledNumbers scales =
      tiledOver(padded, viewed(asScales(weight.take({"scale"})), ofScales), Tile{1, group});
  if (zeros) {
    values = minus(values, scales.with(zeros->type.isInteger()
                                           ? unpackedRows(*zeros, ofScales, levelsFrom(0, bits))
                                           : *zeros));
  }
  return {strided(transposed(times(values, scales)), {inputs, outputs}, {outputs, 1}),
          "int" + std::to_string(bits), bits, Axes{0, 0}};
}

}  // namespace taper
