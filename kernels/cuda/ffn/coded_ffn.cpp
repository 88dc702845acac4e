#include <algorithm>

#include "kernels/cuda/ffn/gpu_ffn.h"
#include "kernels/cuda/ffn/multiplier.h"
#include "kernels/cuda/ffn/products.h"

namespace taper::gpu {
namespace {

template <class Operand>
class CodedFfn final : public Ffn {
public:
  CodedFfn(const CodedBlock& block, const FfnMethod& method, const GpuInfo& gpu,
           const GpuPaths& paths, const Job& job)
      : stream_(gpu),
        fused_(method.fused),
        mayLaunchOnce_(method.fused && paths.oneLaunch),
        gate_(block.layers.gate ? std::optional<PackedLayer>(std::in_place, *block.layers.gate,
                                                             stream_, job.quiet())
                                : std::nullopt),
        up_(block.layers.up, stream_, job.quiet()),
        down_(block.layers.down, stream_, job.quiet()),
        first_(gate_ ? std::vector<const PackedLayer*>{&up_, &*gate_}
                     : std::vector<const PackedLayer*>{&up_},
               block.input, block.layers.up.weights.inputs, paths, stream_),
        second_({&down_}, block.hidden, block.layers.down.weights.inputs, paths, stream_),
        step_{block.layers.activation, gate_.has_value(), method.skipUpTo.value_or(-1)} {}

  ~CodedFfn() override { makeCurrentQuietly(stream_.gpu()); }

  std::size_t weightBytes() const override {
    return (gate_ ? gate_->bytes() : 0) + up_.bytes() + down_.bytes();
  }

  FfnRun run(std::span<const float> input, std::span<float> output, const Job& job) override {
    job.check();
    makeCurrent(stream_.gpu());
    const std::size_t tokens = output.size() / down_.weights().outputs;
    stream_.upload(input_, input);
    // The output starts as NaN, so that an element that no kernel writes cannot keep an old result.
    stream_.fill(output_, output.size(), 0xFF);
    step_.skipped = stream_.fill(skipped_, 1);
    stream_.wait();

    std::optional<FfnRun> result;
    if (mayLaunchOnce_ && tokens <= kMostFusedTokens && suitsOneLaunch()) {
      result = up_.hasNibbles() ? runFewTokens<true>(tokens) : runFewTokens<false>(tokens);
    }
    if (!result) {
      result = runInSteps(tokens);
    }
    result->plan.insert(0, kOnTensorCores<Operand> ? "BF16 tensor cores, " : "plain FP32, ");
    result->plan += step_.skipUpTo >= 0 ? "; skipped values are multiplied as zeros" : "";
    result->products = kOnTensorCores<Operand> ? Products::Bf16 : Products::Fp32;
    result->launches = stream_.launches();
    stream_.startCopy(output, output_);
    result->skipped = stream_.download(skipped_).front();
    return *result;
  }

private:
  /// One kernel reads codes of one width, and its lanes do not hold whole blocks of hidden values.
  bool suitsOneLaunch() {
    return up_.hasNibbles() == down_.hasNibbles() &&
           up_.hasNibbles() == (gate_ ? *gate_ : up_).hasNibbles() &&
           !first_.store().rule().hasTwoLevels() && !second_.store().rule().hasTwoLevels();
  }

  template <bool kNibbles>
  std::optional<FfnRun> runFewTokens(std::size_t tokens) {
    constexpr unsigned kFewest = kOnTensorCores<Operand> ? 1 : 2;
    return tokens <= kTileTokens ? runInOneLaunch<kFewest, kNibbles>(tokens)
                                 : runInOneLaunch<2, kNibbles>(tokens);
  }

