#include "engine/compare/comparison.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "datasets/tensor/tensor_data.h"
#include "engine/compare/gaps.h"
#include "engine/compare/pairing.h"
#include "engine/compare/trust.h"
#include "engine/present/text.h"
#include "engine/recipe/site_plan.h"

namespace taper {
namespace {

/// Appends to a list without repeats, since every sample tends to give the same notes.
class Once {
public:
  explicit Once(std::vector<std::string>& list) : list_(&list) {}

  void add(const std::string& text) {
    if (seen_.insert(text).second) {
      list_->push_back(text);
    }
  }

private:
  std::vector<std::string>* list_;
  std::set<std::string> seen_;
};

void pairAll(Comparison& comparison) {
  const CompareRequest& request = comparison.request;
  Once notes(comparison.notes);
  std::array lonely{Once(comparison.onlyInReference), Once(comparison.onlyInOther)};
  const auto keepRest = [&](const auto& pairing, const auto& nameOf) {
    std::ranges::for_each(pairing.notes, [&](const std::string& note) { notes.add(note); });
    for (std::size_t side = 0; side < 2; ++side) {
      for (const auto* item : side == 0 ? pairing.onlyInReference : pairing.onlyInOther) {
        if (const std::string name = nameOf(item); !name.empty()) {
          lonely[side].add(name);
        }
      }
    }
  };
  const Pairing<DumpSample> samples = pairSamples(*comparison.reference, *comparison.other);
  keepRest(samples, [](const DumpSample* sample) { return sample->key + "/*"; });
  std::string tensorGap;
  for (const auto& [reference, other] : samples.pairs) {
    const Pairing<Recorded> tensors = pairTensors(*reference, *other, request.renames);
    keepRest(tensors, [&](const Recorded* own) {
      return request.selects(own->tensor.name) ? own->tensor.name : "";
    });
    SampleResult& sample = comparison.samples.emplace_back(SampleResult{reference, other});
    for (const auto& [first, second] : tensors.pairs) {
      sample.pairs.push_back({first, second});
    }
    tensorGap = tensorGap.empty() ? gapInTensors(comparison, sample, tensors) : tensorGap;
  }
  comparison.gaps = {gapInSamples(comparison, samples), tensorGap};
  std::erase(comparison.gaps, "");
}

[[noreturn]] void refuseNothingInCommon(const Comparison& comparison) {
  const CompareRequest& request = comparison.request;
  const auto firstName = [&](const Dump& dump) {
    const DumpSample& sample = dump.samples.front();
    const std::string key = sample.key.empty() ? dump.title : sample.key;
    return comparison.samples.empty() ? key : sample.tensors.front().tensor.name;
  };
  if (!request.patterns.empty() && !comparison.samples.empty()) {
    refuse(request.reference,
           fmt::format("no tensor that {} has too matches '{}'", request.other.string(),
                       fmt::join(request.patterns, "' or '")));
  }
  const bool paired = std::ranges::any_of(
      comparison.samples, [](const SampleResult& sample) { return !sample.pairs.empty(); });
  if (paired) {
    refuse(request.reference, "has only empty tensors in common with " + request.other.string());
  }
  refuse(request.reference,
         fmt::format("has no {} in common with {}: it starts with '{}', and that with '{}'{}",
                     comparison.samples.empty() ? "sample" : "tensor", request.other.string(),
                     firstName(*comparison.reference), firstName(*comparison.other),
                     comparison.samples.empty() ? "" : ". --rename FROM=TO pairs other names"));
}

/// Replaces the pair's reference by what the request's quantizer makes of it.
void expectCodes(Comparison& comparison, PairResult& pair, const Job& job) {
  const Tensor& input = pair.reference->tensor;
  if (input.type.isInteger()) {
    return;
  }
  // A quantizer may have left a norm or an embedding unchanged, as `cast` does.
  if (!isRoundedByDefault(input, *comparison.request.quantizer) &&
      input.shape == pair.other->tensor.shape) {
    const DifferenceSums sums =
        sumPair(openPair(*pair.reference, *pair.other, job), {}, job.quiet());
    if (sums.within == sums.count) {
      return;
    }
  }
  const auto expectation = std::make_shared<const Expectation>(
      expectationFor(*pair.reference, *pair.other, *comparison.request.quantizer, job));
  addOnce(comparison.notes, expectation->note);
  comparison.expectations.push_back(expectation);
  pair.reference = &expectation->expected;
  pair.other = &expectation->result;
}

/// Returns false if a code is wrong. Equal values can have different codes, as +0 and −0 do.
bool checkCodes(Comparison& comparison, PairPlace place, const Job& job) {
  const Expectation* expectation = comparison.causeContextOf(place).expectation;
  if (expectation == nullptr || !expectation->isOfCodes) {
    return true;
  }
  WrongCodes& wrong =
      comparison.wrongCodes ? *comparison.wrongCodes : comparison.wrongCodes.emplace();
  const std::uint64_t before = wrong.count;
  findWrongCodes(*expectation, wrong, job);
  return wrong.count == before;
}

/// Compares bytes, as doubles blur integers beyond 2^53, such as hashes and random states.
bool differInLargeIntegers(const PairResult& pair, const Job& job) {
  const Tensor& tensor = pair.reference->tensor;
  if (!tensor.type.isInteger() || tensor.type != pair.other->tensor.type ||
      pair.measures.sums.reference.amax < 0x1p53 || pair.limits.tolerance != Tolerance()) {
    return false;
  }
  const std::array data{openTensor(tensor, job.quiet()),
                        openTensor(pair.other->tensor, job.quiet())};
  std::array<std::vector<std::byte>, 2> scratch;
  bool differ = false;
  IndexRange{0, tensor.count()}.forEachPiece(kChunk, [&](IndexRange piece) {
    differ |= !std::ranges::equal(data[0].read(piece, scratch[0]), data[1].read(piece, scratch[1]));
  });
  return differ;
}

void judge(Comparison& comparison, PairPlace place, const Job& job) {
  const CompareRequest& request = comparison.request;
  PairResult& pair = comparison.samples[place.sample].pairs[place.pair];
  if (pair.reference->tensor.shape != pair.other->tensor.shape) {
    pair.outcome = Outcome::Misshapen;
    return;
  }
  judgePair(pair, openPair(*pair.reference, *pair.other, job), request, job);
  if (pair.outcome == Outcome::Identical && differInLargeIntegers(pair, job)) {
    pair.outcome = Outcome::Beyond;
  }
  if (request.quantizer && !checkCodes(comparison, place, job) && !request.atol && !request.rtol) {
    pair.outcome = std::max(pair.outcome, Outcome::Beyond);
  }
}

/// Judges and keeps the selected pairs. Others are read only if those verdicts can depend on them.
void judgeAll(Comparison& comparison, double values, const Job& job) {
  const CompareRequest& request = comparison.request;
  const auto isLeftOut = [&](const PairResult& pair) { return !request.selects(pair.name()); };
  const auto flowsBack = [](const PairResult& pair) {
    return isGradient(pair.reference->tensor.role);
  };
  double done = 0;
  for (std::size_t sample = 0; sample < comparison.samples.size(); ++sample) {
    std::vector<PairResult>& pairs = comparison.samples[sample].pairs;
    const bool wantsGradients = std::ranges::any_of(
        pairs, [&](const PairResult& pair) { return flowsBack(pair) && !isLeftOut(pair); });
    PrecisionTrail trail(request);
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      PairResult& pair = pairs[index];
      const bool counts = !isLeftOut(pair);
      if (counts && request.quantizer) {
        expectCodes(comparison, pair, job);
      }
      trail.prepare(pair);
      if (counts || trail.dependsOn(pair) || (wantsGradients && flowsBack(pair))) {
        const double from = done;
        done += counts ? static_cast<double>(pair.reference->tensor.count()) / values : 0;
        judge(comparison, {sample, index}, job.part(from, done));
        trail.pass(pair);
      }
    }
    excuseNoise(pairs, request);
    std::erase_if(pairs, isLeftOut);
  }
}

/// Totals each tensor, and returns the first divergence: the earliest failure of the earliest step.
std::optional<PairPlace> summarize(Comparison& comparison) {
  std::map<std::string, std::size_t> byName;
  std::optional<std::tuple<std::size_t, std::size_t, std::size_t>> first;
  const auto badness = [](const PairResult& pair) {
    return std::pair(pair.outcome, pair.measures.sums.maxError);
  };
  for (std::size_t sample = 0; sample < comparison.samples.size(); ++sample) {
    const SampleResult& own = comparison.samples[sample];
    for (std::size_t index = 0; index < own.pairs.size(); ++index) {
      const PairResult& pair = own.pairs[index];
      const auto [entry, isNew] = byName.emplace(pair.name(), byName.size());
      ComparedTensor& tensor =
          isNew ? comparison.tensors.emplace_back() : comparison.tensors[entry->second];
      if (isNew || badness(pair) > badness(comparison.at(tensor.shown))) {
        tensor.shown = {sample, index};
      }
      tensor.total += pair.measures;
      ++tensor.samples;
      tensor.failures += pair.passes() ? 0 : 1;
      const std::tuple when(own.reference->step.value_or(0), index, sample);
      first = !pair.passes() && (!first || when < *first) ? when : first;
    }
  }
  return first ? std::optional(PairPlace{std::get<2>(*first), std::get<1>(*first)}) : std::nullopt;
}

void diagnose(Comparison& comparison, PairPlace place, const Job& job) {
  const SampleResult& sample = comparison.samples[place.sample];
  Cause cause = causeOf(comparison.causeContextOf(place), job);
  // Names say little about the order, so a later tensor with a known cause may really be the first.
  constexpr int kMostTried = 24;
  int tried = 0;
  for (PairPlace next = place; !sample.isOrdered() && cause.isUnknown() && tried < kMostTried &&
                               ++next.pair < sample.pairs.size();) {
    if (comparison.at(next).outcome == Outcome::Beyond) {
      ++tried;
      if (const Cause found = causeOf(comparison.causeContextOf(next), job); found.isExplained()) {
        cause = found;
        place = next;
      }
    }
  }
  if (!sample.isOrdered()) {
    comparison.notes.emplace_back("The dumps keep no order of execution, so their names give it");
  }
  comparison.cause = cause;
  comparison.firstDivergence = comparison.find(comparison.at(place).name());
  comparison.tensors[*comparison.firstDivergence].shown = place;
}

}  // namespace

