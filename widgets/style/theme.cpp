#include "widgets/style/theme.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string_view>

namespace taper {
namespace {

struct FormatColor {
  std::string_view format;
  QRgb onLight;
  QRgb onDark;
};

constexpr std::array<FormatColor, 20> kColors{{
    {"", 0x30343A, 0xE8EAED},           {"hif8", 0x0072B2, 0x56B4E9},
    {"e4m3", 0xD55E00, 0xF2853A},       {"e5m2", 0x009E73, 0x2CC79B},
    {"int8", 0xCC79A7, 0xE59AC4},       {"mxfp8", 0xE69F00, 0xF0C942},
    {"bf16", 0x56B4E9, 0xA9DCF8},       {"fp16", 0x7B5CC4, 0xAE95EE},
    {"hif4", 0x332288, 0x8C8CF5},       {"nvfp4", 0x117733, 0x6CCB6C},
    {"mxfp4", 0x882255, 0xEE6E9E},      {"int4", 0x999933, 0xC9C95F},
    {"mxfp6", 0x44AA99, 0x7ADCCB},      {"e4m3-ieee", 0x8C510A, 0xD8A365},
    {"e4m3fnuz", 0xCC3311, 0xFF7A66},   {"e5m2fnuz", 0x005A5A, 0x4FB3B3},
    {"mxfp8-e5m2", 0xA07800, 0xE0D090}, {"mxfp6-e3m2", 0xAA4499, 0xD98BE0},
    {"tf32", 0x5D6D7E, 0xAAB7C4},       {"fp32", 0x777777, 0xBBBBBB},
}};

QPalette paletteOf(const QColor& window, const QColor& base, const QColor& text,
                   const QColor& faint, const QColor& highlight) {
  QPalette palette(window, window);
  palette.setColor(QPalette::Base, base);
  palette.setColor(QPalette::AlternateBase, window);
  palette.setColor(QPalette::Highlight, highlight);
  palette.setColor(QPalette::HighlightedText, Qt::white);
  palette.setColor(QPalette::PlaceholderText, faint);
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
    palette.setColor(role, text);
    palette.setColor(QPalette::Disabled, role, faint);
  }
  return palette;
}

}  // namespace

Theme Theme::light() {
  return {false, Qt::white, 0x1F2328, 0x636C76, 0xE6E8EB, 0x8C959F, 0xCF222E, 0x1B7F93};
}

Theme Theme::of(const QPalette& palette) {
  if (palette.color(QPalette::Base).lightness() >= 128) {
    return light();
  }
  return {true,    palette.color(QPalette::Base), 0xE8EAED, 0xA0A7B0, 0x363A40, 0x8C959F, 0xFF7B72,
          0x5CC8DB};
}

int styleIndexOf(const Format* format) {
  constexpr int kMainFormats = 6;
  const std::string_view name = format != nullptr ? std::string_view(format->name) : "";
  const auto* known = std::ranges::find(kColors, name, &FormatColor::format);
  if (known != kColors.end()) {
    return static_cast<int>(known - kColors.begin());
  }
  // A custom format borrows the style of a less common one, chosen by a hash of its name.
  const unsigned hash = std::accumulate(name.begin(), name.end(), 0U,
                                        [](unsigned sum, char c) { return 31 * sum + c; });
  return kMainFormats + static_cast<int>(hash % (kColors.size() - kMainFormats));
}

QColor Theme::colorOf(const Format* format, int shade) const {
  const FormatColor& colors = kColors.at(styleIndexOf(format));
  const QColor own = dark ? colors.onDark : colors.onLight;
  if (shade <= 0) {
    return own;
  }
  // Odd shades move toward the text's colour and even ones toward the background's. Each shifts the
  // hue its own way.
  constexpr std::array kHueShifts{0.07F, 0.95F, 0.94F, 0.04F};
  const bool strong = shade % 2 == 1;
  const float lightness =
      own.lightnessF() + (strong == dark ? 0.2F : -0.16F) * (strong || dark ? 1 : 1.4F);
  const float hue = std::fmod(
      std::max(own.hslHueF(), 0.0F) + kHueShifts.at((shade - 1) % kHueShifts.size()), 1.0F);
  return QColor::fromHslF(hue, own.hslSaturationF() * 0.7F,
                          std::clamp(lightness + (strong && !dark ? 0.1F : 0), 0.1F, 0.85F));
}

QColor Theme::colorOfPart(int part) const {
  // The colours are from Paul Tol's muted scheme.
  constexpr std::array<QRgb, 6> kParts{0x44AA99, 0x882255, 0xDDCC77, 0x5D6D7E, 0x88CCEE, 0xBBBBBB};
  const QColor color = kParts.at(part % kParts.size());
  return dark && color.lightness() < 120 ? color.lighter(140) : color;
}

QPalette lightPalette() {
  return paletteOf(0xF3F4F6, Qt::white, 0x1F2328, 0x7D858F, 0x2F6FB3);
}

QPalette darkPalette() {
  return paletteOf(0x2B2E33, 0x1E2023, 0xE8EAED, 0x8E959E, 0x2F6FB3);
}

}  // namespace taper
