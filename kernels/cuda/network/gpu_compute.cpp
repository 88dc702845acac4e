#include "kernels/cuda/network/gpu_compute.h"

#include <limits>

#include "kernels/cuda/network/network_kernels.h"
#include "kernels/cuda/passes/codec_tables.h"
#include "kernels/cuda/runtime/blas.h"

namespace taper::gpu {
namespace {

ProductSide sideOf(const Operand& operand) {
  return {operand.view(), operand.summed == Summed::Columns, operand.lanes(),
          operand.blockLength()};
}

class GpuCompute final : public Compute {
public:
  GpuCompute(const GpuInfo& gpu, const GpuPaths& paths)
      : Compute([](std::size_t bytes) { return allocate(Place::Device, bytes); },
                [](void* memory, std::size_t) { release(Place::Device, memory); }),
        tensorCores_(paths.tensorCores),
        stream_(gpu) {
    try {
      if (paths.cublasFromTokens) {
        blas_.emplace(stream_);
      }
    } catch (const DeviceError& error) {
      // Without cuBLAS, Taper's own kernel is used instead, and `planFor` says so.
      if (error.kind() != DeviceError::Kind::Other) {
        throw;
      }
    }
  }

  ~GpuCompute() override { makeCurrentQuietly(stream_.gpu()); }

  void upload(Bytes bytes, const Array& target) override {
    stream().startCopy(target.memory.get(), bytes.data(), bytes.size(), cudaMemcpyHostToDevice);
    wait();
  }

  void download(const Array& source, std::span<std::byte> bytes) override {
    stream().startCopy(bytes.data(), source.memory.get(), source.bytes(), cudaMemcpyDeviceToHost);
    wait();
  }

  void wait() override { stream().wait(); }

  void clear(const Array& target) override {
    stream().fill(target.memory.get(), target.bytes(), 0);
  }

  void run(const Operation& operation, const taper::Rows& rows) override {
    const auto launch = [&]<class Arguments>(const Arguments& arguments) {
      stream().launchOver(RunRows<Arguments>{{}, arguments, rows}, rows.count() * kLanes);
    };
    std::visit(launch, operation);
  }

  void findMaxima(const Source& source, std::span<const Operand> targets,
                  std::span<SiteStatistics> statistics) override {
    RaiseOperandMaxima kernel{{}, source, {}, {statistics.data(), 1}};
    if (targets.empty()) {
      stream().launchOver(kernel, source.values.size());
    }
    for (const Operand& target : targets) {
      clear(target.scales);
      kernel.target = target.view();
      stream().launchOver(kernel, source.values.size());
      kernel.statistics = {};
    }
  }

  void encode(const Source& source, std::span<const Operand> targets, const Codec& codec,
              std::span<SiteStatistics> statistics) override {
    for (const Operand& target : targets) {
      const EncodeOperand kernel{
          {}, source, target.view(), codecFor(codec), {statistics.data(), 1}};
      stream().launchOver(kernel, source.values.size());
    }
  }

  void multiply(const Operand& first, const Operand& second, const Array& out, bool adds) override {
    if (suitsCublas(first, second) && out.elementSize >= first.elements.elementSize) {
      makeCurrent();
      blas_->multiply(first, second, out, adds);
    } else if (suitsTensorCores(first, second)) {
      launchProduct<true>(first, second, out, adds);
    } else {
      launchProduct<false>(first, second, out, adds);
    }
  }

  std::string planFor(const Operand& first, const Operand& second, bool /*packs*/) override {
    if (suitsCublas(first, second)) {
      return "cuBLAS " + cublasVersion();
    }
    return suitsTensorCores(first, second) ? "BF16 tensor cores" : "FP32 multiply-adds";
  }

  std::size_t bandSize() const override { return std::size_t{1} << 27; }

private:
  void makeCurrent() override { gpu::makeCurrent(stream_.gpu()); }

  Stream& stream() {
    makeCurrent();
    return stream_;
  }

  /// Uploads a format's tables only once, since they do not depend on the rounding rule.
  ElementCodec codecFor(const Codec& codec) {
    CodecTables& tables = codecs_[codec.format];
    return tables.isLoaded() ? tables.under(codec) : tables.load(codec, stream());
  }

  bool suitsTensorCores(const Operand& first, const Operand& second) const {
    return tensorCores_ && first.suitsBf16() && second.suitsBf16();
  }

  bool suitsCublas(const Operand& first, const Operand& second) const {
    const std::size_t size = first.elements.elementSize;
    const std::size_t longest = std::max({first.lanes(), second.lanes(), first.depth()});
    return blas_ && first.isPlain(size) && second.isPlain(size) &&
           (size == kFloatSize || tensorCores_) && first.elements.extents.matrices == 1 &&
           longest <= std::numeric_limits<int>::max();
  }

  template <bool kOnTensorCores>
  void launchProduct(const Operand& first, const Operand& second, const Array& out, bool adds) {
    using Kernel = MultiplyOperands<kOnTensorCores>;
    const std::size_t blocks = out.extents.matrices *
                               divideRoundingUp(out.extents.rows, Kernel::kSide) *
                               divideRoundingUp(out.extents.columns, Kernel::kSide);
    stream().launch(Kernel{{}, sideOf(first), sideOf(second), first.depth(), out.values(), adds},
                    {static_cast<unsigned>(blocks)});
  }

  bool tensorCores_;
  std::map<const Format*, CodecTables> codecs_;
  Stream stream_;
  std::optional<Blas> blas_;
};

}  // namespace

std::unique_ptr<Compute> makeGpuCompute(const GpuInfo& gpu, const GpuPaths& paths) {
  return std::make_unique<GpuCompute>(gpu, paths);
}

}  // namespace taper::gpu
