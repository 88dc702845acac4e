#include "engine/present/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include <fmt/core.h>
#include <utf8proc.h>

#include "datasets/tensor/tensor.h"
#include "kernels/base/out_of_memory.h"
#include "kernels/cpu/host.h"

namespace taper {

namespace {

/// Controls can drive a terminal, direction marks can reorder the text around a name, and XML
/// refuses U+FFFE and U+FFFF.
bool isUnprintable(char32_t c) {
  const bool isControl = c < 0x20 || (c >= 0x7F && c <= 0x9F) || c == 0x2028 || c == 0x2029;
  const bool setsDirection = c == 0x061C || c == 0x200E || c == 0x200F ||
                             (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return isControl || setsDirection || c == 0xFFFE || c == 0xFFFF;
}

/// Replaces each unprintable character. A byte that is not UTF-8 goes to `replacement` as U+FFFD.
std::string withUnprintablesAs(std::string_view text, std::string (*replacement)(char32_t)) {
  std::string printable;
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
    const std::size_t taken = length > 0 ? length : 1;
    if (length <= 0 || isUnprintable(character)) {
      printable += replacement(length > 0 ? character : 0xFFFD);
    } else {
      printable += text.substr(0, taken);
    }
    text.remove_prefix(taken);
  }
  return printable;
}

}  // namespace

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

std::string schemeText(const Tensor& tensor) {
  return tensor.typeName() + (tensor.scheme().empty() ? "" : " (" + tensor.scheme() + ")");
}

std::string storageText(const Tensor& tensor) {
  return schemeText(tensor) +
         (tensor.quantized ? fmt::format(", {:.2f} bits", tensor.bitsPerValue()) : "");
}

std::string outOfMemoryText(const std::bad_alloc& error) {
  const auto* known = dynamic_cast<const OutOfMemory*>(&error);
  const std::size_t more = known != nullptr ? known->bytes : 0;
  return fmt::format("out of memory: this needed at least {}{}", bytesText(peakMemory() + more),
                     more > 0 ? ", and could not get the last " + bytesText(more) : "");
}

std::string lookupKey(std::string_view name) {
  std::string key;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) {
      key += static_cast<char>(std::tolower(c));
    }
  }
  return key;
}

std::string measuredText(double value, double error) {
  if (!std::isnormal(error) || !std::isfinite(value)) {
    return fmt::format("{:.3g}", value);
  }
  if (std::fabs(value) < 1e-4) {
    return fmt::format("{:.3g} ± {:.1g}", value, error);
  }
  const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(error))));
  return fmt::format("{:.3g} ± {:.{}f}", value, error, decimals);
}

std::string localTimeText(const char* layout) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), layout, &local)};
}

void addOnce(std::vector<std::string>& notes, const std::string& note) {
  if (!note.empty() && std::ranges::count(notes, note) == 0) {
    notes.push_back(note);
  }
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
  return withUnprintablesAs(text, [](char32_t) { return std::string("\uFFFD"); });
}

std::string printableJson(std::string_view json) {
  // The library has escaped the C0 controls in strings, so a line feed is part of the layout.
  return withUnprintablesAs(json, [](char32_t character) {
    return character == '\n' ? "\n" : fmt::format("\\u{:04x}", static_cast<unsigned>(character));
  });
}

}  // namespace taper
