#pragma once

#include <optional>

#include "engine/study/study.h"

namespace taper {

/// A draft holds the choices in a window that are saved nowhere else. It holds no results.
struct Draft {
  Sources sources;  ///< What to open again: the tensors, or their study.
  std::optional<Study> study;
  std::vector<Recipe> shelf;  ///< The pages' recipes, which only the first release put in a draft.
};

/// These two save and load a draft, and throw InputError. docs/files.md describes the format.
void saveDraft(const Draft& draft, const Path& path);
Draft loadDraft(const Path& path);

}  // namespace taper
