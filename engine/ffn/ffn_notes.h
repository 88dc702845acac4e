#pragma once

#include <string>
#include <vector>

#include "engine/ffn/ffn_sweep.h"

namespace taper {

/// What a reader of the figures so far should know. The input repeats after `inputTokens`.
std::vector<std::string> notesOn(const FfnSweep& sweep, const FfnRequest& request,
                                 std::size_t inputTokens);

}  // namespace taper
