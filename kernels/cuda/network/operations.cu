#include "kernels/cuda/network/warp_rows.h"

namespace taper::gpu {
namespace {

/// Adds each lane's count to `total`. Every lane of the warp must call it.
TAPER_DEVICE void addWarpCounts(std::uint64_t& total, std::uint32_t own) {
  const std::uint32_t sum =
      reduceLanes(own, kLanes, [](std::uint32_t& count, std::uint32_t part) { count += part; });
  if (laneIndex() == 0 && sum > 0) {
    addAtomically(total, std::uint64_t{sum});
  }
}

}  // namespace

template <class Arguments>
TAPER_DEVICE void RunRows<Arguments>::run() const {
  forEachIndex<RunRows>(rows.count() * kLanes, [&](std::size_t index) {
    rowwise::runRow(arguments, rows[index / kLanes]);
  });
}

TAPER_DEVICE void RaiseOperandMaxima::run() const {
  float amax = 0;
  std::uint32_t nonfinite = 0;
  forEachIndex<RaiseOperandMaxima>(source.values.size(), [&](std::size_t index) {
    const float value = rowwise::get(source, index, {0, 1});
    amax = std::max(amax, finiteMagnitude(value));
    nonfinite += isFinite(value) ? 0 : 1;
    if (target.scales.size() > 1) {
      raiseAtomically(target.scales[target.tileAt(index)], finiteMagnitude(value));
    }
  });
  amax = rowwise::greatestOf(amax);
  if (laneIndex() == 0 && target.scales.size() == 1) {
    raiseAtomically(target.scales[0], amax);
  }
  if (!statistics.empty()) {
    addWarpCounts(statistics[0].nonfinite, nonfinite);
    if (laneIndex() == 0) {
      raiseAtomically(statistics[0].amax, amax);
    }
  }
}

TAPER_DEVICE void EncodeOperand::run() const {
  float leastScale = kInfinity;
  std::uint32_t encoded = 0;
  std::uint32_t underflow = 0;
  std::uint32_t overflow = 0;
  forEachIndex<EncodeOperand>(source.values.size(), [&](std::size_t index) {
    const float value = rowwise::get(source, index, {0, 1});
    const float scale = target.scaleAt(index);
    const ElementCodec::Result rounded =
        codec.round(applyScale(value, scale), {value, index, source.type()});
    const bool coded = target.wide.floats.empty();
    target.setElement(index, rounded.value, coded ? codec.codeOf(rounded.value) : 0);
    leastScale = std::min(leastScale, scale);
    encoded += 1;
    underflow += std::fabs(value) > 0 && rounded.value == 0 ? 1 : 0;
    overflow += rounded.overflowed ? 1 : 0;
  });
  const float factor = rowwise::greatestOf(1 / leastScale);
  if (laneIndex() == 0) {
    raiseAtomically(statistics[0].greatestFactor, factor);
  }
  addWarpCounts(statistics[0].encoded, encoded);
  addWarpCounts(statistics[0].underflow, underflow);
  addWarpCounts(statistics[0].overflow, overflow);
}

template const void* entryOf<RunRows<op::Write>>();
template const void* entryOf<RunRows<op::Combine>>();
template const void* entryOf<RunRows<op::ActivateBack>>();
template const void* entryOf<RunRows<op::Relu>>();
template const void* entryOf<RunRows<op::ReluBack>>();
template const void* entryOf<RunRows<op::SumColumns>>();
template const void* entryOf<RunRows<op::SumSquares>>();
template const void* entryOf<RunRows<op::Normalize>>();
template const void* entryOf<RunRows<op::NormalizeBack>>();
template const void* entryOf<RunRows<op::Denormalize>>();
template const void* entryOf<RunRows<op::NormalizeChannels>>();
template const void* entryOf<RunRows<op::NormalizeChannelsBack>>();
template const void* entryOf<RunRows<op::Softmax>>();
template const void* entryOf<RunRows<op::SoftmaxBack>>();
template const void* entryOf<RunRows<op::CrossEntropy>>();
template const void* entryOf<RunRows<op::ScoreLogits>>();
template const void* entryOf<RunRows<op::SquaredError>>();
template const void* entryOf<RunRows<op::Embed>>();
template const void* entryOf<RunRows<op::EmbedBack>>();
template const void* entryOf<RunRows<op::MoveHeads>>();
template const void* entryOf<RunRows<op::Rotate>>();
template const void* entryOf<RunRows<op::Transpose>>();
template const void* entryOf<RunRows<op::Unfold>>();
template const void* entryOf<RunRows<op::Fold>>();
template const void* entryOf<RunRows<op::ScatterRows>>();
template const void* entryOf<RunRows<op::CopyColumns>>();
template const void* entryOf<RunRows<op::MaxPool>>();
template const void* entryOf<RunRows<op::MaxPoolBack>>();
template const void* entryOf<RunRows<op::Sgd>>();
template const void* entryOf<RunRows<op::AdamW>>();
template const void* entryOf<RunRows<op::ChooseScales>>();
template const void* entryOf<RunRows<op::Decode>>();
template const void* entryOf<RunRows<op::DecodeRows>>();
template const void* entryOf<RunRows<op::Divergence>>();
template const void* entryOf<RunRows<op::ChooseBlockScales>>();
template const void* entryOf<RunRows<op::PackNibbles>>();
template const void* entryOf<RunRows<op::ExpandBlocks>>();
template const void* entryOf<RunRows<op::MixRows>>();
template const void* entryOf<RaiseOperandMaxima>();
template const void* entryOf<EncodeOperand>();

}  // namespace taper::gpu
