#pragma once

// Each check runs one of a device's operations on seeded values, and compares the result with the
// scalar reference or float64. It returns the first difference, or "" if there is none.

#include <cstdint>
#include <span>
#include <string>

#include "kernels/device/device.h"

namespace taper {

enum class Depth : std::uint8_t {
  Short,  ///< A few cases of each kernel.
  Full,   ///< Every format, scaling, rounding, type of source and activation.
};

/// The checks of passes use over twice this many values, so this slab size gives several slabs.
constexpr std::size_t kCheckedSlab = 4501;

std::string checkRange(Device& device, Depth depth);
std::string checkSketch(Device& device, Depth depth);
std::string checkTileMaxima(Device& device, Depth depth);
std::string checkQuantize(Device& device, Depth depth);
std::string checkDecode(Device& device, Depth depth);

std::string checkCodedFfn(Device& device, const FfnMethod& method,
                          std::span<const std::size_t> tokenCounts, Depth depth);
std::string checkBaselines(Device& device, Depth depth);
std::string checkTraining(Device& device, Depth depth);

}  // namespace taper
