#pragma once

#include <span>
#include <vector>

#include "datasets/tensor.h"

namespace taper {

/// A tensor's values, ready to be read. Cheap to copy.
struct TensorData {
  SharedBytes bytes;
  ElementType type;
  std::size_t count = 0;

  IndexRange all() const { return {0, count}; }
};

TensorData openTensor(const Tensor& tensor, const Job& job);

/// Reads ranges of elements on one thread. A result is valid until the next call.
class TensorReader {
public:
  explicit TensorReader(TensorData data) : data_(std::move(data)) {}

  Bytes bytes(IndexRange range);
  /// Exact if the type fits float32; else rounded, and finite where the element is.
  std::span<const float> floats(IndexRange range);
  /// For a type that does not fit float32. Exact, but for 64-bit integers beyond 2^53.
  std::span<const double> wideValues(IndexRange range);

private:
  TensorData data_;
  std::vector<std::byte> scratch_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

}  // namespace taper
