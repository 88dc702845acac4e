#include "engine/models/memory_needs.h"

namespace taper {
namespace {

/// The program's code, a tokenizer and the threads' buffers.
constexpr std::size_t kProgramBytes = 150'000'000;
/// A weight is held in FP32, and under a recipe, which at worst is simulated in FP32.
constexpr std::size_t kHeldBytes = 2 * kFloatSize;
/// While one matrix is read and quantized, up to three more copies of it come and go.
constexpr std::size_t kLoadingBytes = 3 * kFloatSize;
/// A site has a plan in each recipe, and names.
constexpr std::size_t kSiteBytes = 2000;

}  // namespace

MemoryNeeds::MemoryNeeds(NetworkContext& net, const StagedNetwork& network,
                         const std::optional<Extents>& pass)
    : fixed_(kProgramBytes + kSiteBytes * net.sites().ids().size()) {
  const std::size_t last = network.stageCount() - 1;
  std::vector<std::size_t> held(last + 1);
  std::vector<std::size_t> experts(last + 1);
  std::size_t largest = 0;
  std::size_t largestExpert = 0;
  for (const LayerEntry& layer : std::span(net.layers()).first(net.layers().size() - 1)) {
    const std::size_t count = layer.weight->extents.count();
    (layer.weight->isExpert ? experts : held)[layer.stage] += count;
    largest = std::max(largest, count);
    largestExpert = std::max(largestExpert, layer.weight->isExpert ? count : 0);
  }
  stageWeights_ = kHeldBytes * (std::ranges::max(held) + largestExpert) + kLoadingBytes * largest;
  expertGradients_ = kFloatSize * std::ranges::max(experts);
  for (const Parameter& parameter : net.parameters()) {
    fixed_ += parameter.mayStream ? 0 : kFloatSize * parameter.extents.count();
    allWeights_ += (parameter.gradientSite ? kHeldBytes : kFloatSize) * parameter.extents.count();
  }
  if (!pass) {
    return;
  }
  const Extents& input = *pass;
  for (std::size_t stage = 0; stage < last; ++stage) {
    working_ = std::max(working_, kFloatSize * network.stage(stage).workingValues(input));
    stream_ = std::max(stream_, kFloatSize * network.stage(stage).streamValues(input));
    attention_ = std::max(attention_, kFloatSize * network.stage(stage).attentionValues(input));
  }
  stream_ += stream_ / 2 + kFloatSize * input.count();
  // Scoring holds FP32's outputs, a recipe's, and one more.
  const Extents& head = net.layers().back().weight->extents;
  head_ = (kHeldBytes + kFloatSize) * head.count() +
          3 * kFloatSize * network.stage(last).workingValues(input);
  headPiece_ = head_ / head.rows * std::min(head.rows, kVocabularyPiece);
}

std::size_t MemoryNeeds::of(const Workload& workload) const {
  const std::size_t pass =
      working_ + (workload.wholeAttention || workload.goesBack ? attention_ : 0);
  const std::size_t stage =
      stageWeights_ + (workload.goesBack ? expertGradients_ + 2 * pass : workload.batch * pass);
  return fixed_ + std::max(stage, workload.wholeHead ? head_ : headPiece_) +
         workload.streams * stream_ + workload.otherBytes;
}

}  // namespace taper
