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
constexpr std::size_t kFortranRun = 2048;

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

void transposeInto(Bytes columnMajor, const Shape& extent, std::size_t elementSize,
                   std::byte* rowMajor) {
  Shape strides(extent.size());
  std::exclusive_scan(extent.begin(), extent.end(), strides.begin(), elementSize,
                      std::multiplies());
  Shape index(extent.size());
  for (std::size_t done = 0; done < columnMajor.size(); done += elementSize) {
    const std::size_t from =
        std::inner_product(index.begin(), index.end(), strides.begin(), std::size_t{0});
    std::memcpy(rowMajor + done, &columnMajor[from], elementSize);
    advance(index, extent);
  }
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

ByteOpener fromFortranOrder(ByteOpener open, const Shape& shape, std::size_t elementSize) {
  if (shape.size() < 2 || product(shape) == 0) {
    return open;
  }
  return [open = std::move(open), shape, elementSize](const Job& job) {
    const SharedBytes source = open(job);
    std::vector<std::byte> scratch;
    std::vector<std::byte> gathered;
    const auto fill = [&](const Box& box, std::span<std::byte> out) {
      gathered.resize(out.size());
      const Box stored{reversed(box.start), reversed(box.extent)};
      forEachStretch(reversed(shape), stored, [&](IndexRange elements, std::size_t offset) {
        const IndexRange bytes{elements.begin * elementSize, elements.end * elementSize};
        std::ranges::copy(source->read(bytes, scratch), &gathered[offset * elementSize]);
      });
      transposeInto(gathered, box.extent, elementSize, out.data());
    };
    const Shape unit = reversed(grown(reversed(shape), Shape(shape.size(), 1), kFortranRun));
    return assembleFromBoxes(shape, elementSize, unit, fill, job);
  };
}

}  // namespace taper
