#include "datasets/io/box_copy.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "datasets/io/spool.h"

namespace taper {
namespace {

constexpr std::size_t kBoxBytes = std::size_t{16} << 20;
/// HDF5 keeps several kilobytes for each chunk that one read touches.
constexpr std::size_t kBoxUnits = 4096;
/// So many elements that are stored together are worth one read.
constexpr std::size_t kStoredRun = 2048;

std::size_t product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

Shape reversed(const Shape& shape) {
  return {shape.rbegin(), shape.rend()};
}

/// Steps `index` through `extent` in row-major order; false after the last one.
bool advance(Shape& index, const Shape& extent) {
  for (std::size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < extent[axis]) {
      return true;
    }
    index[axis] = 0;
  }
  return false;
}

/// Calls `visit(elements, offsetInBox)` for each of a box's stretches in a row-major array.
template <class Visit>
void forEachStretch(const Shape& shape, const Box& box, const Visit& visit) {
  Shape outer = box.extent;
  std::size_t length = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    length *= std::exchange(outer[axis], 1);
    if (box.extent[axis] != shape[axis]) {
      break;
    }
  }
  Shape index(shape.size());
  for (std::size_t done = 0; done < product(box.extent); done += length, advance(index, outer)) {
    std::size_t begin = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      begin = begin * shape[axis] + box.start[axis] + index[axis];
    }
    visit(IndexRange{begin, begin + length}, done);
  }
}

/// Grows `unit` from the last axis on, until it holds about `elements`.
Shape grown(const Shape& shape, Shape unit, std::size_t elements) {
  std::ranges::transform(unit, shape, unit.begin(), std::ranges::min);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t factor = std::max<std::size_t>(1, elements / product(unit));
    unit[axis] = std::min(shape[axis], unit[axis] * factor);
  }
  return unit;
}

std::size_t offsetOf(const Shape& index, const Shape& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), std::size_t{0});
}

/// A box as its storage has it: the axis with the longest stride comes first.
struct StoredBox {
  std::size_t first = 0;
  Shape extent;
  Shape strides;
  Shape outStrides;
};

void gather(const ByteSource& source, const StoredBox& box, std::size_t size, std::byte* out) {
  // One read takes in the last axes, while little that lies between their elements is wasted.
  std::size_t reach = 1;
  std::size_t count = 1;
  for (std::size_t axis = box.extent.size(); axis-- > 0;) {
    const std::size_t wider = reach + (box.extent[axis] - 1) * box.strides[axis];
    if (wider > 4 * count * box.extent[axis] + kStoredRun) {
      break;
    }
    reach = wider;
    count *= box.extent[axis];
  }
  Shape outer = box.extent;
  const std::size_t run = count > 1 ? std::exchange(outer.back(), 1) : 1;
  std::vector<std::byte> scratch;
  Bytes stored;
  std::size_t storedAt = 0;
  Shape index(outer.size());
  const std::size_t total = product(box.extent);
  for (std::size_t done = 0; done < total; done += run, advance(index, outer)) {
    const std::size_t from = box.first + offsetOf(index, box.strides);
    if (done % count == 0) {
      storedAt = from;
      stored = source.read({from * size, (from + reach) * size}, scratch);
    }
    const std::size_t to = offsetOf(index, box.outStrides);
    for (std::size_t i = 0; i < run; ++i) {
      std::memcpy(out + (to + i * box.outStrides.back()) * size,
                  &stored[(from - storedAt + i * box.strides.back()) * size], size);
    }
  }
}

bool isRowMajor(const Shape& shape, const Shape& strides) {
  const Shape usual = rowMajorStrides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != usual[axis]) {
      return false;
    }
  }
  return true;
}

}  // namespace

