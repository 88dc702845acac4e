#include "tests/support/product_twins.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

// Nothing is inlined, which keeps the build short.
#define HWY_INLINE inline

namespace taper {
namespace twin {

constexpr std::size_t kLanes = 16;
constexpr std::size_t kTileTokens = 12;
constexpr std::size_t kRegisterTokens = 12;
constexpr std::size_t kBlockRows = 8;
constexpr OperandType kFloatType = OperandType::Bf16;

#include "kernels/cpu/product/vectors-inl.h"
// This include must follow the one above.
#include "kernels/cpu/product/portable-inl.h"

/// vdpbf16ps adds the product of each lane's upper halves, and then that of its lower ones.
Floats accumulate(As<OperandType::Bf16> /*type*/, Words weights, Words operands, Floats sums) {
  sums += bitCast<Floats>(weights & 0xFFFF0000) * bitCast<Floats>(operands & 0xFFFF0000);
  return sums + bitCast<Floats>(weights << 16) * bitCast<Floats>(operands << 16);
}

/// vpdpbusd multiplies unsigned bytes by signed ones.
Ints accumulate(As<OperandType::Int8> /*type*/, Words weights, Words operands, Ints sums) {
  for (int shift = 0; shift < 32; shift += 8) {
    sums +=
        bitCast<Ints>(weights >> shift & 0xFF) * (bitCast<Ints>(operands << (24 - shift)) >> 24);
  }
  return sums;
}

class RunDecoder {
public:
  explicit RunDecoder(const BlockSide& side) : operand_(side.operand) {}

  void operator()(std::size_t index, std::size_t count, std::uint16_t* out) const {
    for (std::size_t i = 0; i < count; ++i) {
      out[i] = bf16Bits(operand_->elementAt(index + i));
    }
  }

private:
  const OperandView* operand_;
};

thread_local bool areTilesBroken = false;

class Tiles {
public:
  Tiles() { registers().emplace(); }
  ~Tiles() { registers().reset(); }
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;

  template <int kTile>
  static void zero() {
    tile(kTile) = {};
  }

  template <int kTile>
  static void load(const void* rows, std::size_t stride) {
    for (std::size_t row = 0; row < kAmxRows; ++row) {
      tile(kTile)[row] = twin::load<Words>(static_cast<const char*>(rows) + row * stride);
    }
  }

  template <int kTile>
  static void store(void* rows, std::size_t stride) {
    for (std::size_t row = 0; row < kAmxRows; ++row) {
      twin::store(tile(kTile)[row], static_cast<char*>(rows) + row * stride);
    }
  }

  /// Word k of a row of the tokens meets row k of the weights.
  template <OperandType kType, int kSums, int kTokens, int kWeights>
  static void multiply() {
    static_assert(kSums != kTokens && kSums != kWeights && kTokens != kWeights);
    for (std::size_t row = 0; row < kAmxRows; ++row) {
      auto sums = bitCast<Sums<kType>>(tile(kSums)[row]);
      for (std::size_t k = 0; k < kAmxRows - (areTilesBroken ? 1 : 0); ++k) {
        sums = accumulate(As<kType>(), tile(kWeights)[k], Words{} + tile(kTokens)[row][k], sums);
      }
      tile(kSums)[row] = bitCast<Words>(sums);
    }
  }

private:
  using Tile = std::array<Words, kAmxRows>;
  using Registers = std::array<Tile, 8>;

  static std::optional<Registers>& registers() {
    thread_local std::optional<Registers> own;
    return own;
  }

  /// This throws where the processor would fault: on a thread that has not configured its tiles.
  static Tile& tile(int number) { return registers().value().at(number); }
};

#include "kernels/cpu/product/panel-inl.h"
// Each of these includes must follow the one above.
#include "kernels/cpu/product/float_loops-inl.h"
//
#include "kernels/cpu/product/amx-inl.h"

}  // namespace twin

const ProductTwins& productTwins() {
  using namespace twin;
  static constexpr ProductTwins kTwins{kFloatProduct, kIntegerProduct<OperandType::Int8>,
                                       kAmxProduct<OperandType::Bf16>,
                                       kAmxProduct<OperandType::Int8>};
  return kTwins;
}

void breakTwinTiles(bool broken) {
  twin::areTilesBroken = broken;
}

}  // namespace taper
