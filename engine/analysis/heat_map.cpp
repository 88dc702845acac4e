#include "engine/analysis/heat_map.h"

#include <bit>
#include <sstream>

#include "engine/analysis/tensor_detail.h"
#include "engine/quantize/quantize_pass.h"
#include "kernels/base/ascii.h"
#include "kernels/base/input_error.h"
#include "kernels/base/parallel.h"
#include "kernels/cpu/value_reader.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// Moves a float32's sign to the lowest bit, so that the integers sort by the floats' magnitudes.
std::uint32_t rankOf(float value) {
  return std::rotl(bitsOf(value), 1);
}

/// Returns the row-major positions from the slice's first element to its last.
IndexRange extentOf(const Slice& slice, const Shape& shape) {
  const auto positionOf = [&](std::size_t row, std::size_t column) {
    Shape indices = slice.indices;
    indices[slice.rowAxis] = row;
    indices[slice.columnAxis] = column;
    std::size_t position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      position = position * shape[axis] + indices[axis];
    }
    return position;
  };
  return {positionOf(slice.rows.begin, slice.columns.begin),
          positionOf(slice.rows.end - 1, slice.columns.end - 1) + 1};
}

/// Returns the indices along an axis that lie in the slice.
IndexRange wantedAlong(const Slice& slice, std::size_t axis) {
  if (axis == slice.rowAxis || axis == slice.columnAxis) {
    return axis == slice.rowAxis ? slice.rows : slice.columns;
  }
  return {slice.indices[axis], slice.indices[axis] + 1};
}

bool fits(const Slice& slice, const Shape& shape) {
  bool valid = slice.indices.size() == shape.size() && slice.rowAxis != slice.columnAxis &&
               std::max(slice.rowAxis, slice.columnAxis) < shape.size();
  for (std::size_t axis = 0; valid && axis < shape.size(); ++axis) {
    valid = wantedAlong(slice, axis).end <= shape[axis];
  }
  return valid;
}

/// Pools `values`, which run along the last axis from the element at `indices`.
void poolRun(const HeatMap& map, Shape indices, std::span<const float> values,
             std::vector<std::uint32_t>& ranks) {
  const Slice& slice = map.request.slice;
  const std::size_t last = indices.size() - 1;
  for (std::size_t axis = 0; axis < last; ++axis) {
    const IndexRange wanted = wantedAlong(slice, axis);
    if (indices[axis] < wanted.begin || indices[axis] >= wanted.end) {
      return;
    }
  }
  const IndexRange wanted = wantedAlong(slice, last);
  const std::size_t first = indices[last];
  const std::size_t end = std::min(wanted.end, first + values.size());
  const std::size_t perCell = last == slice.rowAxis ? map.rowsPerCell : map.columnsPerCell;
  for (std::size_t at = std::max(wanted.begin, first); at < end;) {
    indices[last] = at;
    const std::size_t row = (indices[slice.rowAxis] - slice.rows.begin) / map.rowsPerCell;
    const std::size_t column =
        (indices[slice.columnAxis] - slice.columns.begin) / map.columnsPerCell;
    std::uint32_t& cell = ranks[row * map.width + column];
    const std::size_t cellEnd = std::min(end, at + perCell - (at - wanted.begin) % perCell);
    for (; at < cellEnd; ++at) {
      cell = std::max(cell, rankOf(values[at - first]));
    }
  }
}

/// Parses "3", "2:5", "2:" or ":" for an axis of length `extent`.
std::optional<IndexRange> parseRange(std::string_view text, std::size_t extent) {
  const auto numberOr = [](std::string_view digits, std::size_t number) {
    return digits.empty() ? number
                          : parseNumber<std::size_t>(digits).value_or(std::string_view::npos);
  };
  const std::size_t colon = text.find(':');
  const std::size_t begin = numberOr(text.substr(0, colon), 0);
  const std::size_t end =
      colon == std::string_view::npos ? begin + 1 : numberOr(text.substr(colon + 1), extent);
  return begin < end && end <= extent ? std::optional(IndexRange{begin, end}) : std::nullopt;
}

}  // namespace

