// The arithmetic of operations.h, as `runRow(operation, row)`. A *team* works on a row: one thread
// with vectors on the processor, or a warp with a value in each lane. The including file defines,
// in its own namespace:
//
//   TAPER_ROWWISE, which goes before each function;
//   kTeamSize and memberIndex(); sumOf and greatestOf, over the team's Floats;
//   Floats, of kWidth values, with + - * /; all, firstOf, greater, squareRoot;
//   load(span, index, count) and store(floats, span, index, count), which touch `count` values at
//     most, and give zeros beyond them;
//   keepFirst(count, floats, others), and wherePositive(test, floats), which is else zero;
//   decay(a), which is exp(-a); sigmoid; normalDistribution; activated(activation, x).

/// Iterates over the columns of a row that this member of the team works on.
class Columns {
public:
  struct Place {
    std::size_t column;
    std::size_t left;  ///< The number of columns from here to the end of the row.
  };

  TAPER_ROWWISE explicit Columns(std::size_t size) : size_(size) {}

  TAPER_ROWWISE Columns begin() const { return *this; }
  TAPER_ROWWISE std::size_t end() const { return size_; }
  TAPER_ROWWISE bool operator!=(std::size_t limit) const { return column_ < limit; }
  TAPER_ROWWISE void operator++() { column_ += kTeamSize * kWidth; }
  TAPER_ROWWISE Place operator*() const { return {column_, size_ - column_}; }

private:
  std::size_t size_;
  std::size_t column_ = memberIndex() * kWidth;
};

using Place = Columns::Place;

/// In `get` and `put`, `first` is the position at which the row starts.
TAPER_ROWWISE Floats get(std::span<float> values, std::size_t first, Place at) {
  return load(values, first + at.column, at.left);
}

TAPER_ROWWISE Floats get(const Values& values, std::size_t first, Place at) {
  return values.halves.empty() ? load(values.floats, first + at.column, at.left)
                               : load(values.halves, first + at.column, at.left);
}

TAPER_ROWWISE Floats get(const Source& source, std::size_t first, Place at) {
  const Floats values = get(source.values, first, at);
  if (!source.activated) {
    return values;
  }
  const bool gated = !source.gate.empty();
  const Floats result = activated(source.activation, gated ? get(source.gate, first, at) : values);
  return gated ? result * values : result;
}

TAPER_ROWWISE void put(Floats values, std::span<float> out, std::size_t first, Place at) {
  store(values, out, first + at.column, at.left);
}

/// Stores float32 or BF16 values, or does nothing if `out` is empty.
TAPER_ROWWISE void put(Floats values, const Values& out, std::size_t first, Place at) {
  if (!out.halves.empty()) {
    store(values, out.halves, first + at.column, at.left);
  } else if (!out.floats.empty()) {
    store(values, out.floats, first + at.column, at.left);
  }
}

/// Stores a result that the whole row shares, unless `out` is empty.
TAPER_ROWWISE void putOne(float value, std::span<float> out, const Row& row) {
  if (memberIndex() == 0 && !out.empty()) {
    out[row.index] = value;
  }
}

TAPER_ROWWISE float meanOf(Floats sums, const Row& row) {
  return sumOf(sums) / static_cast<float>(row.size);
}

#include "kernels/network/codes-inl.h"
#include "kernels/network/elementwise-inl.h"
#include "kernels/network/layout-inl.h"
#include "kernels/network/norms-inl.h"
#include "kernels/network/softmax-inl.h"
