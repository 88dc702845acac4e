#pragma once

#include <optional>
#include <string>

#include "datasets/tensor/tensor.h"
#include "engine/recipe/settings.h"
#include "kernels/scaling/tile_grid.h"

namespace taper {

/// Exactly how one tensor is quantized. Choices that have no effect are left at their defaults,
/// so that two equal procedures compare equal.
struct Quantization {
  bool kept = false;  ///< Whether the recipe leaves the tensor in FP32.
  const Format* format = nullptr;
  Scaling scaling;
  Axes axes;                               ///< The summed axes, counted from the front.
  std::optional<std::size_t> channelAxis;  ///< See `Tensor::channelAxis`.
  float target = 1;
  std::optional<float> scale;
  std::optional<float> globalScale;
  bool pow2 = false;
  Clip clip;
  MxRule mxRule = MxRule::Floor;
  RoundingRule rule;

  /// Returns a short description, such as "HiF8, per channel, amax to 15".
  std::string description() const;

  /// Returns whether the user can move the scales, by a manual scale or else by the target.
  bool hasMovableScale() const {
    const bool searched = clip.kind == Clip::Kind::Mse && scaling.kind != Scaling::Kind::Tensor;
    return !kept && !format->isBlockFormat() && !searched;
  }

  bool operator==(const Quantization&) const = default;
};

/// Fills in what `settings` leaves open from the format, the tensor and its role.
Quantization resolve(const Settings& settings, const Tensor& tensor, Role role);

/// Returns how the scales of a quantization follow its tensor from one training step to the next.
ScalePolicy scalePolicyOf(const Settings& settings, const Quantization& quantization);

Settings settingsOf(const Quantization& quantization);
/// Returns settings in which only those that could change this quantization have a value.
Settings adjustableIn(const Quantization& quantization);

/// Throws InputError if none of `tensors` has the chosen axes. A tensor that lacks them uses its
/// last axis, so that one choice serves both a model's matrices and its vectors.
void checkAxes(const Settings& settings, const Dataset& dataset,
               const std::vector<std::size_t>& tensors);

/// A shape as three extents: before, along and after the axes that are summed over.
struct ProductView {
  std::size_t outer = 1;
  std::size_t summed = 1;
  std::size_t inner = 1;
};

ProductView productView(const Shape& shape, const Axes& axes);

/// Returns the grid that says which of a tensor's values share a scale.
TileGrid gridFor(const Shape& shape, const Quantization& quantization);

/// Returns whether one float32 scale, or none, serves the whole tensor.
bool hasOneScale(const Shape& shape, const Quantization& quantization);

/// Returns the size of the codes and the scales together.
std::size_t quantizedBytes(const Shape& shape, const Quantization& quantization);

}  // namespace taper
