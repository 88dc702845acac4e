#pragma once

// Each of Taper's parsers as a function of bytes, for libFuzzer and for seeded damage alike.

#include <map>
#include <string>
#include <string_view>

namespace taper {

/// It may do anything with its input but crash, hang, or throw what is not an InputError.
using FuzzTarget = void (*)(std::string_view input);

/// By the names of their folders of seeds.
const std::map<std::string, FuzzTarget>& fuzzTargets();

/// Passes over an InputError.
void feed(FuzzTarget target, std::string_view input);

}  // namespace taper
