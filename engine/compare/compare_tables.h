#pragma once

// A comparison in words and tables, for the command and the window alike.

#include "engine/compare/comparison.h"
#include "engine/tables.h"

namespace taper {

/// "npu against cpu".
std::string comparisonTitle(const Comparison& comparison);

/// One word: "identical", "within", "noise", "beyond", "nonfinite" or "shape".
std::string outcomeName(Outcome outcome);

/// What a reader needs first.
struct Finding {
  std::string heading;
  std::string text;
};

/// The verdict; then the first divergence, its cause and fix, the devices and so on, if there are
/// any. Last come the verdict and the divergence after a fix.
std::vector<Finding> findingsOf(const Comparison& comparison, const Comparison* fixed = nullptr);

enum class Columns : std::uint8_t { Main, All };

/// A row for each tensor, in the order of execution.
Table comparisonTable(const Comparison& comparison, Columns columns);
/// The same tensors' errors before a fix and after it.
Table fixTable(const Comparison& before, const Comparison& after);
Table wrongCodesTable(const WrongCodes& wrong);

}  // namespace taper
