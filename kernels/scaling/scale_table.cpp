#include "kernels/scaling/scale_table.h"

#include "kernels/base/float_bits.h"
#include "kernels/scaling/scale_rules.h"

namespace taper {

ScaleTable ScaleTable::single(std::size_t count, float scale) {
  return {.grid = TileGrid::single(count), .words = {bitsOf(scale)}};
}

void ScaleTable::append(const ScaleTable& next) {
  if (words.empty()) {
    *this = next;
  } else {
    words.insert(words.end(), next.words.begin(), next.words.end());
  }
}

bool ScaleTable::isUnscaled() const {
  return kind == ScaleKind::Float && grid.tileCount() == 1 && scaleOf(0) == 1;
}

float ScaleTable::scaleOf(std::size_t tile) const {
  const std::uint32_t word = words[tile - firstTile];
  switch (kind) {
    case ScaleKind::Mx:
      return mxScale(word);
    case ScaleKind::Nv:
      return narrowToFloat(static_cast<double>(global) / nvDivisor(word));
    case ScaleKind::Hif4:
      return hif4Scale(word & 0xFF, 0);
    case ScaleKind::Float:
      break;
  }
  return floatFromBits(word);
}

}  // namespace taper
