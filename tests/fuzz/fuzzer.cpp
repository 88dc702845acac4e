// libFuzzer's entry points. TAPER_FUZZ_TARGET names the parser.

#include <cstdint>
#include <cstdlib>

#include <iconv.h>

#include "tests/fuzz/targets.h"

// Else each UTF-16 input would load and unload its converter, which is slow under the sanitizers.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  [[maybe_unused]] static auto* const kHeld = iconv_open("UTF-8", "UTF-16LE");
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const kName = std::getenv("TAPER_FUZZ_TARGET");
  static const taper::FuzzTarget kTarget = taper::fuzzTargets().at(kName != nullptr ? kName : "");
  taper::feed(kTarget, {reinterpret_cast<const char*>(data), size});
  return 0;
}
