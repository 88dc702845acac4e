#pragma once

// These functions format numbers and names, so that tables, charts and the window all agree.

#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/statistics/error_sums.h"

namespace taper {

struct Tensor;

/// Formats a number with four significant digits.
std::string numberText(double value);
/// Keeps three significant digits, trailing zeros included, and all digits before the point.
std::string significantText(double value);
/// Formats a measurement as "0.00644 ± 0.00008", or without an error, as "0.00644".
std::string measuredText(double value, double error);

/// Formats an SQNR as "31.52", or if it is not finite, as "lossless", "Inf error" or "no signal".
std::string sqnrText(const ErrorSums& errors);
/// Works like `sqnrText`, but puts "dB" after a number.
std::string decibelsText(const ErrorSums& errors);
/// Formats a count with commas: "1,048,576".
std::string countText(std::uint64_t count);
/// Formats a count with its noun: "1 tensor", "1,024 tensors".
std::string countText(std::uint64_t count, std::string_view noun);
/// Formats a share of `total`, such as "0.25%". Only a count of zero gives "0".
std::string shareText(std::uint64_t count, std::uint64_t total);
/// Formats a size in powers of 1000: "137.0 MB".
std::string bytesText(std::uint64_t bytes);

/// Returns a tensor's type, such as "bf16", or "int4" with the name of its layout in brackets.
std::string schemeText(const Tensor& tensor);
/// Returns `schemeText`, followed by the bits per value if the tensor is quantized: ", 4.16 bits".
std::string storageText(const Tensor& tensor);

/// Returns a message that says how much memory was needed, as far as that is known.
std::string outOfMemoryText(const std::bad_alloc& error);

/// Returns a name's letters and digits in lower case, so that "My Net 2" finds "my-net-2".
std::string lookupKey(std::string_view name);

/// Returns the present local time, in a layout of `strftime`.
std::string localTimeText(const char* layout);

/// Adds a note, unless it is empty or there already.
void addOnce(std::vector<std::string>& notes, const std::string& note);

/// Joins items as in a sentence: "a", "a and b", "a, b and c".
std::string listText(std::span<const std::string> items);

/// Puts an apostrophe before text that a spreadsheet would otherwise run as a formula.
std::string inertText(std::string_view text);
/// Makes text safe for one line of a terminal or a label: control characters, direction marks and
/// bytes that are not UTF-8 become U+FFFD.
std::string printableText(std::string_view text);

/// Escapes the same characters in JSON, so that it is safe to show and loses nothing.
std::string printableJson(std::string_view json);

}  // namespace taper
