#include "kernels/cpu/matrix_view.h"

#include <Eigen/Cholesky>
#include <omp.h>
#include <oneapi/dnnl/dnnl.hpp>

#include "kernels/base/parallel.h"

namespace taper {
namespace {

/// Work is cut into strips of this many rows, whatever the number of threads.
constexpr std::size_t kStrip = 192;

/// Adds `factor · panel · panelᵀ` to the strips of a lower triangle, the longest first.
void addToTriangle(const MatrixView& total, const MatrixView& panel, float factor, const Job& job) {
  const IndexRange all{0, total.rows};
  const std::size_t strips = all.pieceCount(kStrip);
  parallelFor(strips, job.quiet(), [&](std::size_t index, std::size_t) {
    const IndexRange strip = all.piece(strips - 1 - index, kStrip);
    addProduct(total.part(strip, {0, strip.end}), panel.rowsIn(strip),
               panel.rowsIn({0, strip.end}).transposed(), factor);
  });
}

}  // namespace

void addProduct(const MatrixView& total, const MatrixView& first, const MatrixView& second,
                float factor) {
  const auto dim = [](std::size_t size) { return static_cast<dnnl_dim_t>(size); };
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const dnnl_status_t status =
      dnnl_sgemm(first.isTransposed ? 'T' : 'N', second.isTransposed ? 'T' : 'N', dim(total.rows),
                 dim(total.columns), dim(first.columns), factor, first.data, dim(first.stride),
                 second.data, dim(second.stride), 1, total.data, dim(total.stride));
  omp_set_num_threads(threads);
  dnnl::error::wrap_c_api(status, "a matrix product failed");
}

std::vector<float> productOf(const MatrixView& first, const MatrixView& second) {
  std::vector<float> values(first.rows * second.columns);
  const MatrixView total = MatrixView::of(values, second.columns);
  const IndexRange all{0, total.rows};
  parallelFor(all.pieceCount(kStrip), {}, [&](std::size_t index, std::size_t) {
    const IndexRange strip = all.piece(index, kStrip);
    addProduct(total.rowsIn(strip), first.rowsIn(strip), second);
  });
  return values;
}

void addGramMatrix(const MatrixView& total, const MatrixView& rows, const Job& job) {
  addToTriangle(total, rows.transposed(), 1, job);
}

// Eigen factors the diagonal blocks. The rest is products, in which oneDNN is several times as
// fast, since it chooses its instructions at run time.
bool factorByCholesky(const MatrixView& matrix, const Job& job) {
  using Square = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const IndexRange all{0, matrix.rows};
  for (std::size_t index = 0; index < all.pieceCount(kStrip); ++index) {
    const IndexRange own = all.piece(index, kStrip);
    const auto size = static_cast<Eigen::Index>(own.size());
    Eigen::Map<Square, 0, Eigen::OuterStride<>> block(matrix.part(own, own).data, size, size,
                                                      static_cast<Eigen::Index>(matrix.stride));
    const Eigen::LLT<Square> factor(block);
    if (factor.info() != Eigen::Success || !factor.matrixLLT().diagonal().allFinite()) {
      return false;
    }
    block = factor.matrixL();
    const IndexRange rest{own.end, all.end};
    if (rest.empty()) {
      break;
    }
    Square inverse = factor.matrixL().solve(Square::Identity(size, size));
    const MatrixView below = matrix.part(rest, own);
    std::vector<float> solved = productOf(
        below, MatrixView{inverse.data(), own.size(), own.size(), own.size()}.transposed());
    const MatrixView panel = MatrixView::of(solved, own.size());
    for (std::size_t row = 0; row < rest.size(); ++row) {
      std::ranges::copy(panel.row(row), below.row(row).begin());
    }
    addToTriangle(matrix.part(rest, rest), panel, -1, job);
  }
  return true;
}

}  // namespace taper
