#include "engine/text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

namespace taper {

std::string numberText(double value) {
  if (!std::isfinite(value)) {
    return std::isnan(value) ? "NaN" : (value > 0 ? "Inf" : "-Inf");
  }
  const bool wholeNumber = std::fabs(value) >= 1000 && std::fabs(value) < 1e6;
  return wholeNumber ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

std::string significantText(double value) {
  const int digits = value > 0 ? 2 - static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, std::max(digits, 0));
}

std::string sqnrText(const ErrorSums& errors) {
  if (std::isinf(errors.noise)) {
    return "Inf error";
  }
  if (errors.signal == 0) {
    return errors.nonfinite > 0 ? "NaN/Inf" : "no signal";
  }
  return errors.noise == 0 ? "lossless" : fmt::format("{:.2f}", errors.sqnrDb());
}

std::string decibelsText(const ErrorSums& errors) {
  return sqnrText(errors) + (std::isfinite(errors.sqnrDb()) ? " dB" : "");
}

std::string countText(std::uint64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t end = text.size(); end > 3; end -= 3) {
    text.insert(end - 3, ",");
  }
  return text;
}

std::string countText(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", countText(count), noun, count == 1 ? "" : "s");
}

std::string shareText(std::uint64_t count, std::uint64_t total) {
  if (count == 0) {
    return "0";
  }
  const double percent = 100 * static_cast<double>(count) / static_cast<double>(total);
  return percent < 0.001 ? "<0.001%" : fmt::format("{:.{}g}%", percent, percent < 1 ? 2 : 3);
}

std::string bytesText(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 999.95 && unit + 1 < kUnits.size(); ++unit) {
    size /= 1000;
  }
  constexpr std::array kDecimals{0, 1, 1, 1, 2};
  return fmt::format("{:.{}f} {}", size, kDecimals.at(unit), kUnits.at(unit));
}

std::string listText(std::span<const std::string> items) {
  std::string text;
  for (const std::string& item : items) {
    const char* before = &item == &items.back() ? " and " : ", ";
    text += &item == items.data() ? item : before + item;
  }
  return text;
}

std::string inertText(std::string_view text) {
  return (text.find_first_of("=+-@\t\r") == 0 ? "'" : "") + std::string(text);
}

std::string printableText(std::string_view text) {
  std::string printable;
  for (const char c : text) {
    const bool control = static_cast<unsigned char>(c) < 0x20 || c == 0x7F;
    printable += control ? std::string("\uFFFD") : std::string(1, c);
  }
  return printable;
}

}  // namespace taper
