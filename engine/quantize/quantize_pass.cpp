#include "engine/quantize/quantize_pass.h"

#include "engine/quantize/scale_plan.h"

namespace taper {

PassResult quantizePass(const TensorHandle& handle, const Quantization& quantization,
                        const PassRequest& request, const OnScales& onScales, const Job& job,
                        std::optional<IndexRange> part) {
  const ValueSource source = handle.data(job).values();
  const IndexRange wanted = part.value_or(source.all());
  const ScalePlan plan(handle, quantization, job.quiet());
  const Codec codec(*quantization.format, quantization.rule);
  const std::optional<ScaleTable> derived = onScales || part ? std::nullopt : plan.derivedInPass();

  // The first band's result is moved in, since adding histograms takes longer than a small pass.
  std::optional<PassResult> total;
  for (const Band& band : plan.bandsOver(wanted)) {
    const ScaleTable scales = derived ? *derived : plan.scalesOf(band, job.quiet());
    if (onScales) {
      onScales(scales);
    }
    const IndexRange values{std::max(band.values.begin, wanted.begin),
                            std::min(band.values.end, wanted.end)};
    const Job step = job.part(wanted.shareUpTo(values.begin), wanted.shareUpTo(values.end));
    PassResult result = handle.device().quantize(source, values, codec, scales, request, step);
    if (total) {
      *total += result;
    } else {
      total = std::move(result);
    }
  }
  return total ? *std::move(total) : PassResult();
}

std::vector<float> roundedValues(std::vector<float> values, const Shape& shape,
                                 const Quantization& quantization) {
  std::vector<float> rounded(values.size());
  Dataset dataset;
  dataset.tensors.push_back(tensorOfFloats("", shape, std::move(values)));
  Workspace workspace(std::move(dataset));
  const auto keep = [&rounded](IndexRange slab, Bytes output) {
    std::ranges::copy(viewAs<float>(output), &rounded[slab.begin]);
  };
  quantizePass(workspace[0], quantization, {Measure::Nothing, PassOutput::Outputs, keep}, {}, {});
  return rounded;
}

}  // namespace taper
