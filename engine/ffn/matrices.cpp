#include "engine/ffn/matrices.h"

#include <algorithm>

#include "engine/quantize/quantize_pass.h"
#include "kernels/base/transpose.h"

namespace taper {
namespace {

/// Extracts the layer's rows, one per output, from a whole matrix in the file's order.
template <class Element>
std::vector<Element> rowsOf(const LayerSource& source, std::vector<Element> stored) {
  if (source.transposed()) {
    stored = transposedValues(stored, source.allOutputs());
  }
  stored.resize(source.outputs.end * source.inputs());
  stored.erase(stored.begin(), stored.begin() + static_cast<std::ptrdiff_t>(source.outputs.begin *
                                                                            source.inputs()));
  stored.shrink_to_fit();
  return stored;
}

template <class Element>
PassRequest copying(PassOutput output, std::span<Element> target) {
  return {Measure::Nothing, output, [target](IndexRange chunk, Bytes elements) {
            std::ranges::copy(viewAs<Element>(elements), &target[chunk.begin]);
          }};
}

/// Returns how many consecutive inputs share a scale.
std::size_t sharedInputs(const LayerSource& source, const Quantization& quantization) {
  const Tensor& tensor = source.matrix.tensor();
  const std::size_t whole = roundUp(source.inputs(), kTokenBlock);
  if (hasOneScale(tensor.shape, quantization)) {
    return whole;
  }
  const Scaling& scaling = quantization.scaling;
  const bool alongInputs = quantization.axes == tensor.axes;
  if (alongInputs && scaling.kind == Scaling::Kind::Channel) {
    return whole;
  }
  const bool oneAxis = quantization.axes.first == quantization.axes.last;
  const std::size_t length = alongInputs ? scaling.length : (oneAxis ? scaling.channels : 1);
  return length >= source.inputs() ? whole : length;
}

}  // namespace

FfnLayers<FloatMatrix> floatLayers(const Block& block, const Job& job) {
  const auto load = [&job](const LayerSource& source) -> FloatMatrix {
    return {source.outputs.size(), source.inputs(),
            rowsOf(source, floatsOf(source.matrix.tensor(), job.quiet()))};
  };
  return block.layers<FloatMatrix>(load, job);
}

void roundInto(std::span<float> values, const TensorHandle& handle,
               const Quantization& quantization, const Job& job) {
  quantizePass(handle, quantization, copying(PassOutput::Outputs, values), {}, job);
}

FloatMatrix roundedMatrix(const LayerSource& source, const Quantization& quantization,
                          const Job& job) {
  std::vector<float> values(source.matrix.tensor().count());
  roundInto(values, source.matrix, quantization, job.quiet());
  return {source.outputs.size(), source.inputs(), rowsOf(source, std::move(values))};
}

std::string whyNotCoded(const LayerSource& source, const Quantization& quantization) {
  const Format& format = *quantization.format;
  if (!hasFastWeights(format)) {
    return "the fast kernels decode weights of 8 bits or fewer, such as HiF8, E4M3, INT8 and "
           "NVFP4, "
           "but not " +
           format.label;
  }
  const bool isAcross = format.isBlockFormat() && quantization.axes != source.matrix.tensor().axes;
  if (isAcross ||
      (!format.isBlockFormat() && !isProductBlock(sharedInputs(source, quantization)))) {
    return "the fast kernels take weights whose scale changes every 32, 64 or n·128 inputs, or "
           "never along them, and block formats whose blocks run along the inputs";
  }
  return {};
}

CodedMatrix codedMatrix(const LayerSource& source, const Quantization& quantization,
                        const Job& job) {
  const Tensor& tensor = source.matrix.tensor();
  std::vector<std::uint8_t> codes(tensor.count());
  ScaleTable scales;
  const auto keepScales = [&scales](const ScaleTable& band) { scales.append(band); };
  quantizePass(source.matrix, quantization, copying(PassOutput::Codes, std::span(codes)),
               keepScales, job.quiet());

  CodedMatrix matrix{quantization.format, source.outputs.size(), source.inputs(),
                     rowsOf(source, std::move(codes)), sharedInputs(source, quantization)};
  const std::size_t outputStride = source.transposed() ? 1 : matrix.inputs;
  matrix.takeScales(scales, source.outputs.begin * outputStride, outputStride,
                    source.transposed() ? source.allOutputs() : 1);
  return matrix;
}

}  // namespace taper
