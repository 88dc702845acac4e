#include "engine/analysis/analysis.h"

#include "engine/analysis/scale_summary.h"
#include "engine/quantize/clipping.h"
#include "engine/quantize/quantize_pass.h"
#include "engine/quantize/sampling.h"

namespace taper {
namespace {

Analysis outline(const TensorHandle& handle, const Quantization& quantization, double amax) {
  return {.quantization = quantization,
          .amax = amax,
          .bytes = quantizedBytes(handle.tensor().shape, quantization)};
}

PassResult measureAll(const TensorHandle& handle, const Quantization& quantization,
                      Distributions& distributions, const Job& job) {
  const bool manyScales = !hasOneScale(handle.tensor().shape, quantization);
  ScaleSummary scales;
  const auto summarize = [&](const ScaleTable& table) {
    if (manyScales) {
      scales.add(table);
    }
  };
  const PassRequest request{manyScales ? Measure::ScaledValues : Measure::Errors};
  PassResult pass = quantizePass(handle, quantization, request, summarize, job);
  distributions = {pass.errors, pass.scaledValues, scales.spans(), scales.geometricMean()};
  if (pass.worst.error >= 0) {
    distributions.worst = pass.worst;
  }
  return pass;
}

Analysis byPass(const TensorHandle& handle, const Quantization& quantization, const Job& job,
                Distributions* distributions) {
  Quantization fixed = quantization;
  const bool oneScale = hasOneScale(handle.tensor().shape, quantization);
  if (oneScale) {
    handle.range(job.part(0, 0.2));
    fixed.scale = tensorScale(handle, quantization, true, job.quiet());
  }
  const PassResult pass = distributions != nullptr
                              ? measureAll(handle, fixed, *distributions, job.part(0.2, 1))
                              : quantizePass(handle, fixed, {}, {}, job.part(0.2, 1));
  // The pass's own amax saves reading the tensor again, but is rounded to float32.
  const bool hasAmax = pass.amax && handle.tensor().type.fitsFloat();
  Analysis analysis =
      outline(handle, quantization, hasAmax ? *pass.amax : handle.range(job.quiet()).amax());
  analysis.errors = pass.sums;
  analysis.scale = oneScale ? fixed.scale : std::nullopt;
  analysis.device = handle.device().description();
  analysis.exact = true;
  return analysis;
}

Analysis bySketch(const TensorHandle& handle, const Quantization& quantization, const Job& job,
                  Distributions* distributions) {
  const std::shared_ptr<const Scan> scan = handle.scan(job);
  const float scale = tensorScale(handle, quantization, false, job);
  const Codec codec(*quantization.format, quantization.rule);
  Analysis analysis = outline(handle, quantization, handle.range(job).amax());
  analysis.errors = scan->errorsAt(codec, scale);
  analysis.scale = scale;
  analysis.exact = scan->isExact();
  analysis.device = scan->device();
  if (distributions != nullptr) {
    distributions->errors = scan->errorHistogramAt(codec, scale);
  }
  return analysis;
}

Analysis bySample(const TensorHandle& handle, const Quantization& quantization, const Job& job,
                  Distributions* distributions) {
  const std::shared_ptr<const Scan> scan = handle.scan(job);
  Analysis analysis = outline(handle, quantization, handle.range(job).amax());
  Quantization onSample = quantization;
  onSample.axes = {1, 1};
  onSample.channelAxis.reset();
  if (hasOneScale(handle.tensor().shape, quantization)) {
    analysis.scale = onSample.scale = tensorScale(handle, quantization, false, job);
    onSample.scaling = {Scaling::Kind::Tensor};
  }
  Workspace sample({.tensors = {handle.sample(quantization.axes, job)}});
  const ErrorSums seen = byPass(sample[0], onSample, job.quiet(), distributions).errors;
  if (distributions != nullptr) {
    distributions->worst.reset();
    distributions->scales.clear();
  }

  const std::size_t count = handle.tensor().count();
  const auto inWhole = [&](std::uint64_t inSample) { return inSample * count / seen.count; };
  analysis.errors = {.count = count,
                     .nonfinite = scan->sketch().nonfinite,
                     .underflow = inWhole(seen.underflow),
                     .overflow = inWhole(seen.overflow),
                     .signal = scan->signal(),
                     .noise = seen.signal > 0 ? scan->signal() * (seen.noise / seen.signal) : 0,
                     .maxError = seen.maxError};
  analysis.device = sample.device().description();
  return analysis;
}

Analysis workOut(const TensorHandle& handle, const Quantization& quantization, Effort effort,
                 const Job& job, Distributions* distributions) {
  const Tensor& tensor = handle.tensor();
  const bool sketchable =
      quantization.rule.isMonotonic() && hasOneScale(tensor.shape, quantization);
  if (effort == Effort::Exact) {
    const bool mayBeExact = tensor.type.size <= 2 || tensor.sketch || handle.isScanned();
    const bool sketchWillDo =
        sketchable && distributions == nullptr && mayBeExact && handle.scan(job)->isExact();
    return (sketchWillDo ? bySketch : byPass)(handle, quantization, job, distributions);
  }
  if (sketchable && handle.scan(job)->resolves(*quantization.format)) {
    return bySketch(handle, quantization, job, distributions);
  }
  if (tensor.count() > kSampleValues) {
    return bySample(handle, quantization, job, distributions);
  }
  // The CPU is done with so few values before they would have reached a GPU.
  return byPass(handle.on(cpuDevice()), quantization, job, distributions);
}

}  // namespace

Analysis analyze(const TensorHandle& handle, const Quantization& quantization, Effort effort,
                 const Job& job) {
  const std::optional<Analysis> known = handle.recall(quantization);
  if (known && (known->exact || effort == Effort::Instant)) {
    return *known;
  }
  Analysis analysis = workOut(handle, quantization, effort, job, nullptr);
  handle.remember(analysis);
  return analysis;
}

Analysis analyze(const TensorHandle& handle, const Quantization& quantization, Effort effort,
                 const Job& job, Distributions& distributions) {
  const Analysis analysis = workOut(handle, quantization, effort, job, &distributions);
  if (analysis.scale) {
    distributions.typicalScale = *analysis.scale;
  }
  handle.remember(analysis);
  return handle.recall(quantization).value_or(analysis);
}

}  // namespace taper
