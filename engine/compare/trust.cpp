#include "engine/compare/trust.h"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "engine/analysis/tensor_detail.h"
#include "engine/present/text.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

bool isCpuName(const std::string& device) {
  return device.starts_with("cpu");
}

/// Whether the run computed this tensor. Inputs, counters and scalars are on the host in any run.
bool isResult(const Recorded& own) {
  const Tensor& tensor = own.tensor;
  return !tensor.type.isInteger() && tensor.count() > 1 &&
         (!own.trace.inputs.empty() || tensor.role == Role::OutputGradient);
}

/// Picks the passing pair that is most like a model's output, or else any pair with values.
const PairResult& pairToAlter(const Comparison& comparison) {
  const auto merit = [&](std::size_t tensor) {
    const PairResult& pair = comparison.shown(tensor);
    const Tensor& own = pair.reference->tensor;
    return std::tuple(own.count() > 0, pair.measures.sums.reference.amax > 0, pair.passes(),
                      !own.type.isInteger(), !isGradient(own.role), tensor);
  };
  return comparison.shown(
      std::ranges::max(std::views::iota(std::size_t{0}, comparison.tensors.size()), {}, merit));
}

}  // namespace

void checkDevices(Comparison& comparison) {
  std::set<std::string> fallen;
  for (std::size_t side = 0; side < 2; ++side) {
    const Dump& dump = side == 0 ? *comparison.reference : *comparison.other;
    std::set<std::string> devices;
    std::vector<std::string> onCpu;
    for (const DumpSample& sample : dump.samples) {
      for (const Recorded& own : sample.tensors) {
        devices.insert(own.trace.device);
        if (isCpuName(own.trace.device) && isResult(own)) {
          onCpu.push_back(own.tensor.name);
        }
      }
    }
    devices.erase("");
    comparison.devices[side] = {devices.begin(), devices.end()};
    if (onCpu.empty() || std::ranges::all_of(devices, isCpuName)) {
      continue;
    }
    const std::set<std::string> names(onCpu.begin(), onCpu.end());
    comparison.notes.push_back(fmt::format("In {}, {} fell back to the CPU, first {}", dump.title,
                                           countText(names.size(), "tensor"), onCpu.front()));
    for (ComparedTensor& tensor : comparison.tensors) {
      const PairResult& pair = comparison.at(tensor.shown);
      tensor.fellBack |= names.contains((side == 0 ? pair.reference : pair.other)->tensor.name);
    }
  }
}

void noteWeaknesses(Comparison& comparison) {
  const auto noteFirst = [&](const std::string& text, const auto& holdsFor) {
    for (std::size_t tensor = 0; tensor < comparison.tensors.size(); ++tensor) {
      if (const PairResult& pair = comparison.shown(tensor);
          holdsFor(pair, comparison.tensors[tensor].total.sums)) {
        comparison.notes.push_back(text + ", first in " + pair.name());
        return;
      }
    }
  };
  noteFirst("Both runs have NaN in the same places",
            [](const PairResult&, const DifferenceSums& sums) {
              return sums.reference.nans > 0 && sums.unmatched == 0;
            });
  noteFirst("The tolerance is wider than all values of a tensor that differs",
            [](const PairResult& pair, const DifferenceSums& sums) {
              return pair.outcome == Outcome::Within && pair.limits.isGiven() &&
                     sums.informativeAmax <= pair.limits.tolerance.absolute;
            });
  noteFirst("Gradients are compared at the reference's loss scale",
            [](const PairResult& pair, const DifferenceSums&) {
              return pair.reference->trace.lossScale != pair.other->trace.lossScale;
            });
  std::error_code missing;
  if (std::filesystem::equivalent(comparison.request.reference, comparison.request.other,
                                  missing)) {
    comparison.notes.emplace_back("Both sides are the same dump");
  }
}

SelfCheck selfCheckOf(const Comparison& comparison, const Job& job) {
  PairResult copy = pairToAlter(comparison);
  const Tensor& tensor = copy.reference->tensor;
  if (tensor.count() == 0) {
    return {tensor.name};
  }
  // If the runs differ already, only a copy of the reference shows the effect of one changed value.
  PairValues values = openPair(*copy.reference, copy.passes() ? *copy.other : *copy.reference, job);
  const IndexRange run{tensor.count() / 2, std::min(tensor.count(), tensor.count() / 2 + kChunk)};
  const std::vector<double> nearby = doublesOf(values.other, run);
  const auto finite =
      std::ranges::find_if(nearby, [](double value) { return isFinite(value) && value > kMask; });
  const std::size_t index = run.begin + (finite != nearby.end() ? finite - nearby.begin() : 0);

  SelfCheck check{tensor.name, indicesOf(index, tensor.shape), nearby[index - run.begin]};
  const double amax = std::max(copy.measures.sums.informativeAmax,
                               isFinite(check.before) ? std::fabs(check.before) : 0);
  const double shift = std::copysign(amax > 0 ? amax : 1, check.before);
  check.after = isFinite(check.before) ? check.before + shift : 0;
  values.other = changedValues(values.other, [&](std::span<double> part, std::size_t first) {
    if (index - first < part.size()) {
      part[index - first] = check.after;
    }
  });
  judgePair(copy, values, comparison.request, job.quiet());
  check.caught = !copy.passes();
  return check;
}

}  // namespace taper
