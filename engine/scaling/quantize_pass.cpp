#include "engine/scaling/quantize_pass.h"

#include "engine/scaling/scale_plan.h"

namespace taper {

PassResult quantizePass(const Subject& subject, const Quantization& quantization,
                        const PassRequest& request, const OnScales& onScales, const Job& job,
                        std::optional<IndexRange> part) {
  const ValueSource source = subject.data(job).values();
  const IndexRange wanted = part.value_or(source.all());
  const ScalePlan plan(subject, quantization, job.quiet());
  const Codec codec(*quantization.format, quantization.rule);

  PassResult total;
  for (const Band& band : plan.bandsOver(wanted)) {
    const ScaleTable scales = plan.scalesOf(band, job.quiet());
    if (onScales) {
      onScales(scales);
    }
    const IndexRange values{std::max(band.values.begin, wanted.begin),
                            std::min(band.values.end, wanted.end)};
    const Job step = job.part(wanted.shareUpTo(values.begin), wanted.shareUpTo(values.end));
    total += subject.device().quantize(source, values, codec, scales, request, step);
  }
  return total;
}

}  // namespace taper
