#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/scaling/recipe.h"
#include "engine/workspace.h"

namespace taper {

struct CastRequest {
  Recipe recipe;
  std::vector<std::size_t> tensors;
  Path output;
  bool asValues = false;  ///< The rounded values as float32, in place of codes and scales.
};

struct CastTensor {
  std::string name;
  std::optional<Quantization> quantization;  ///< None for integers, which pass through.
  ErrorSums errors;
  std::size_t bytes = 0;
};

struct CastResult {
  std::vector<CastTensor> tensors;
  std::vector<Skipped> skipped;  ///< Those that turned out to be unreadable.
  std::size_t fileBytes = 0;
  std::string device;
};

/// Writes the quantized tensors to a file that opens again with the same values. If it throws, an
/// earlier file of that name stays as it was.
CastResult castTensors(Workspace& workspace, const CastRequest& request, const Job& job);

}  // namespace taper
