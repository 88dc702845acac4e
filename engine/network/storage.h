#pragma once

#include <optional>

#include "engine/recipe/training_rules.h"
#include "kernels/network/compute.h"

namespace taper {

/// An array that lasts from step to step. Unless `isFloats`, it holds BF16 or codes, and `Storage`
/// must read it. All bytes zero stand for zeros in every format.
struct StoredArray : Array {
  StoredArray() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): an array of floats needs nothing more.
  StoredArray(Array floats) : Array(std::move(floats)) {}

  const Format* format = nullptr;  ///< Null for FP32.
  Array scales;                    ///< One float32 for each `block` values, unless it is BF16.
  std::size_t block = 1;

  bool isFloats() const { return format == nullptr; }
  /// Whether operations can take it as `Values`, without decoding it first.
  bool isReadable() const { return isFloats() || format->name == "bf16"; }
};

/// Converts stored arrays from and to FP32, a piece at a time.
class Storage {
public:
  /// `compute` must outlive it.
  explicit Storage(Compute& compute) : compute_(&compute) {}

  const StorageRules& rules() const { return rules_; }
  /// Arrays that exist keep their formats, until they are `converted`.
  void setRules(const StorageRules& rules) { rules_ = rules; }

  StoredArray zeros(const Extents& extents, const Format& format, Use use);
  /// Returns the same values in another format, rounded to nearest; or the array itself.
  StoredArray converted(const StoredArray& stored, const Format& format, Use use);

  /// Returns how many values to work on at once, so that their FP32 copies stay small.
  std::size_t pieceSize() const;

  /// Returns some of the values in FP32, from the start of a block. FP32 ones are not copied.
  Array read(const StoredArray& stored, IndexRange range) const;
  Array read(const StoredArray& stored) const;

  /// Rounds `values` into the places from `first` on, unless `read` gave them from there. With a
  /// seed it rounds stochastically, if the rules allow that.
  void write(const StoredArray& stored, std::size_t first, const Array& values,
             std::optional<std::uint32_t> seed = std::nullopt);

private:
  Operand partOf(const StoredArray& stored, IndexRange range) const;
  void chooseScales(const Array& maxima, const Format& format) const;

  Compute* compute_;
  StorageRules rules_;
  Array statistics_;  ///< The devices count into this, and nothing reads it.
};

}  // namespace taper
