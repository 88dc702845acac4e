// The one parameter is the length of a run, a power of two that divides the number of inputs.

#include <bit>
#include <cmath>
#include <numeric>

#include "engine/recipe/steps/step_kinds.h"
#include "kernels/formats/rounding.h"

namespace taper {
namespace {

constexpr float kLongestRun = 4096;

/// Without these fixed signs, what all the inputs of a run share would end up in one of them.
void flipSigns(std::span<float> row) {
  for (std::size_t input = 0; input < row.size(); ++input) {
    const std::uint32_t sign = mixBits(static_cast<std::uint32_t>(input)) << 31;
    row[input] = floatFromBits(bitsOf(row[input]) ^ sign);
  }
}

/// The fast Walsh-Hadamard transform, scaled so that it is its own inverse.
void transformRuns(std::span<float> row, float length) {
  for (std::size_t half = 1; half < static_cast<std::size_t>(length); half *= 2) {
    for (std::size_t first = 0; first < row.size(); first += 2 * half) {
      for (std::size_t at = first; at < first + half; ++at) {
        const float difference = row[at] - row[at + half];
        row[at] += row[at + half];
        row[at + half] = difference;
      }
    }
  }
  const float factor = 1 / std::sqrt(length);
  for (float& value : row) {
    value *= factor;
  }
}

std::vector<StepParameters> hadamardCandidates(const ChannelStatistics& seen,
                                               std::optional<float> longest) {
  const std::size_t length =
      std::gcd(seen.means.size(), std::bit_floor(static_cast<std::size_t>(longest.value_or(128))));
  return length > 1 ? std::vector<StepParameters>{{static_cast<float>(length)}}
                    : std::vector<StepParameters>();
}

bool isRunLength(std::span<const float> parameters, std::size_t inputs) {
  const float length = parameters.size() == 1 ? parameters[0] : 0;
  const auto whole = static_cast<std::size_t>(length >= 2 && length <= kLongestRun ? length : 0);
  return std::has_single_bit(whole) && static_cast<float>(whole) == length && inputs % whole == 0;
}

}  // namespace

const StepKind& hadamardStep() {
  static const StepKind kKind{
      .key = "hadamard",
      .adjective = "rotated",
      .amounts = std::pair(2.0F, kLongestRun),
      .accepted = "one power of two that divides the number of inputs",
      .suits = isRunLength,
      .candidates = hadamardCandidates,
      .apply =
          [](std::span<const float> length, Role, std::span<float> row, std::span<float>) {
            flipSigns(row);
            transformRuns(row, length[0]);
          },
      .undo =
          [](std::span<const float> length, Role, std::span<float> row) {
            transformRuns(row, length[0]);
            flipSigns(row);
          }};
  return kKind;
}

}  // namespace taper
