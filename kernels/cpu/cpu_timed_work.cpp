#include "kernels/cpu/cpu_timed_work.h"

#include <memory>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/value_reader.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

using Loop = std::function<void(std::span<const float> part, std::size_t begin)>;

void onAllThreads(std::span<const float> values, const Loop& loop) {
  constexpr std::size_t kPart = 4 * kChunk;
  const IndexRange all{0, values.size()};
  parallelFor(all.pieceCount(kPart), {}, [&](std::size_t index, std::size_t) {
    const IndexRange part = all.piece(index, kPart);
    loop(values.subspan(part.begin, part.size()), part.begin);
  });
}

}  // namespace

std::vector<TimedWork> cpuTimedWork(std::span<const float> values) {
  const auto codes = std::make_shared<std::vector<std::uint8_t>>(values.size());
  const auto decoded = std::make_shared<std::vector<float>>(values.size());
  std::vector<TimedWork> trials;
  const auto add = [&](const Timing& timing, const Loop& loop) -> const TimedWork& {
    return trials.emplace_back(
        stopwatchWork(timing, [values, loop] { onAllThreads(values, loop); }));
  };

  add({"read", "Read memory", values.size_bytes()}, [](std::span<const float> part, std::size_t) {
    kernels().touch(viewAs<std::uint8_t>(std::as_bytes(part)));
  });
  add({"amax", "Amax of FP32", values.size_bytes()},
      [](std::span<const float> part, std::size_t) { kernels().range(part); });
  const Format& hif8 = formatNamed("hif8");
  for (const Format* format : {&formatNamed("e4m3"), &hif8}) {
    const Codec codec(*format, {format->defaultRounding});
    const auto encode = [codec, codes](std::span<const float> part, std::size_t begin) {
      kernels().encode(codec, part, kTimedScale, &(*codes)[begin]);
    };
    add({"encode-" + format->name, "FP32 to " + format->label, values.size_bytes(), values.size()},
        encode)
        .run();
    requireEncoded(codec, values, *codes);
  }
  const auto decode = [table = decodeTable(hif8), codes, decoded](std::span<const float> part,
                                                                  std::size_t begin) {
    kernels().decode8(table.data(), {&(*codes)[begin], part.size()}, &(*decoded)[begin]);
  };
  add({"decode-hif8", "HiF8 to FP32", values.size(), values.size_bytes()}, decode).run();
  requireDecoded(hif8, *codes, *decoded);
  return trials;
}

}  // namespace taper
