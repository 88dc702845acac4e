#include <cmath>
#include <utility>

#include "kernels/check/ffn_cases.h"
#include "kernels/check/network_cases.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

struct OperandKind {
  const char* format = "";  ///< Empty for plain values.
  std::size_t elementSize = 1;
  /// These are the lanes and terms of a tile. 0 means one scale for the whole operand.
  std::size_t tileLanes = 0;
  std::size_t tileTerms = 0;
};

Operand emptyOperand(Compute& compute, const OperandKind& kind, const Extents& extents,
                     Summed summed) {
  Operand operand{.summed = summed};
  operand.elements = compute.array(extents, kind.elementSize);
  if (*kind.format == 0) {
    return operand;
  }
  operand.format = &formatNamed(kind.format);
  operand.table = compute.tableOf(*operand.format);
  operand.grid = kind.tileLanes == 0 ? TileGrid::single(extents.count())
                                     : gridOf(extents, summed, kind.tileLanes, kind.tileTerms);
  operand.scales = compute.array({1, operand.grid.tileCount()});
  return operand;
}

/// Quantizes `source` into `targets`, and returns the statistics that this gathered.
SiteStatistics fillOperands(Compute& compute, const Source& source,
                            std::span<const Operand> targets, const RoundingRule& rule,
                            float target) {
  const Array statistics = compute.arrayOf(std::vector{SiteStatistics()}, {});
  compute.findMaxima(source, targets, statistics.as<SiteStatistics>());
  for (const Operand& operand : targets) {
    const ScalePolicy policy{{AmaxRule::Kind::Target, target}};
    compute.run(op::ChooseScales{operand.scales.floats(), policy}, {operand.scales.count()});
  }
  compute.encode(source, targets, Codec(*targets[0].format, rule), statistics.as<SiteStatistics>());
  return compute.read<SiteStatistics>(statistics)[0];
}

/// Returns values of a wide range, with zeros, and with NaN and Inf in the second piece of a pass.
std::vector<float> awkwardValues(FfnCases& random, std::size_t count) {
  std::vector<float> values = random.normal(count);
  for (std::size_t i = 0; i < count; ++i) {
    values[i] = i % 11 == 0 ? 0 : std::ldexp(values[i], -static_cast<int>(i % 37));
  }
  values[count - 5] = kNan;
  values[count - 9] = -kInfinity;
  return values;
}

struct EncodingCase {
  OperandKind kind;
  RoundingRule rule;
  float target = 15;
  bool fromBf16 = false;
  bool gated = false;
};

std::vector<EncodingCase> encodingCases(Depth depth) {
  std::vector<EncodingCase> cases{{{"hif8"}, {Rounding::Away}},
                                  {{"e4m3", 1, 1, 32}, {Rounding::Even}, 600, false, true}};
  if (depth == Depth::Full) {
    cases.insert(cases.end(), {{{"hif8"}, {Rounding::Hybrid}, 224},
                               {{"hif8", 1, 1, 128}, {Rounding::HybridAmct}, 224, true},
                               {{"e5m2", 1, 8, 16}, {.mode = Rounding::Stochastic, .seed = 5}},
                               {{"e4m3"}, {Rounding::Zero, Overflow::Ieee}, 1e4},
                               {{"int8", 1, 1, 1000}, {}, 127},
                               {{"e2m1"}, {}, 6},
                               {{"fp16", 2}, {}, 1e5},
                               {{"tf32", 4}, {}}});
  }
  return cases;
}

Operand productOperand(Compute& compute, FfnCases& random, const OperandKind& kind, Extents extents,
                       Summed summed) {
  // Sums come out near 1. Rows differ in size, and so do their scales.
  std::vector<float> values =
      random.normal(extents.count(), std::pow(static_cast<float>(extents.columns), -0.25F));
  if (summed == Summed::Rows) {
    std::swap(extents.rows, extents.columns);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] /= static_cast<float>(1 + i / extents.columns % 3);
  }
  const Array plain = compute.arrayOf(values, extents);
  const Operand operand = emptyOperand(compute, kind, extents, summed);
  if (operand.format == nullptr) {
    compute.run(op::Write{{plain.values()}, operand.elements.values()}, {plain.count()});
  } else {
    fillOperands(compute, {plain.values()}, {&operand, 1}, {}, 15);
  }
  return operand;
}

