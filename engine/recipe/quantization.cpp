#include "engine/recipe/quantization.h"

#include <algorithm>

#include <fmt/core.h>

#include "engine/present/text.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

using Kind = Scaling::Kind;

std::string scalingPhrase(const Quantization& quantization) {
  const Scaling& scaling = quantization.scaling;
  if (quantization.scale) {
    return "scale " + numberText(*quantization.scale);
  }
  if (scaling.kind == Kind::None) {
    return "unscaled";
  }
  std::string phrase = "per " + scaling.text();
  if (scaling.kind == Kind::Block) {
    phrase = fmt::format("per block of {}", scaling.length);
  } else if (scaling.kind == Kind::Tile) {
    phrase = fmt::format("per tile of {}×{}", scaling.channels, scaling.length);
  }
  if (quantization.format->isBlockFormat()) {
    return phrase;
  }
  if (quantization.clip.kind == Clip::Kind::Mse) {
    return phrase + " for least MSE";
  }
  const bool amax = quantization.clip.kind == Clip::Kind::Amax;
  return fmt::format("{}, {} to {}", phrase,
                     amax ? "amax" : fmt::format("percentile {}", quantization.clip.percentile),
                     numberText(quantization.target));
}

}  // namespace

std::string Quantization::description() const {
  std::string text = format->label + ", " + scalingPhrase(*this);
  text += globalScale ? ", global scale " + numberText(*globalScale) : "";
  text += pow2 ? ", powers of two" : "";
  text += mxRule == MxRule::Ceil ? ", exponents rounded up" : "";
  text += rule.mode != format->defaultRounding ? ", rounding " + roundingName(rule.mode) : "";
  text += rule.overflow == Overflow::Ieee ? ", IEEE overflow" : "";
  return text;
}

Quantization resolve(const Settings& settings, const Tensor& tensor, Role role) {
  if (settings.keep.value_or(false)) {
    return {.kept = true,
            .format = &formatNamed("fp32"),
            .scaling = {Kind::None},
            .axes = settings.axes.value_or(tensor.axes).within(tensor.shape.size())};
  }
  const Format& format = settings.formatOrDefault();
  Quantization result{
      .format = &format,
      .axes = settings.axes.value_or(tensor.axes).within(tensor.shape.size()),
      .target = isGradient(role) ? format.gradientTarget : format.target,
      .rule = {settings.rounding.value_or(format.defaultRounding),
               settings.overflow.value_or(Overflow::Saturate), settings.nanToZero.value_or(false)}};
  if (result.rule.mode == Rounding::Stochastic) {
    result.rule.seed = settings.seed.value_or(0);
  }
  if (format.isBlockFormat()) {
    result.scaling = {Kind::Block, 1, static_cast<std::size_t>(format.blockSize)};
    if (format.scaleKind == ScaleKind::Mx) {
      result.mxRule = settings.mxRule.value_or(MxRule::Floor);
    } else if (format.scaleKind == ScaleKind::Nv) {
      result.globalScale = settings.globalScale;
    }
    return result;
  }

  const bool unscaled = format.bits >= 16 && !settings.scale;
  result.scaling = settings.scaling.value_or(Scaling{unscaled ? Kind::None : Kind::Tensor});
  if (result.scaling.kind == Kind::None) {
    return result;
  }
  if (result.scaling.kind == Kind::Channel && !settings.axes) {
    result.channelAxis = tensor.channelAxis;
  }
  result.pow2 = settings.pow2.value_or(false);
  if (settings.scale) {
    result.scale = result.pow2 ? powerOfTwoBelow(*settings.scale) : *settings.scale;
  } else {
    result.clip = settings.clip.value_or(Clip{});
    result.target = settings.target.value_or(result.target);
  }
  return result;
}

ScalePolicy scalePolicyOf(const Settings& settings, const Quantization& quantization) {
  using enum AmaxRule::Kind;
  const Format& format = *quantization.format;
  if (quantization.scale || quantization.scaling.kind == Kind::None) {
    return {{Fixed, quantization.scale.value_or(1)}};
  }
  ScalePolicy policy{{quantization.pow2 ? PowerOfTwo : Target, quantization.target},
                     settings.timing.value_or(ScaleTiming())};
  if (format.scaleKind == ScaleKind::Mx) {
    policy.rule = {Mx, static_cast<float>(format.largest), quantization.mxRule};
  }
  if (policy.timing.kind != ScaleTiming::Kind::Current) {
    policy.headroom = std::exp2(settings.margin.value_or(0));
  }
  return policy;
}

