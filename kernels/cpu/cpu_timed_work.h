#pragma once

#include "kernels/device/timed_work.h"

namespace taper {

std::vector<TimedWork> cpuTimedWork(std::span<const float> values);

}  // namespace taper
