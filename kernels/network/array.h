#pragma once

#include <memory>

#include "kernels/formats/format.h"
#include "kernels/network/views.h"

namespace taper {

/// A stack of row-major matrices.
struct Extents {
  std::size_t rows = 1;
  std::size_t columns = 1;
  std::size_t matrices = 1;

  constexpr std::size_t allRows() const { return matrices * rows; }
  constexpr std::size_t count() const { return allRows() * columns; }

  bool operator==(const Extents&) const = default;
};

/// These are the sizes in bytes of the two unquantized element types.
constexpr std::size_t kFloatSize = 4;
constexpr std::size_t kBf16Size = 2;

/// An array in a device's memory. Copies share the elements, and the last copy releases them.
struct Array {
  std::shared_ptr<std::byte> memory;
  Extents extents;
  std::size_t elementSize = 0;

  explicit operator bool() const { return memory != nullptr; }
  std::size_t count() const { return memory ? extents.count() : 0; }
  std::size_t bytes() const { return count() * elementSize; }

  template <class Element>
  std::span<Element> as() const {
    return {reinterpret_cast<Element*>(memory.get()), bytes() / sizeof(Element)};
  }
  /// Returns a view of the elements from `first` on, in the given shape.
  Array part(std::size_t first, const Extents& shape) const {
    return {{memory, memory.get() + first * elementSize}, shape, elementSize};
  }
  /// Returns a view of the same elements as one matrix with this many columns.
  Array inRowsOf(std::size_t width) const { return part(0, {count() / width, width}); }
  std::span<float> floats() const { return as<float>(); }
  /// Returns the elements as float32 or as BF16, depending on their size.
  Values values() const {
    return elementSize == kFloatSize ? Values{.floats = floats()}
                                     : Values{.halves = as<std::uint16_t>()};
  }
};

/// Says which axis of a matrix a product sums over.
enum class Summed : std::uint8_t { Columns, Rows };

/// Returns a grid whose tiles span `lanes` lanes and `terms` terms of a matrix; see `Operand`.
TileGrid gridOf(const Extents& extents, Summed summed, std::size_t lanes, std::size_t terms);

/// A tensor in a block format of 4 bits, as it is stored: see block_codes.h.
struct BlockCodes {
  Array nibbles;
  Array scales;  ///< A byte for each block, or in HiF4 a word.
  bool isDownward = false;

  explicit operator bool() const { return static_cast<bool>(nibbles); }
};

struct Operand;

/// Weights in a device's own layout: see `Compute::pack`.
class PackedOperand {
public:
  virtual ~PackedOperand() = default;

  /// Whether the layout is still the one that `pack` would choose for this input.
  virtual bool suits(const Operand& input) const = 0;
};

/// One side of a product. *Terms* index the axis that is summed, and *lanes* index the other one.
struct Operand {
  Array elements;
  /// Null means plain float32 or BF16. Otherwise the elements are codes, or values past 16 bits.
  const Format* format = nullptr;
  std::span<const float> table;  ///< The value of each code, from `Compute::tableOf`.
  Array scales;                  ///< One float32 per tile; none if unscaled.
  TileGrid grid;
  Summed summed = Summed::Columns;
  /// If this is set, it replaces the elements and scales, and only `Compute::multiply` can read it.
  std::shared_ptr<const PackedOperand> packed;
  /// If this is set, it replaces the elements until the operand is `expanded`. The grid is then
  /// that of its blocks, and `scales` has only NVFP4's global scale.
  BlockCodes blocks;
  /// Whether the rows have been through `op::MixRows`. A product's operands must agree in this.
  bool isMixed = false;

  bool hasElements() const { return elements || blocks; }

  std::size_t lanes() const {
    return summed == Summed::Columns ? elements.extents.rows : elements.extents.columns;
  }
  std::size_t depth() const {
    return summed == Summed::Columns ? elements.extents.columns : elements.extents.rows;
  }
  /// Returns how many consecutive terms share a scale.
  std::size_t blockLength() const {
    if (scales.count() <= 1) {
      return depth();
    }
    return summed == Summed::Columns ? grid.tileColumns : grid.tileRows;
  }

  bool isPlain(std::size_t size) const {
    return format == nullptr && !scales && elements.elementSize == size;
  }
  /// Whether the operand has BF16 elements, or has one-byte codes whose values BF16 holds exactly.
  bool suitsBf16() const;

  OperandView view() const;
};

}  // namespace taper
