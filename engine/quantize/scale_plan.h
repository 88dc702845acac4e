#pragma once

#include <vector>

#include "engine/quantize/workspace.h"
#include "kernels/scaling/scale_table.h"

namespace taper {

/// Works out a tensor's scales a band at a time, so that they need not all be in memory.
class ScalePlan {
public:
  /// Reads the whole tensor if its scales depend on all of it.
  ScalePlan(const TensorHandle& handle, const Quantization& quantization, const Job& job);

  /// Returns the bands that cover `values`, in order.
  std::vector<Band> bandsOver(IndexRange values) const;
  ScaleTable scalesOf(const Band& band, const Job& job) const;
  /// Returns a table without words, if the device can derive the scales during its pass.
  std::optional<ScaleTable> derivedInPass() const;

private:
  void fillHif4(ScaleTable& table, const Band& band, const Job& job) const;
  void fillClipped(ScaleTable& table, const Band& band, const Job& job) const;

  Device* device_;
  ValueSource source_;
  Quantization quantization_;
  TileGrid grid_;
  std::optional<float> oneScale_;
  float global_ = 1;
};

}  // namespace taper
