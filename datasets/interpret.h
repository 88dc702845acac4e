#pragma once

#include <string_view>

#include "datasets/tensor.h"

namespace taper {

/// Turns one file's raw entries into what the user means by them. Codes that Taper wrote are
/// joined with their scales, untyped codes are read as `readAs` or skipped, and every tensor gets
/// a role and axes: from its note, else from `modelType` and its name.
void interpret(Dataset& dataset, const Format* readAs, std::string_view modelType);

}  // namespace taper