struct ProductCase {
  OperandKind first;
  OperandKind second;
  Extents out;
  std::size_t depth = 0;
  std::size_t outSize = kFloatSize;
};

std::vector<ProductCase> productCases(Depth depth) {
  const OperandKind fp32{"", kFloatSize};
  const OperandKind bf16{"", kBf16Size};
  std::vector<ProductCase> cases{{{"hif8", 1, 1, 32}, {"e4m3"}, {67, 9}, 45},
                                 {{"fp16", 2}, bf16, {5, 19, 2}, 35},
                                 {fp32, fp32, {5, 7}, 9}};
  if (depth == Depth::Full) {
    cases.insert(cases.end(), {{{"hif8"}, {"hif8"}, {9, 261}, 259, kBf16Size},
                               {{"e5m2", 1, 1, 128}, {"int8", 1, 8, 24}, {261, 11}, 131},
                               {{"hif8", 1, 1, 7}, bf16, {17, 33, 3}, 20},
                               {bf16, bf16, {13, 35}, 77},
                               {fp32, fp32, {13, 8, 3}, 33},
                               {fp32, fp32, {3, 8}, 5, kBf16Size}});
  }
  return cases;
}

std::vector<float> decoded(Compute& compute, const Operand& operand, const Source& original = {},
                           std::size_t stride = 1) {
  const Array out = compute.array({1, operand.elements.count() / stride});
  compute.run(op::Decode{operand.view(), original, stride, out.floats()}, {out.count()});
  return compute.read(out);
}

}  // namespace

std::vector<CaseOutcome> encodingOutcomes(Compute& compute, Depth depth) {
  const Extents extents{21, depth == Depth::Full ? 451U : 51U, 2};
  FfnCases random;
  std::vector<CaseOutcome> outcomes;
  for (const EncodingCase& entry : encodingCases(depth)) {
    Array values = compute.arrayOf(awkwardValues(random, extents.count()), extents);
    if (entry.fromBf16) {
      const Array wide = std::exchange(values, compute.array(extents, kBf16Size));
      compute.run(op::Write{{wide.values()}, values.values()}, {wide.count()});
    }
    const Array gate = compute.arrayOf(random.normal(extents.count()), extents);
    const Source source{values.values(), entry.gated, Activation::Relu,
                        entry.gated ? gate.values() : Values()};
    const std::array targets{emptyOperand(compute, entry.kind, extents, Summed::Columns),
                             emptyOperand(compute, entry.kind, extents, Summed::Rows)};
    const SiteStatistics statistics =
        fillOperands(compute, source, targets, entry.rule, entry.target);

    const std::string name = entry.kind.format;
    const auto number = [](std::uint64_t count) { return static_cast<float>(count); };
    outcomes.push_back({name + " reading",
                        {statistics.amax, statistics.greatestFactor, number(statistics.encoded),
                         number(statistics.underflow), number(statistics.overflow),
                         number(statistics.nonfinite)}});
    for (const Operand& target : targets) {
      outcomes.push_back({name + " scales", compute.read(target.scales)});
      outcomes.push_back({name + " codes", decoded(compute, target)});
    }
    outcomes.push_back({name + " errors", decoded(compute, targets[0], source, 7)});
  }
  return outcomes;
}

std::vector<CaseOutcome> productOutcomes(Compute& compute, Depth depth) {
  using enum Summed;
  FfnCases random;
  std::vector<CaseOutcome> outcomes;
  for (const auto& [firstKind, secondKind, extents, terms, outSize] : productCases(depth)) {
    // These are the layouts of the forward product and of both gradients. The last accumulates.
    for (const auto& [ofFirst, ofSecond] :
         {std::pair(Columns, Columns), {Columns, Rows}, {Rows, Rows}}) {
      const Operand first = productOperand(compute, random, firstKind,
                                           {extents.rows, terms, extents.matrices}, ofFirst);
      const Operand second = productOperand(compute, random, secondKind,
                                            {extents.columns, terms, extents.matrices}, ofSecond);
      const bool wide = outSize == kFloatSize;
      const Array out = wide ? compute.arrayOf(random.normal(extents.count()), extents)
                             : compute.array(extents, outSize);
      compute.multiply(first, second, out, wide && ofFirst == Rows);
      outcomes.push_back({"a product over " + std::to_string(terms) + " terms",
                          decoded(compute, {out}), wide ? 0x1p-17F : 0x1p-7F});
    }
  }
  return outcomes;
}

}  // namespace taper
