#pragma once

// Dense FP32 linear algebra in the host's memory. No result depends on the number of threads.

#include <span>
#include <vector>

#include "kernels/base/index_range.h"
#include "kernels/base/job.h"

namespace taper {

/// Some rows and columns of a row-major matrix, or their transpose.
struct MatrixView {
  float* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = 0;
  bool isTransposed = false;

  static MatrixView of(std::span<float> values, std::size_t width) {
    return {values.data(), values.size() / width, width, width};
  }

  MatrixView transposed() const { return {data, columns, rows, stride, !isTransposed}; }
  MatrixView part(IndexRange down, IndexRange across) const {
    const std::size_t first =
        isTransposed ? across.begin * stride + down.begin : down.begin * stride + across.begin;
    return {data + first, down.size(), across.size(), stride, isTransposed};
  }
  MatrixView rowsIn(IndexRange down) const { return part(down, {0, columns}); }
  /// The view must not be transposed.
  std::span<float> row(std::size_t index) const { return {data + index * stride, columns}; }
};

/// Adds `factor · first · second` to `total`, which is not transposed, on the calling thread.
void addProduct(const MatrixView& total, const MatrixView& first, const MatrixView& second,
                float factor = 1);

/// Returns `first · second`, on all threads.
std::vector<float> productOf(const MatrixView& first, const MatrixView& second);

/// Adds `rowsᵀ · rows` to the lower triangle of `total`, on all threads. What lies above the
/// diagonal is left undefined.
void addGramMatrix(const MatrixView& total, const MatrixView& rows, const Job& job);

/// Replaces the lower triangle of a symmetric matrix by its Cholesky factor, on all threads.
/// Returns false if the matrix is not positive definite.
bool factorByCholesky(const MatrixView& matrix, const Job& job);

}  // namespace taper
