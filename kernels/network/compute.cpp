#include "kernels/network/compute.h"

#include "kernels/product/operands.h"

namespace taper {

std::span<const float> Compute::tableOf(const Format& format) {
  if (format.bits > 16) {
    return {};
  }
  Array& table = tables_[&format];
  if (!table) {
    const std::span<const float> values = elementTable(format);
    table = arrayOf(std::vector(values.begin(), values.end()), {1, values.size()}, Use::Scaling);
  }
  return table.floats();
}

}  // namespace taper
