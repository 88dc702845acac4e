#pragma once

#include "engine/training/task.h"

namespace taper {

/// The settings' pretrained model on a text or a time series, whose last tenth is held out.
std::unique_ptr<Task> makeFineTuningTask(const Path& data, const TrainSettings& settings,
                                         const Job& job);

}  // namespace taper
