#pragma once

// These implement `Compute::findMaxima` and `Compute::encode` on all of the CPU's threads.

#include "kernels/formats/codec.h"
#include "kernels/network/array.h"

namespace taper {

void findOperandMaxima(const Source& source, std::span<const Operand> targets,
                       SiteStatistics& statistics);

void encodeOperands(const Source& source, std::span<const Operand> targets, const Codec& codec,
                    SiteStatistics& statistics);

}  // namespace taper