  /// Returns nothing if a thread block's share of the hidden values does not fit its shared memory.
  template <unsigned kTiles, bool kNibbles>
  std::optional<FfnRun> runInOneLaunch(std::size_t tokens) {
    using Kernel = FusedBlock<Operand, kTiles, kNibbles>;
    const GpuInfo& gpu = stream_.gpu();
    unsigned blocks = 1;
    const auto stageOf = [&](const WeightPairs& pairs, TokenStore<Operand>& store) {
      store.prepare(tokens, kTiles * kTileTokens, false);
      const unsigned share = divideRoundingUp(pairs.count(), gpu.multiprocessors);
      blocks = std::max<unsigned>(blocks, divideRoundingUp(pairs.count(), share));
      return typename Kernel::Stage{pairs, store.rule(), store.tokens(), share};
    };
    hiddenMaxima_.prepare(tokens * up_.weights().rows / kTileRows);
    Kernel kernel{.input = input_.span(),
                  .up = stageOf({{(gate_ ? *gate_ : up_).weights(), up_.weights()}, step_.gated},
                                first_.store()),
                  .step = step_,
                  .hiddenMaxima = hiddenMaxima_.span(),
                  .down = stageOf({{down_.weights(), down_.weights()}}, second_.store()),
                  .output = output_.span(),
                  .tableCopies = 0};
    kernel.tableCopies = tableCopiesBeside(kernel.sharedBytes(), gpu);
    if (kernel.tableCopies == 0 || stream_.residentBlocks(kernel) < blocks) {
      return std::nullopt;
    }

    const double milliseconds = stream_.time([&] { stream_.launch(kernel, {blocks}); });
    const unsigned units = kernel.up.pairsPerBlock * kernel.up.pairs.outputsPerPair();
    return FfnRun{
        .milliseconds = milliseconds,
        .plan = "one launch, " + std::to_string(units) + " hidden units per multiprocessor",
        .scratchBytes = first_.store().bytes() + second_.store().bytes() + hiddenMaxima_.bytes(),
        .truncatedTerms = kOnTensorCores<Operand> ? kChunkInputs : 0};
  }

  /// When fused, the hidden values are activated and quantized in one pass, and never stored.
  FfnRun runInSteps(std::size_t tokens) {
    unpacked_.prepare(0);
    first_.prepare(tokens, unpacked_);
    second_.prepare(tokens, unpacked_);
    hidden_.prepare(fused_ ? 0 : tokens * up_.weights().outputs);
    const auto count = static_cast<unsigned>(tokens);

    const double milliseconds = stream_.time([&] {
      first_.quantize({{input_.span(), count, first_.store().tokens().width}});
      RowValues<float> hidden{first_.multiply(0), true, step_};
      if (gate_) {
        hidden.gate = first_.multiply(1);
      }
      if (!fused_) {
        stream_.launchOver(WriteRows<float, float>{.values = hidden, .results = hidden_.span()},
                           hidden.rows.fours());
        hidden = {{hidden_.span(), count, hidden.rows.width}};
      }
      second_.quantize(hidden);
      second_.multiplyInto(0, output_.span());
    });
    const std::string up = first_.plan();
    const std::string down = second_.plan();
    return {.milliseconds = milliseconds,
            .plan = up == down ? up : up + ", then " + down,
            .scratchBytes = first_.scratchBytes() + second_.scratchBytes() + hidden_.bytes() +
                            unpacked_.bytes(),
            .truncatedTerms = std::max(first_.truncatedTerms(), second_.truncatedTerms())};
  }

  Stream stream_;  ///< No work is left waiting on it between calls.
  bool fused_;
  bool mayLaunchOnce_;
  std::optional<PackedLayer> gate_;
  PackedLayer up_;
  PackedLayer down_;
  Multiplier<Operand> first_;
  Multiplier<Operand> second_;
  HiddenStep step_;
  Buffer<float> input_;
  Buffer<float> output_;
  Buffer<float> hidden_;
  Buffer<float> hiddenMaxima_;
  Buffer<Operand> unpacked_;
  Buffer<std::uint64_t> skipped_;
};

}  // namespace

std::unique_ptr<Ffn> codedGpuFfn(const CodedBlock& block, const FfnMethod& method,
                                 const GpuInfo& gpu, const GpuPaths& paths, const Job& job) {
  if (paths.takesOnTensorCores(block)) {
    return std::make_unique<CodedFfn<Bf16>>(block, method, gpu, paths, job);
  }
  return std::make_unique<CodedFfn<float>>(block, method, gpu, paths, job);
}

}  // namespace taper::gpu
