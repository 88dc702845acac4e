#pragma once

#include <cstdint>
#include <string_view>

namespace taper {

/// The FNV-1a hash of some bytes. Unlike std::hash, it is the same on every machine.
struct Fingerprint {
  std::uint64_t value = 0xCBF29CE484222325;

  void add(std::uint32_t word) { value = (value ^ word) * 0x100000001B3; }

  void add(std::string_view bytes) {
    for (const char byte : bytes) {
      add(static_cast<std::uint8_t>(byte));
    }
  }
};

}  // namespace taper
