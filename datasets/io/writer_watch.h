#pragma once

// Whether another process is still at work on a file.

#include "datasets/io/file.h"

namespace taper {

/// False where the system does not say: for another user's files, and on network file systems.
bool isOpenForWriting(const Path& path);

/// Within the last two seconds.
bool hasJustChanged(const Path& path);

}  // namespace taper
