#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/product/product_kernels.h"

namespace taper::amx {

/// The AMX instructions that amx-inl.h uses. g++ 12's intrinsics for them do not tell the compiler
/// which memory they touch, and cannot take a tile's number from a template.
class Tiles {
public:
  /// Gives all eight tiles their full size on this thread.
  Tiles() { asm volatile("ldtilecfg %0" : : "m"(kConfiguration)); }
  /// Releasing the tiles spares Linux from saving them at each switch of threads.
  ~Tiles() { asm volatile("tilerelease"); }
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;

  template <int kTile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }

  template <int kTile>
  static void load(const void* rows, std::size_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(rows), "r"(stride), "i"(kTile) : "memory");
  }

  template <int kTile>
  static void store(void* rows, std::size_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)"
                 :
                 : "r"(rows), "r"(stride), "i"(kTile)
                 : "memory");
  }

  /// In INT8, tokens are signed and weights unsigned, as they are for VNNI.
  template <OperandType kType, int kSums, int kTokens, int kWeights>
  static void multiply() {
    if constexpr (kType == OperandType::Bf16) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kSums), "i"(kTokens), "i"(kWeights));
    } else {
      asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kSums), "i"(kTokens), "i"(kWeights));
    }
  }

private:
  struct alignas(64) Configuration {
    std::array<std::uint8_t, 16> palette;
    std::array<std::uint16_t, 16> rowBytes;
    std::array<std::uint8_t, 16> rows;
  };

  static constexpr Configuration kConfiguration{
      {1}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
};

}  // namespace taper::amx
