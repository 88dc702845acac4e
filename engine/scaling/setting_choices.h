#pragma once

#include "engine/fields.h"
#include "engine/scaling/settings.h"

namespace taper {

/// A setting as a form offers it.
FieldInfo infoOf(const SettingField& setting);

}  // namespace taper
