#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace taper {

/// GoogleTest takes no hyphen in a parameter's name.
inline std::string testName(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '-', '_');
  return text;
}

}  // namespace taper