Settings settingsOf(const Quantization& quantization) {
  return {.keep = quantization.kept,
          .format = quantization.format,
          .scaling = quantization.scaling,
          .axes = quantization.axes,
          .target = quantization.target,
          .scale = quantization.scale,
          .globalScale = quantization.globalScale,
          .pow2 = quantization.pow2,
          .clip = quantization.clip,
          .mxRule = quantization.mxRule,
          .rounding = quantization.rule.mode,
          .overflow = quantization.rule.overflow,
          .nanToZero = quantization.rule.nanToZero,
          .seed = quantization.rule.seed};
}

Settings adjustableIn(const Quantization& quantization) {
  using Kind = Scaling::Kind;
  if (quantization.kept) {
    return {.keep = true};
  }
  Settings settings = settingsOf(quantization);
  const auto keepIf = [](auto& setting, bool matters) {
    if (!matters) {
      setting.reset();
    }
  };
  const bool ownScales = quantization.format->isBlockFormat();
  const Kind kind = quantization.scaling.kind;
  const bool scaled = !ownScales && kind != Kind::None;
  settings.scale = 1;
  keepIf(settings.scaling, !ownScales);
  keepIf(settings.axes, kind != Kind::None && kind != Kind::Tensor);
  keepIf(settings.target, scaled && quantization.clip.kind != Clip::Kind::Mse);
  keepIf(settings.scale, !ownScales);
  settings.globalScale = 1;
  keepIf(settings.globalScale, quantization.format->scaleKind == ScaleKind::Nv);
  keepIf(settings.pow2, scaled);
  keepIf(settings.clip, scaled);
  keepIf(settings.mxRule, quantization.format->scaleKind == ScaleKind::Mx);
  keepIf(settings.seed, quantization.rule.mode == Rounding::Stochastic);
  return settings;
}

void checkAxes(const Settings& settings, const Dataset& dataset,
               const std::vector<std::size_t>& tensors) {
  const Axes axes = settings.axes.value_or(Axes{});
  if (std::ranges::none_of(tensors, [&](std::size_t index) {
        return axes.fits(dataset.tensors[index].shape.size());
      })) {
    refuse(dataset.title, "no tensor has axis " + axes.text());
  }
}

ProductView productView(const Shape& shape, const Axes& axes) {
  ProductView view;
  int axis = 0;
  for (const std::size_t extent : shape) {
    if (axis < axes.first) {
      view.outer *= extent;
    } else {
      (axis <= axes.last ? view.summed : view.inner) *= extent;
    }
    ++axis;
  }
  return view;
}

TileGrid gridFor(const Shape& shape, const Quantization& quantization) {
  const auto [outer, summed, inner] = productView(shape, quantization.axes);
  const Scaling& scaling = quantization.scaling;
  const std::size_t count = outer * summed * inner;
  if (scaling.kind == Kind::None || scaling.kind == Kind::Tensor) {
    return TileGrid::single(count);
  }
  if (const auto axis = quantization.channelAxis;
      axis && scaling.kind == Kind::Channel && count > 0) {
    const int at = static_cast<int>(*axis);
    const auto [before, channels, after] = productView(shape, {at, at});
    return {1, before, channels * after, before, after};
  }
  const std::size_t length =
      scaling.kind == Kind::Channel ? std::max<std::size_t>(summed, 1) : scaling.length;
  if (inner == 1) {
    // Tiles stay within each matrix of a stack, such as each expert's.
    const bool stacked = scaling.channels > 1 && quantization.axes.first > 1 && count > 0;
    const std::size_t rows = stacked ? shape[quantization.axes.first - 1] : outer;
    return {stacked ? outer / rows : 1, rows, summed, scaling.channels, length};
  }
  return {outer, summed, inner, length, scaling.channels};
}

bool hasOneScale(const Shape& shape, const Quantization& quantization) {
  return !quantization.format->isBlockFormat() && gridFor(shape, quantization).tileCount() <= 1;
}

std::size_t quantizedBytes(const Shape& shape, const Quantization& quantization) {
  const Format& format = *quantization.format;
  const TileGrid grid = gridFor(shape, quantization);
  const std::size_t scales = quantization.scaling.kind == Kind::None ? 0 : grid.tileCount();
  return divideRoundingUp(grid.valueCount() * format.bits, 8) +
         scales * scaleBits(format.scaleKind) / 8 +
         (format.scaleKind == ScaleKind::Nv && scales > 0 ? sizeof(float) : 0);
}

}  // namespace taper
