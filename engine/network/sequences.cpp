#include "engine/network/sequences.h"

#include <algorithm>
#include <numeric>

namespace taper {
namespace {

Angles anglesAt(const std::vector<std::uint32_t>& positions, const Rotary& rotary,
                Compute& compute) {
  const std::vector<float>& frequencies = std::ranges::max(positions) < rotary.shortContext
                                              ? rotary.frequencies
                                              : rotary.longFrequencies;
  if (frequencies.empty()) {
    return {};
  }
  std::vector<float> cosines;
  std::vector<float> sines;
  for (const std::uint32_t position : positions) {
    for (const float frequency : frequencies) {
      // Models were trained with the angle rounded to FP32.
      const float angle = static_cast<float>(position) * frequency;
      cosines.push_back(std::cos(angle) * rotary.gain);
      sines.push_back(std::sin(angle) * rotary.gain);
    }
  }
  const Extents extents{positions.size(), frequencies.size()};
  return {compute.arrayOf(cosines, extents), compute.arrayOf(sines, extents), rotary.interleaved};
}

}  // namespace

void Angles::rotate(Compute& compute, const Array& tokens, std::size_t headSize, float direction,
                    std::size_t offset) const {
  if (cosines) {
    compute.run(op::Rotate{tokens.floats(), headSize, cosines.floats(), sines.floats(), direction,
                           cosines.extents.columns, offset, interleaved},
                Rows::of(tokens));
  }
}

Sequences::Sequences(const TransformerShape& shape)
    : rotary_(shape.rotary),
      slidingRotary_(shape.slidingRotary),
      patches_(shape.takesImages() ? shape.positions : 0) {}

void Sequences::update(const Extents& input, const Pass& pass, Compute& compute) {
  const bool isOrWasPadded =
      !pass.attentionMask.empty() || !pass.positions.empty() || keyBiases_ || positions_;
  if (length_ == lengthFor(input) && !isOrWasPadded) {
    return;
  }
  length_ = lengthFor(input);
  keyBiases_ = positions_ = {};
  if (std::vector<float> biases = pass.attentionMask; !biases.empty()) {
    // The bias is low enough to leave no weight, yet finite, so a row of padding gives no NaN.
    std::ranges::transform(biases, biases.begin(),
                           [](float seen) { return seen != 0 ? 0 : -1e30F; });
    keyBiases_ = compute.arrayOf(biases, {biases.size() / length_, length_});
  }
  std::vector<std::uint32_t> positions = pass.positions;
  if (positions.empty()) {
    positions.resize(length_);
    std::iota(positions.begin(), positions.end(), 0);
  } else {
    positions_ = compute.arrayOf(positions, {1, positions.size()});
  }
  angles_ = anglesAt(positions, rotary_, compute);
  slidingAngles_ = anglesAt(positions, slidingRotary_.value_or(Rotary()), compute);
}

}  // namespace taper
