#include "kernels/scaling/scale_rules.h"

namespace taper {

int scaleBits(ScaleKind kind) {
  return kind == ScaleKind::Mx || kind == ScaleKind::Nv ? 8 : 32;
}

float nvGlobalScale(float tensorAmax) {
  return scaleFor(tensorAmax, 448.0F * 6.0F, false);
}

}  // namespace taper
