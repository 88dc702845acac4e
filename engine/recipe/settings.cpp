#include "engine/recipe/settings.h"

#include <array>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

constexpr std::array kRoundingNames{"even", "away", "zero", "stochastic", "hybrid", "hybrid-amct"};

std::optional<float> parsePositive(std::string_view text) {
  const float number = parseNumber<float>(text).value_or(0);
  return std::isnormal(number) && number > 0 ? std::optional(number) : std::nullopt;
}

/// Returns what follows `prefix`, or "" if `text` does not start with it.
std::string_view after(std::string_view prefix, std::string_view text) {
  return text.starts_with(prefix) ? text.substr(prefix.size()) : "";
}

std::optional<Scaling> parseScaling(std::string_view text) {
  using enum Scaling::Kind;
  for (const Scaling plain : {Scaling{None}, Scaling{Tensor}, Scaling{Channel}}) {
    if (text == plain.text()) {
      return plain;
    }
  }
  const auto size = [](std::string_view digits) {
    return parseNumber<std::uint32_t>(digits).value_or(0);
  };
  if (const std::size_t length = size(after("block:", text)); length > 0) {
    return Scaling{Block, 1, length};
  }
  const std::string_view tile = after("tile:", text);
  const std::size_t cross = tile.find('x');
  const Scaling scaling{Tile, size(tile.substr(0, cross)), size(tile.substr(cross + 1))};
  const bool valid = cross != std::string_view::npos && scaling.channels > 0 && scaling.length > 0;
  return valid ? std::optional(scaling) : std::nullopt;
}

std::optional<Clip> parseClip(std::string_view text) {
  if (text == "amax" || text == "mse") {
    return Clip{text == "mse" ? Clip::Kind::Mse : Clip::Kind::Amax};
  }
  const double percentile = parseNumber<double>(after("percentile:", text)).value_or(0);
  const bool valid = percentile > 0 && percentile <= 100;
  return valid ? std::optional(Clip{Clip::Kind::Percentile, percentile}) : std::nullopt;
}

std::optional<ScaleTiming> parseTiming(std::string_view text) {
  using enum ScaleTiming::Kind;
  const std::string_view kind = text.substr(0, text.find(':'));
  const bool byDefault = kind == text;
  const std::string_view number = text.substr(text.find(':') + 1);
  if (kind == "delayed" || kind == "periodic") {
    const std::uint16_t defaultLength = kind == "delayed" ? 1024 : 10;
    const std::uint16_t length =
        byDefault ? defaultLength : parseNumber<std::uint16_t>(number).value_or(0);
    const ScaleTiming timing{kind == "delayed" ? Delayed : Periodic, length};
    return length > 0 ? std::optional(timing) : std::nullopt;
  }
  const float momentum = byDefault ? 0.99F : parseNumber<float>(number).value_or(1);
  if (kind == "momentum" && momentum >= 0 && momentum < 1) {
    return ScaleTiming{Momentum, 1, momentum};
  }
  return text == "current" ? std::optional(ScaleTiming()) : std::nullopt;
}

std::optional<float> parseMargin(std::string_view text) {
  const float octaves = parseNumber<float>(text).value_or(-1);
  return octaves >= 0 && octaves <= 32 ? std::optional(octaves) : std::nullopt;
}

template <class Value>
std::string textOf(const Value& value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return fmt::format("{}", value);
  } else {
    return value.text();
  }
}

template <class Value, class Read>
Field<Settings> setting(std::optional<Value> Settings::* member, Read read, FieldInfo info) {
  info.type = std::is_arithmetic_v<Value> ? FieldInfo::Type::Number : FieldInfo::Type::Text;
  return optionalField(member, read, textOf<Value>, info);
}

/// Makes a field for an enumeration or a bool, whose values are in the order of `info.choices`.
template <class Choice>
Field<Settings> choiceSetting(std::optional<Choice> Settings::* member, FieldInfo info) {
  const bool isFlag = std::is_same_v<Choice, bool>;
  info.type = isFlag ? FieldInfo::Type::Flag : FieldInfo::Type::Text;
  info.choices = isFlag ? std::vector<std::string>{"false", "true"} : info.choices;
  const auto read = [names = info.choices](std::string_view text) -> std::optional<Choice> {
    const auto found = std::ranges::find(names, text);
    return found != names.end() ? std::optional(static_cast<Choice>(found - names.begin()))
                                : std::nullopt;
  };
  const auto write = [names = info.choices](Choice choice) {
    return names.at(static_cast<std::size_t>(choice));
  };
  return optionalField(member, read, write, info);
}

Field<Settings> formatSetting() {
  FieldInfo info{
      "format", "Format", "The number format; 'taper formats' lists them", {}, "a format's name"};
  std::ranges::transform(builtInFormats(), std::back_inserter(info.choices), &Format::name);
  return optionalField(
      &Settings::format, [](std::string_view text) { return std::optional(&formatNamed(text)); },
      [](const Format* format) { return format->name; }, info);
}

}  // namespace

std::string Scaling::text() const {
  constexpr std::array kForms{"none", "tensor", "channel", "block:{1}", "tile:{0}x{1}"};
  return fmt::format(fmt::runtime(kForms.at(static_cast<std::size_t>(kind))), channels, length);
}

std::string Clip::text() const {
  if (kind == Kind::Percentile) {
    return fmt::format("percentile:{}", percentile);
  }
  return kind == Kind::Mse ? "mse" : "amax";
}

