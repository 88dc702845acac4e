#include "kernels/cuda/ffn/packed_layer.h"

#include <bit>
#include <cstring>

#include "kernels/base/parallel.h"

namespace taper::gpu {
namespace {

/// Calls `visit(lane, half, row, inputs)` for each run of a row's weights that one lane takes.
/// `lane` is a `Weights::codeIndex`, and `half` is 0 for the lane's first row.
template <class Visit>
void forEachLaneRun(const CodedMatrix& matrix, const Weights& weights, const Job& job,
                    const Visit& visit) {
  parallelFor(weights.rows / kTileRows, job, [&](std::size_t tile, std::size_t) {
    for (std::size_t row = tile * kTileRows; row < std::min((tile + 1) * kTileRows, matrix.outputs);
         ++row) {
      IndexRange{0, matrix.inputs}.forEachPiece(kLaneInputs, [&](IndexRange inputs) {
        const unsigned lane = 4 * (row % 8) + inputs.begin % kStep / kLaneInputs;
        visit(weights.codeIndex(tile, inputs.begin / kStep, lane), row % kTileRows / 8, row,
              inputs);
      });
    }
  });
}

std::size_t lanesOf(const Weights& weights) {
  return weights.codeIndex(weights.rows / kTileRows, 0, 0);
}

std::vector<Words4> packedCodes(const CodedMatrix& matrix, const Weights& weights, const Job& job) {
  std::vector<Words4> packed(lanesOf(weights));
  forEachLaneRun(matrix, weights, job,
                 [&](std::size_t lane, unsigned half, std::size_t row, IndexRange inputs) {
                   std::memcpy(&packed[lane][2 * half],
                               &matrix.codes[row * matrix.inputs + inputs.begin], inputs.size());
                 });
  return packed;
}

std::vector<LaneNibbles> packedNibbles(const CodedMatrix& matrix, const Weights& weights,
                                       const Job& job) {
  std::vector<LaneNibbles> packed(lanesOf(weights));
  forEachLaneRun(matrix, weights, job,
                 [&](std::size_t lane, unsigned half, std::size_t row, IndexRange inputs) {
                   for (unsigned i = 0; i < inputs.size(); ++i) {
                     const std::uint32_t code =
                         matrix.codes[row * matrix.inputs + inputs.begin + i] & 0xFU;
                     packed[lane][half] |= code << (i % 4 * 8 + i / 4 * 4);
                   }
                 });
  return packed;
}

std::vector<std::uint16_t> innerScales(const CodedMatrix& matrix, const Weights& weights,
                                       const Job& job) {
  const InnerScale& form = weights.innerScale;
  std::vector<std::uint16_t> scales(lanesOf(weights) / 2);
  forEachLaneRun(
      matrix, weights, job,
      [&](std::size_t lane, unsigned half, std::size_t row, IndexRange inputs) {
        unsigned byte = 0;
        if (matrix.format->scaleKind == ScaleKind::Nv) {
          const float factor = matrix.factors[inputs.begin / kShortestBlock * matrix.outputs + row];
          byte = (bf16Bits(factor) - form.least) >> form.shift;
        } else {
          inputs.forEachPiece(kHif4Group, [&](IndexRange four) {
            const unsigned doublings =
                matrix.codes[row * matrix.inputs + four.begin] >> kDoublingsShift;
            byte |= doublings << four.begin % kShortestBlock / kHif4Group * form.fourBits;
          });
        }
        scales[lane / 2] |= byte << 8 * half;
      });
  return scales;
}

std::vector<Bf16> tableOf(const Format& format) {
  std::vector<Bf16> table;
  for (const float value : decodeTable(format)) {
    table.push_back(bf16Bits(isFinite(value) ? value : kNan));
  }
  return table;
}

/// Lays out the factors for a kernel. A block longer than a chunk has its factor repeated for each
/// chunk, so that a shift finds any step's factor.
std::vector<float> paddedFactors(const CodedMatrix& matrix, const Weights& weights) {
  const unsigned steps = weights.chunks * kChunkSteps;
  if (matrix.format->scaleKind == ScaleKind::Nv) {
    std::vector<float> global(weights.rows, matrix.globalFactor);
    return global;
  }
  std::vector<float> factors(weights.factorIndex(weights.rows, steps - 1));
  for (unsigned step = 0; step * kStep < matrix.inputs; step += 1U << weights.factorShift) {
    const std::size_t block = step * kStep / matrix.blockLength;
    std::copy_n(&matrix.factors[block * matrix.outputs], matrix.outputs,
                &factors[weights.factorIndex(0, step)]);
    if (weights.factorShift == Weights::kWholeRow) {
      break;
    }
  }
  return factors;
}

bool isExactPowerOfTwo(float factor, const Format& format) {
  return (bitsOf(factor) & kFloatMantissaMask) == 0 &&
         factor * format.smallest() >= std::numeric_limits<float>::min() &&
         factor * format.largest <= kFloatMax;
}

}  // namespace

void requireGpuExtents(std::size_t tokens, std::size_t outputs, std::size_t inputs) {
  constexpr std::size_t kMost = std::size_t{1} << 23;
  if (std::max({tokens, outputs, inputs}) > kMost) {
    throw DeviceError("a product on a GPU takes up to " + std::to_string(kMost) +
                      " tokens, outputs and inputs");
  }
}

PackedLayer::PackedLayer(const Layer<CodedMatrix>& layer, Stream& stream, const Job& job) {
  const CodedMatrix& matrix = layer.weights;
  const Format& format = *matrix.format;
  foldsIntoBf16_ = std::ranges::all_of(
      matrix.factors, [&format](float factor) { return isExactPowerOfTwo(factor, format); });
  requireGpuExtents(1, matrix.outputs, matrix.inputs);
  weights_.outputs = matrix.outputs;
  weights_.rows = roundUp(matrix.outputs, kChunkInputs);
  weights_.chunks = divideRoundingUp(matrix.inputs, kChunkInputs);
  weights_.factorShift =
      matrix.blockCount() == 1 || format.scaleKind == ScaleKind::Nv
          ? Weights::kWholeRow
          : std::countr_zero(std::min<std::size_t>(matrix.blockLength, kChunkInputs) / kStep);

  std::vector<float> bias = layer.bias;
  bias.resize(weights_.rows);
  weights_.innerScale = InnerScale::of(format.scaleKind);
  if (format.bits > 4) {
    weights_.codes = stream.upload(codes_, packedCodes(matrix, weights_, job));
  } else {
    weights_.nibbles = stream.upload(nibbles_, packedNibbles(matrix, weights_, job));
  }
  if (weights_.innerScale.mask != 0) {
    weights_.scales = stream.upload(scales_, innerScales(matrix, weights_, job));
  }
  weights_.table = stream.upload(table_, tableOf(*matrix.format));
  weights_.factors = stream.upload(factors_, paddedFactors(matrix, weights_));
  weights_.bias = stream.upload(bias_, bias);
}

std::size_t PackedLayer::bytes() const {
  return codes_.bytes() + nibbles_.bytes() + scales_.bytes() + table_.bytes() + factors_.bytes() +
         bias_.bytes();
}

}  // namespace taper::gpu