CauseContext Comparison::causeContextOf(PairPlace place) const {
  const auto own = std::ranges::find(expectations, at(place).reference,
                                     [](const auto& one) { return &one->expected; });
  return {&samples[place.sample], place.pair, own != expectations.end() ? own->get() : nullptr};
}

std::optional<std::size_t> Comparison::find(const std::string& name) const {
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (shown(index).name() == name) {
      return index;
    }
  }
  return std::nullopt;
}

bool Comparison::failsOnlyInCosts() const {
  const auto fails = [](const ComparedTensor& tensor) { return tensor.failures > 0; };
  return !costs.empty() && std::ranges::count_if(tensors, fails) ==
                               std::ranges::count_if(costs.tensors, [&](const TensorCost& cost) {
                                 return fails(tensors[cost.tensor]);
                               });
}

Verdict Comparison::verdict() const {
  if (firstDivergence || (request.strict && lacksPartners())) {
    return Verdict::Fail;
  }
  const auto hasNumbers = [](const ComparedTensor& tensor) { return tensor.total.sums.finite > 0; };
  if (!gaps.empty() && (!request.partial || std::ranges::none_of(tensors, hasNumbers))) {
    return Verdict::Incomplete;
  }
  return selfCheck && !selfCheck->caught ? Verdict::Fail : Verdict::Pass;
}

