#pragma once

#include "engine/training/task.h"

namespace taper {

/// Makes the task of fine-tuning the settings' model, with the last tenth of the data held out.
std::unique_ptr<Task> makeFineTuningTask(const Path& data, const TrainSettings& settings,
                                         Device& device, const Job& job);

}  // namespace taper
