#pragma once

#include <optional>
#include <span>

#include "app/cli/options.h"

namespace taper {

/// Nothing if help or the version was asked for and printed. Throws InputError for bad usage.
std::optional<Options> parseCommandLine(std::span<char*> arguments);

}  // namespace taper
