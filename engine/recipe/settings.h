#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "datasets/tensor/roles.h"
#include "engine/present/fields.h"
#include "kernels/formats/rounding.h"
#include "kernels/scaling/scale_rules.h"
#include "kernels/scaling/scale_timing.h"

namespace taper {

/// Says which values share a scale.
struct Scaling {
  enum class Kind : std::uint8_t { None, Tensor, Channel, Block, Tile };

  Kind kind = Kind::Tensor;
  std::size_t channels = 1;  ///< A tile's extent across channels.
  std::size_t length = 1;    ///< A block's or a tile's extent along the summed axis.

  /// Returns text such as "none", "tensor", "channel", "block:32" or "tile:128x128".
  std::string text() const;

  bool operator==(const Scaling&) const = default;
};

/// Says which magnitude a scale maps to the target.
struct Clip {
  enum class Kind : std::uint8_t { Amax, Percentile, Mse };

  Kind kind = Kind::Amax;
  double percentile = 100;

  /// Returns text such as "amax", "percentile:99.99" or "mse".
  std::string text() const;

  bool operator==(const Clip&) const = default;
};

std::string roundingName(Rounding rounding);
/// Returns text such as "current", "delayed:1024", "momentum:0.99" or "periodic:10".
std::string timingText(const ScaleTiming& timing);

/// One layer of quantization settings. A setting that is not set comes from the layer below, and in
/// the end from the format's defaults.
struct Settings {
  std::optional<bool> keep;  ///< Leave the tensor in FP32, whatever else is set.
  std::optional<const Format*> format;
  std::optional<Scaling> scaling;
  std::optional<Axes> axes;
  std::optional<float> target;
  std::optional<float> scale;        ///< A manual scale for the whole tensor.
  std::optional<float> globalScale;  ///< NVFP4's scale for the whole tensor.
  std::optional<bool> pow2;
  std::optional<Clip> clip;
  std::optional<MxRule> mxRule;
  std::optional<Rounding> rounding;
  std::optional<Overflow> overflow;
  std::optional<bool> nanToZero;
  std::optional<std::uint32_t> seed;
  // Timing and margin act over the steps of training or a replay. One dump uses its own amax.
  std::optional<ScaleTiming> timing;
  std::optional<float> margin;  ///< The headroom above a remembered amax, in octaves.

  /// Returns the format, which is HiF8 unless it is set.
  const Format& formatOrDefault() const;

  /// Lays `top` over these settings, and drops what it makes meaningless: a scale and a target
  /// belong to their format, and a manual scale gives way to any new rule for choosing a scale.
  void overlay(const Settings& top);

  /// Throws InputError if the settings contradict each other.
  void check() const;

  bool operator==(const Settings&) const = default;
};

const Fields<Settings>& settingFields();

/// Returns the settings that are set, as text such as "format e4m3, target 100".
std::string settingsText(const Settings& settings, std::string_view between = ", ",
                         std::string_view equals = " ");

/// These two write and parse a format with settings: "e4m3,target=100". Parsing throws InputError.
std::string rivalText(const Settings& settings);
Settings rivalFromText(std::string_view text);

}  // namespace taper
