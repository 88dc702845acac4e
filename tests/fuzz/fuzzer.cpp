// libFuzzer's entry points. TAPER_FUZZ_TARGET names the parser.

#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const kName = std::getenv("TAPER_FUZZ_TARGET");
  static const taper::FuzzTarget kTarget = taper::fuzzTargets().at(kName != nullptr ? kName : "");
  taper::feed(kTarget, {reinterpret_cast<const char*>(data), size});
  return 0;
}
