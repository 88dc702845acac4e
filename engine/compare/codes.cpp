#include "engine/compare/codes.h"

#include "datasets/io/spool.h"
#include "datasets/tensor_data.h"
#include "engine/analysis/tensor_detail.h"
#include "engine/scaling/clipping.h"
#include "engine/scaling/quantize_pass.h"
#include "kernels/cpu/value_reader.h"

namespace taper {

Expectation expectationFor(const Recorded& input, const Recorded& result, const Recipe& recipe,
                           const Job& job) {
  Expectation expectation;
  expectation.input = expectation.expected = input;
  expectation.result = result;
  const Quantization& quantization = expectation.quantization =
      recipe.quantizationFor(input.tensor);
  const ElementType coded = ElementType::holding(*quantization.format);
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
  expected.quantizedAs = nullptr;
  // Made anew for each reader, since a whole dump's would not fit in memory.
  expected.open = [=, tensor = input.tensor, size = expected.type.size](const Job& own) {
    const auto spool = std::make_shared<Spool>(tensor.count() * size);
    const auto keep = [&](IndexRange wave, Bytes yield) { spool->write(wave.begin * size, yield); };
    Workspace alone(Dataset{.tensors = {tensor}});
    quantizePass(alone[0], quantization,
                 {Measure::Nothing, areCodes ? Yield::Codes : Yield::Outputs, keep}, {},
                 own.quiet());
    return spool;
  };
  return expectation;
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