Shape atLeastMatrix(Shape shape) {
  shape.insert(shape.begin(), 2 - std::min<std::size_t>(shape.size(), 2), 1);
  return shape;
}

Slice Slice::through(const Shape& shape, Shape indices) {
  const Shape matrix = atLeastMatrix(shape);
  const std::size_t rank = matrix.size();
  indices.resize(rank);
  return {rank - 2, rank - 1, std::move(indices), {0, matrix[rank - 2]}, {0, matrix[rank - 1]}};
}

Slice Slice::parse(const std::string& text, const Tensor& tensor) {
  const Shape shape = atLeastMatrix(tensor.shape);
  std::istringstream parts((tensor.shape.size() < 2 ? ":," : "") + text);
  Slice slice{.indices = Shape(shape.size())};
  std::size_t axis = 0;
  std::size_t ranges = 0;
  bool valid = true;
  for (std::string part; valid && std::getline(parts, part, ','); ++axis) {
    const std::optional<IndexRange> range =
        axis < shape.size() ? parseRange(part, shape[axis]) : std::nullopt;
    valid = range.has_value();
    if (range && part.find(':') == std::string::npos) {
      slice.indices[axis] = range->begin;
    } else if (range) {
      (ranges == 0 ? slice.rowAxis : slice.columnAxis) = axis;
      (ranges++ == 0 ? slice.rows : slice.columns) = *range;
    }
  }
  if (!valid || axis != shape.size() || ranges != 2) {
    throw InputError("the slice '" + text + "' does not fit '" + tensor.name + "', which is " +
                     shapeText(tensor.shape) +
                     ": give a range on two axes and an index on the rest");
  }
  return slice;
}

HeatMap heatMapOf(Workspace& workspace, std::size_t tensor, const HeatMapRequest& request,
                  const Job& job) {
  const TensorHandle handle = workspace[tensor];
  const Slice& slice = request.slice;
  HeatMap map{request, workspace.dataset().title, handle.tensor().name, handle.tensor().shape};
  if (handle.tensor().count() == 0 || slice.rows.empty() || slice.columns.empty()) {
    return map;
  }
  const Shape shape = atLeastMatrix(map.shape);
  if (!fits(slice, shape)) {
    throw InputError("the slice does not fit '" + map.name + "'");
  }
  map.rowsPerCell = slice.rows.pieceCount(HeatMap::kMostCells);
  map.columnsPerCell = slice.columns.pieceCount(HeatMap::kMostCells);
  map.height = slice.rows.pieceCount(map.rowsPerCell);
  map.width = slice.columns.pieceCount(map.columnsPerCell);

  std::vector<std::vector<std::uint32_t>> ranks(threadCount());
  const auto pool = [&](IndexRange slab, Bytes output) {
    parallelFor(slab.pieceCount(kChunk), job.quiet(), [&](std::size_t index, std::size_t worker) {
      ranks[worker].resize(map.height * map.width);
      const IndexRange chunk = slab.piece(index, kChunk);
      for (std::size_t at = chunk.begin; at < chunk.end;) {
        const std::size_t count = std::min(chunk.end - at, shape.back() - at % shape.back());
        poolRun(map, indicesOf(at, shape), viewAs<float>(output).subspan(at - slab.begin, count),
                ranks[worker]);
        at += count;
      }
    });
  };
  const Quantization untouched =
      resolve({.format = &formatNamed("fp32")}, handle.tensor(), Role::Weight);
  const PassRequest pass{Measure::Nothing,
                         request.showsErrors ? PassOutput::Errors : PassOutput::Outputs, pool};
  quantizePass(handle, request.showsErrors ? request.quantization : untouched, pass, {}, job,
               extentOf(slice, shape));

  map.cells.resize(map.height * map.width);
  for (const std::vector<std::uint32_t>& part : ranks) {
    for (std::size_t cell = 0; cell < part.size(); ++cell) {
      map.cells[cell] = floatFromBits(std::rotr(std::max(part[cell], rankOf(map.cells[cell])), 1));
    }
  }
  return map;
}

}  // namespace taper
