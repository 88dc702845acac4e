#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/base/index_range.h"
#include "kernels/cpu/piece_scales.h"
#include "kernels/ffn/activation.h"
#include "kernels/formats/codec.h"
#include "kernels/statistics/difference_sums.h"
#include "kernels/statistics/error_sums.h"
#include "kernels/statistics/ranks.h"
#include "kernels/statistics/value_range.h"

namespace taper {

using NibbleLevels = std::array<float, 16>;

class MagnitudeCounter;
struct Operation;
struct ProductKernels;
struct Rows;

struct ValueCounts {
  float greatest = 0;  ///< The greatest magnitude, where NaN ranks above Inf.
  std::size_t zeros = 0;
};

/// Holds the values that `Kernels::round` takes, both before and after scaling.
struct RoundInput {
  std::span<const float> unscaled;
  const float* scaled = nullptr;  ///< May have overflowed to Inf where `unscaled` is finite.
  std::size_t firstIndex = 0;     ///< The position of the first value in its tensor.
  SourceType type = SourceType::Float32;

  RoundInput part(std::size_t offset, std::size_t count) const {
    return {unscaled.subspan(offset, count), scaled + offset, firstIndex + offset, type};
  }
};

/// Holds the loops over plain buffers for one instruction set. Each runs on the calling thread and
/// needs no alignment. All but `activate`, `runRows` and the products give the same bits in every
/// set. A bare pointer must have room for as many items as the span beside it, and a float output
/// may be one of the inputs.
struct Kernels {
  static constexpr std::size_t kMostMeasured = 1024;

  std::string_view name;

  /// Returns the range of the finite values.
  ValueRange (*range)(std::span<const float> values);
  /// Raises `maxima[t]` to the greatest finite magnitude of the t-th run of `width` values.
  void (*raiseMaxima)(std::span<const float> values, std::size_t width, float* maxima);
  /// Finds the greatest magnitude and counts the zeros, among fewer than 2^32 values.
  ValueCounts (*amaxAndZeros)(std::span<const float> values);
  /// Counts the codes in which none of `bits` is set.
  std::size_t (*countZeros)(std::span<const std::uint8_t> codes, std::uint8_t bits);

  void (*multiply)(std::span<const float> values, const float* factors, float* out);
  /// Divides, but keeps a finite value finite: one near float32's largest may have been rounded up.
  void (*divide)(std::span<const float> values, const float* divisors, float* out);
  /// These two apply `ElementScale`'s functions of the same names.
  void (*scale)(const PieceScales& scales, std::span<const float> values, float* scaled);
  void (*unscale)(const PieceScales& scales, std::span<const float> rounded, float* values);
  /// Writes the arrays of a `PieceScales` for some whole blocks, except for NVFP4's one factor. It
  /// returns the greatest finite magnitude among them.
  float (*blockScales)(const BlockRule& rule, std::span<const float> values, float* factors,
                       float* seconds);

  /// Rounds to the format's values, and returns how many overflowed.
  std::size_t (*round)(const Codec& codec, const RoundInput& input, float* rounded);
  /// Writes the codes of values that `round` gave, for a format of at most 16 bits.
  void (*pack)(const Codec& codec, std::span<const float> rounded, std::uint16_t* codes);
  /// Scales, rounds and packs in one step, for at most 8 bits and a monotonic rule.
  void (*encode)(const Codec& codec, std::span<const float> values, float scale,
                 std::uint8_t* codes);

  /// Looks codes up in a `decodeTable`.
  void (*decode8)(const float* table, std::span<const std::uint8_t> codes, float* out);
  void (*decode16)(const float* table, std::span<const std::uint16_t> codes, float* out);
  /// Looks up the four bits of each element that start at bit `shift`.
  void (*decodeNibbles8)(const NibbleLevels& levels, std::span<const std::uint8_t> elements,
                         int shift, float* out);
  void (*decodeNibbles32)(const NibbleLevels& levels, std::span<const std::uint32_t> elements,
                          int shift, float* out);
  /// Looks up both halves of each byte, of which the one at bit `firstShift` (0 or 4) comes first.
  void (*decodeNibblePairs)(const NibbleLevels& levels, std::span<const std::uint8_t> bytes,
                            int firstShift, float* out);

  /// Adds the inputs and their dequantized `outputs` to `lanes`, and writes `outputs - inputs` to
  /// `errors`. It takes fewer than 2^32 values at a time.
  void (*addErrors)(std::span<const float> inputs, const float* outputs, ErrorLanes& lanes,
                    float* errors);
  /// Does in one loop what `scale`, `round`, `unscale` and `addErrors` do to `lanes`, and counts
  /// the errors in `errorSizes` unless that is null. The scales must be positive. It takes only the
  /// usual cases, such as finite values rounded to nearest, at most `kMostMeasured` at a time.
  /// For any other it changes nothing and returns false, as the reference always does.
  bool (*tryMeasure)(const Codec& codec, const PieceScales& scales, std::span<const float> values,
                     ErrorLanes& lanes, MagnitudeCounter* errorSizes);

  // The next three compare two tensors, and take fewer than 2^32 values at a time.
  DifferenceSums (*differences)(std::span<const float> reference, const float* other,
                                const Tolerance& tolerance);
  /// Sums the distances in ULPs of the format of `table`, or of float32 if `table` is null.
  UlpSums (*ulps)(std::span<const float> reference, const float* other, const RankTable* table);
  /// Compares the order of the values within each row. It takes whole rows only.
  OrderSums (*order)(std::span<const float> reference, const float* other, std::size_t rowLength);

  /// Reads every byte and returns their XOR. Its speed is the limit for any memory-bound kernel.
  std::uint8_t (*touch)(std::span<const std::uint8_t> bytes);

  /// Rounds to BF16, to nearest with ties to even.
  void (*narrow)(std::span<const float> values, std::uint16_t* out);
  /// Replaces each hidden value h by act(h), or if there is a gate by act(gate) · h.
  void (*activate)(Activation activation, const float* gate, std::span<float> hidden);
  /// Runs the rows `indices` of a network operation.
  void (*runRows)(const Operation& operation, const Rows& rows, IndexRange indices);

  /// The loops of matrix products, with the fastest first. The last ones take any operands.
  std::span<const ProductKernels* const> products;
};

/// Returns the set of plain scalar loops over the reference functions.
const Kernels& referenceKernels();

/// Returns every set that this processor can run, with the fastest first and the reference last.
std::span<const Kernels> availableKernels();

/// Whether this processor has AMX tiles that gave a wrong product, and so are not used.
bool amxFailedItsCheck();

/// Returns the set in use, which is the fastest unless `selectKernels` chose another.
const Kernels& kernels();

/// Chooses a set by name; "portable" is the scalar one. Throws InputError if this processor cannot
/// run it.
void selectKernels(std::string_view name);

}  // namespace taper