std::size_t Comparison::mostRelevantTensor() const {
  if (cause) {
    return *find(cause->tensor);
  }
  const auto errorOf = [this](const ComparedTensor& tensor) {
    return at(tensor.shown).outcome == Outcome::Within ? tensor.total.sums.informativeError() : 0;
  };
  return std::ranges::max_element(tensors, {}, errorOf) - tensors.begin();
}

Comparison compareDumps(const CompareRequest& request, const Job& job) {
  ReadOptions ofOther = request.reading();
  if (request.quantizer) {
    const Format* format = request.quantizer->quantizationFor({}).format;
    ofOther.codes = ofOther.codes == nullptr && canReadAs(*format) ? format : ofOther.codes;
    ofOther.unknownCodes = UnknownCodes::Keep;
  }
  Comparison comparison;
  comparison.request = request;
  comparison.reference = std::make_shared<const Dump>(
      openDump(request.reference, request.reading(), request.patience, job));
  comparison.other =
      std::make_shared<const Dump>(openDump(request.other, ofOther, request.patience, job));
  for (const auto& dump : {comparison.reference, comparison.other}) {
    comparison.notes.insert(comparison.notes.end(), dump->notes.begin(), dump->notes.end());
  }

  pairAll(comparison);
  double values = 0;
  for (const SampleResult& sample : comparison.samples) {
    for (const PairResult& pair : sample.pairs) {
      const std::size_t count =
          std::max(pair.reference->tensor.count(), pair.other->tensor.count());
      values += request.selects(pair.name()) ? static_cast<double>(count) : 0;
    }
  }
  if (values == 0) {
    refuseNothingInCommon(comparison);
  }
  const double judging = isOfQuantizedModel(comparison) ? 0.7 : 1;
  judgeAll(comparison, values, job.part(0, judging));
  if (const std::optional<PairPlace> first = summarize(comparison)) {
    diagnose(comparison, *first, job);
  }
  std::ranges::move(gapsInValues(comparison), std::back_inserter(comparison.gaps));
  if (judging < 1) {
    comparison.costs = quantizationCostsOf(comparison, job.part(judging, 1));
  }
  checkDevices(comparison);
  noteWeaknesses(comparison);
  if (request.selfCheck) {
    comparison.selfCheck = selfCheckOf(comparison, job);
  }
  return comparison;
}

}  // namespace taper