SharedBytes assembleFromBoxes(const Shape& shape, std::size_t elementSize, const Shape& unit,
                              const std::function<void(const Box&, std::span<std::byte>)>& fill,
                              const Job& job) {
  const auto spool = std::make_shared<Spool>(product(shape) * elementSize);
  const Shape size =
      grown(shape, unit, std::min(kBoxBytes / elementSize, kBoxUnits * product(unit)));
  Shape counts(shape.size());
  std::ranges::transform(shape, size, counts.begin(), divideRoundingUp);

  std::vector<std::byte> scratch;
  Shape index(shape.size());
  for (std::size_t done = 0; done < product(counts); ++done, advance(index, counts)) {
    job.check();
    Box box{index, size};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      box.start[axis] *= size[axis];
      box.extent[axis] = std::min(size[axis], shape[axis] - box.start[axis]);
    }
    const std::span<std::byte> bytes =
        roomIn<std::byte>(scratch, product(box.extent) * elementSize);
    fill(box, bytes);
    forEachStretch(shape, box, [&](IndexRange elements, std::size_t offset) {
      spool->write(elements.begin * elementSize,
                   bytes.subspan(offset * elementSize, elements.size() * elementSize));
    });
  }
  return spool;
}

void forEachUnit(const Box& box, const Shape& unit,
                 const std::function<void(const Shape&)>& visit) {
  Shape counts(unit.size());
  std::ranges::transform(box.extent, unit, counts.begin(), divideRoundingUp);
  Shape index(unit.size());
  do {
    Shape start = box.start;
    for (std::size_t axis = 0; axis < start.size(); ++axis) {
      start[axis] += index[axis] * unit[axis];
    }
    visit(start);
  } while (advance(index, counts));
}

void copyIntoBox(const Box& unit, Bytes from, const Box& box, std::span<std::byte> to) {
  const std::size_t size = from.size() / product(unit.extent);
  Box inside = unit;
  for (std::size_t axis = 0; axis < inside.start.size(); ++axis) {
    inside.start[axis] -= box.start[axis];
    inside.extent[axis] = std::min(unit.extent[axis], box.extent[axis] - inside.start[axis]);
  }
  const Shape unitStrides = rowMajorStrides(unit.extent);
  const Shape boxStrides = rowMajorStrides(box.extent);
  const std::size_t first = offsetOf(inside.start, boxStrides);
  const std::size_t run = std::exchange(inside.extent.back(), 1);
  Shape index(inside.extent.size());
  do {
    std::memcpy(&to[(first + offsetOf(index, boxStrides)) * size],
                &from[offsetOf(index, unitStrides) * size], run * size);
  } while (advance(index, inside.extent));
}

Shape permuted(const Shape& values, const Shape& axes) {
  Shape result(axes.size());
  std::ranges::transform(axes, result.begin(), [&](std::size_t axis) { return values[axis]; });
  return result;
}

Shape columnMajorStrides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), std::size_t{1},
                      std::multiplies());
  return strides;
}

Shape rowMajorStrides(const Shape& shape) {
  return reversed(columnMajorStrides(reversed(shape)));
}

std::size_t reachOf(const Shape& shape, const Shape& strides) {
  if (std::ranges::count(shape, 0) > 0) {
    return 0;
  }
  std::size_t reach = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::size_t along = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &along) ||
        __builtin_add_overflow(reach, along, &reach)) {
      return SIZE_MAX;
    }
  }
  return reach;
}

ByteOpener fromStrides(ByteOpener open, const Shape& shape, const Shape& strides,
                       std::size_t elementSize) {
  if (product(shape) == 0 || isRowMajor(shape, strides)) {
    return open;
  }
  return [open = std::move(open), shape, strides, elementSize](const Job& job) {
    Shape axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_sort(axes, std::greater(), [&](std::size_t axis) {
      return shape[axis] == 1 ? SIZE_MAX : strides[axis];
    });
    const Shape run = grown(permuted(shape, axes), Shape(shape.size(), 1), kStoredRun);
    Shape unit(shape.size());
    for (std::size_t place = 0; place < axes.size(); ++place) {
      unit[axes[place]] = run[place];
    }
    const SharedBytes source = open(job);
    const auto fill = [&](const Box& box, std::span<std::byte> out) {
      gather(*source,
             {offsetOf(box.start, strides), permuted(box.extent, axes), permuted(strides, axes),
              permuted(rowMajorStrides(box.extent), axes)},
             elementSize, out.data());
    };
    return assembleFromBoxes(shape, elementSize, unit, fill, job);
  };
}

}  // namespace taper
