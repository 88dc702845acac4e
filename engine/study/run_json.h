#pragma once

#include "engine/study/study_run.h"

namespace taper {

/// `path` is the study's own, to which the sources are also recorded as relative.
std::string runLogToJson(const RunLog& log, const Path& path);

/// Throws InputError, naming `path`, for a log that is damaged.
RunLog runLogFromJson(std::string_view text, const Path& path);

}  // namespace taper