std::string roundingName(Rounding rounding) {
  return kRoundingNames.at(static_cast<std::size_t>(rounding));
}

std::string timingText(const ScaleTiming& timing) {
  constexpr std::array kForms{"current", "delayed:{0}", "momentum:{1}", "periodic:{0}"};
  return fmt::format(fmt::runtime(kForms.at(static_cast<std::size_t>(timing.kind))), timing.length,
                     timing.momentum);
}

const Format& Settings::formatOrDefault() const {
  return *format.value_or(builtInFormats().data());
}

void Settings::overlay(const Settings& top) {
  if (top.format && *top.format != &formatOrDefault()) {
    target.reset();
    globalScale.reset();
    scale.reset();
  }
  if (top.scaling || top.target || top.clip) {
    scale.reset();
  }
  if (top.scale) {
    scaling.reset();
  }
  for (const Field<Settings>& field : settingFields().all) {
    field.overlay(top, *this);
  }
}

void Settings::check() const {
  if (scale && scaling && scaling->kind != Scaling::Kind::Tensor) {
    throw InputError("a scale by hand is one for the whole tensor, so it cannot go with scaling '" +
                     scaling->text() + "'; set a target instead");
  }
}

const Fields<Settings>& settingFields() {
  static const Fields<Settings> kFields{{
      formatSetting(),
      setting(&Settings::scaling, parseScaling,
              {"scaling",
               "Scaling",
               "Which values share a scale",
               {"none", "tensor", "channel", "block:32", "block:128", "tile:128x128"},
               "none, tensor, channel, block:32 or tile:128x128"}),
      setting(&Settings::axes, Axes::parse,
              {"axis",
               "Axis",
               "The axis that the matrix product sums over; channels and blocks run along it",
               {"-1", "0", "1"},
               "an axis such as 0 or -1, or a range such as 1..3"}),
      setting(&Settings::target, parsePositive,
              {"target",
               "Target",
               "Where scaling puts the largest magnitude; each format has its own default",
               {"1", "15", "224", "448", "32768"},
               "a positive number"}),
      setting(&Settings::scale, parsePositive,
              {"scale",
               "Scale",
               "One scale for the whole tensor, chosen by hand",
               {"1"},
               "a positive number"}),
      setting(&Settings::globalScale, parsePositive,
              {"global-scale",
               "Global scale",
               "NVFP4's scale for the whole tensor; by default 2688 over its amax",
               {"1"},
               "a positive number"}),
      choiceSetting(&Settings::pow2, {"pow2", "Power of 2", "Round scales down to powers of two"}),
      setting(&Settings::clip, parseClip,
              {"clip",
               "Clip by",
               "Scale by the largest magnitude, by a percentile, or for the least squared error",
               {"amax", "percentile:99.99", "percentile:99.9", "mse"},
               "amax, percentile:99.99 or mse"}),
      optionalField(&Settings::timing, parseTiming, timingText,
                    {"timing",
                     "Timing",
                     "Which amax sets a scale in training and replays: this step's, the greatest "
                     "of the last ones, their moving average, or that of every so many steps",
                     {"current", "delayed:1024", "delayed:16", "momentum:0.99", "periodic:10"},
                     "current, delayed:1024, momentum:0.99 or periodic:10"}),
      setting(&Settings::margin, parseMargin,
              {"margin",
               "Margin",
               "Divides a scale that comes from earlier steps by 2 to this power",
               {"0", "0.5", "1", "2"},
               "a number from 0 to 32"}),
      choiceSetting(
          &Settings::mxRule,
          {"mx-rule",
           "MX rule",
           "How MX formats round a block's exponent: floor as OCP, ceil as Transformer Engine",
           {"floor", "ceil"}}),
      choiceSetting(&Settings::rounding,
                    {"rounding",
                     "Rounding",
                     "How values between two codes round; away for HiF8 and HiF4, else even",
                     {kRoundingNames.begin(), kRoundingNames.end()}}),
      choiceSetting(&Settings::overflow, {"overflow",
                                          "Overflow",
                                          "Whether too large a value clips, or becomes Inf or NaN",
                                          {"saturate", "ieee"}}),
      choiceSetting(&Settings::nanToZero, {"nan-to-zero", "NaN to 0", "Store NaN as zero"}),
      choiceSetting(&Settings::keep,
                    {"keep", "Keep FP32", "Leave the tensor in FP32, whatever else is set"}),
      setting(&Settings::seed, parseNumber<std::uint32_t>,
              {"seed",
               "Seed",
               "The seed of stochastic rounding",
               {"1", "2"},
               "a whole number below 2^32"}),
  }};
  return kFields;
}

std::string settingsText(const Settings& settings, std::string_view between,
                         std::string_view equals) {
  std::vector<std::string> parts;
  for (const Field<Settings>& field : settingFields().all) {
    if (field.isSet(settings)) {
      parts.push_back(fmt::format("{}{}{}", field.info.name, equals, field.get(settings)));
    }
  }
  return fmt::to_string(fmt::join(parts, between));
}

std::string rivalText(const Settings& settings) {
  return settingsText(settings, ",", "=").substr(settings.format ? std::strlen("format=") : 0);
}

Settings rivalFromText(std::string_view text) {
  Settings settings;
  for (const std::string& part : splitList(text, ",")) {
    const std::size_t equals = part.find('=');
    settingFields()
        .named(equals == std::string::npos ? "format" : part.substr(0, equals))
        .set(settings, part.substr(equals + 1));
  }
  settings.check();
  return settings;
}

}  // namespace taper
