#include "engine/compare/codes.h"

#include "datasets/io/spool.h"
#include "datasets/tensor/tensor_data.h"
#include "engine/analysis/tensor_detail.h"
#include "engine/compare/transformer_engine.h"
#include "engine/quantize/clipping.h"
#include "engine/quantize/quantize_pass.h"
#include "kernels/cpu/value_reader.h"

namespace taper {

namespace {

/// Devices keep 4-bit codes two to a byte, the first in the low half.
Tensor unpackedNibbles(Tensor packed, const Shape& shape) {
  Tensor tensor = packed;
  tensor.shape = shape;
  tensor.open = [packed = std::move(packed)](const Job& job) {
    const TensorData data = openTensor(packed, job);
    const auto spool = std::make_shared<Spool>(2 * data.count);
    std::vector<std::byte> scratch;
    IndexRange{0, data.count}.forEachPiece(kChunk, [&](IndexRange piece) {
      std::vector<std::byte> codes;
      for (const std::byte pair : data.read(piece, scratch)) {
        codes.insert(codes.end(), {pair & std::byte{0xF}, pair >> 4});
      }
      spool->write(2 * piece.begin, codes);
    });
    return spool;
  };
  return tensor;
}

std::uint64_t missesOf(const Expectation& expectation, const Job& job) {
  const DifferenceSums sums =
      sumPair(openPair(expectation.expected, expectation.result, job), kUnscalingTolerance, job);
  return sums.count - sums.within;
}

/// Picks whichever NVFP4 implementation, Taper's or Transformer Engine's, is closest to the result.
Expectation closestNvfp4(const Expectation& own, const Job& job) {
  Expectation best = own;
  std::uint64_t fewest = missesOf(own, job);
  for (const NvScaleOrder order : {NvScaleOrder::FoldedSixth, NvScaleOrder::DividedFirst}) {
    if (fewest == 0) {
      break;
    }
    Expectation theirs = own;
    theirs.note = "NVFP4 is worked out in Transformer Engine's order, which decides ties";
    theirs.expected.tensor.open = std::bind_front(transformerEngineNvfp4, own.input.tensor,
                                                  own.quantization, order, own.isOfCodes);
    if (const std::uint64_t misses = missesOf(theirs, job); misses < fewest) {
      fewest = misses;
      best = theirs;
    }
  }
  return best;
}

}  // namespace

Expectation expectationFor(const Recorded& input, const Recorded& result, const Recipe& recipe,
                           const Job& job) {
  Expectation expectation;
  expectation.input = expectation.expected = input;
  expectation.result = result;
  const Quantization& quantization = expectation.quantization =
      recipe.quantizationFor(input.tensor);
  const ElementType coded = ElementType::holding(*quantization.format);
  if (quantization.format->bits == 4 && result.tensor.type.size == 1 &&
      2 * result.tensor.count() == input.tensor.count()) {
    expectation.result.tensor = unpackedNibbles(result.tensor, input.tensor.shape);
  }
  ElementType& found = expectation.result.tensor.type;
  const bool areCodes = expectation.isOfCodes =
      coded.size <= 2 && (found == coded || (found.isInteger() && found.size == coded.size));
  found = areCodes ? coded : found;

  Workspace workspace(Dataset{.tensors = {input.tensor}});
  if (hasOneScale(input.tensor.shape, quantization)) {
    expectation.scale = tensorScale(workspace[0], quantization, true, job.quiet());
  }
  Tensor& expected = expectation.expected.tensor;
  expected.type = areCodes ? coded : ElementType::float32();
  expected.quantized.reset();
  // The values are recomputed for each reader, since those of a whole dump would not fit in memory.
  expected.open = [=, tensor = input.tensor, size = expected.type.size](const Job& own) {
    const auto spool = std::make_shared<Spool>(tensor.count() * size);
    const auto keep = [&](IndexRange slab, Bytes output) {
      spool->write(slab.begin * size, output);
    };
    Workspace alone(Dataset{.tensors = {tensor}});
    quantizePass(alone[0], quantization,
                 {Measure::Nothing, areCodes ? PassOutput::Codes : PassOutput::Outputs, keep}, {},
                 own.quiet());
    return spool;
  };
  const bool hasRivals = quantization.format->scaleKind == ScaleKind::Nv &&
                         quantization.rule.isMonotonic() && input.tensor.count() > 0 &&
                         expectation.result.tensor.shape == input.tensor.shape;
  return hasRivals ? closestNvfp4(expectation, job.quiet()) : expectation;
}

void findWrongCodes(const Expectation& expectation, WrongCodes& wrong, const Job& job) {
  const Tensor& input = expectation.input.tensor;
  const ValueSource inputs = openTensor(input, job.quiet()).values();
  const ValueSource expected = openTensor(expectation.expected.tensor, job.quiet()).values();
  std::array readers{ValueReader(expected),
                     ValueReader(openTensor(expectation.result.tensor, job.quiet()).values())};
  wrong.checked += expected.count;
  expected.all().forEachPiece(kChunk, [&](IndexRange chunk) {
    job.check();
    const std::array bytes{readers[0].bytes(chunk), readers[1].bytes(chunk)};
    for (std::size_t offset = 0; offset < chunk.size(); ++offset) {
      std::array<std::uint32_t, 2> codes{};
      for (std::size_t side = 0; side < 2; ++side) {
        codes[side] = expected.size == 1 ? viewAs<std::uint8_t>(bytes[side])[offset]
                                         : viewAs<std::uint16_t>(bytes[side])[offset];
      }
      if (codes[0] == codes[1] ||
          (isNan(expected.table[codes[0]]) && isNan(expected.table[codes[1]]))) {
        continue;
      }
      if (++wrong.count <= WrongCodes::kMostListed) {
        const std::size_t index = chunk.begin + offset;
        WrongCode code{input.name, indicesOf(index, input.shape)};
        code.input = doublesOf(inputs, {index, index + 1}).front();
        if (expectation.scale) {
          code.scaled = applyScale(narrowToFloat(code.input), *expectation.scale);
        }
        code.format = expectation.quantization.format;
        code.expected = codes[0];
        code.found = codes[1];
        wrong.listed.push_back(std::move(code));
      }
    }
  });
}

}  // namespace taper
