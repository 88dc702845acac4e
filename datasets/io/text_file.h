#pragma once

#include <string>

#include "datasets/io/file.h"

namespace taper {

/// A whole file without its byte order mark, and in UTF-8 if that mark says UTF-16. Throws
/// InputError if it has more than `mostBytes`; `kind` is then what it was to be: "a JSON file".
std::string readTextFile(const Path& path, std::size_t mostBytes, std::string_view kind);

}  // namespace taper
