#include "kernels/network/array.h"

#include "kernels/product/operands.h"

namespace taper {

TileGrid gridOf(const Extents& extents, Summed summed, std::size_t lanes, std::size_t terms) {
  const bool byRows = summed == Summed::Columns;
  return {extents.matrices, extents.rows, extents.columns,
          std::min(byRows ? lanes : terms, extents.rows),
          std::min(byRows ? terms : lanes, extents.columns)};
}

bool Operand::suitsBf16() const {
  return format == nullptr ? elements.elementSize == kBf16Size
                           : elements.elementSize == 1 && fitsBf16(*format);
}

OperandView Operand::view() const {
  OperandView result{.table = table, .scales = scales.floats(), .grid = grid};
  if (elements.elementSize == 1) {
    result.bytes = elements.as<std::uint8_t>();
  } else {
    result.wide = elements.values();
  }
  return result;
}

}  // namespace taper
