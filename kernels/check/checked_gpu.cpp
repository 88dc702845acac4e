#include "kernels/check/checked_gpu.h"

#include <map>
#include <mutex>

#include "kernels/check/kernel_checks.h"
#include "kernels/network/compute.h"

namespace taper {
namespace {

class CheckedGpu final : public Device {
public:
  CheckedGpu(const GpuInfo& gpu, Device& cpu)
      : info_(gpu), gpu_(makeGpuDevice(gpu, GpuPaths::bestFor(gpu))), cpu_(&cpu) {
    for (const Kernel kernel : kPassKernels) {
      passes(kernel, {});
    }
  }

  std::string description() const override {
    std::string onCpu;
    for (const Kernel kernel : kPassKernels) {
      if (hasFailed(kernel)) {
        onCpu += ", " + std::string(nameOf(kernel));
      }
    }
    return gpu_->description() + (onCpu.empty() ? "" : onCpu + " on the CPU");
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> all;
    const std::scoped_lock lock(mutex_);
    for (const auto& [key, failure] : failures_) {
      if (!failure.empty()) {
        all.push_back(sentenceOn(key.first, failure));
      }
    }
    return all;
  }

  ValueRange range(const ValueSource& source, const Job& job) override {
    return deviceFor(Kernel::Range).range(source, job);
  }

  Sketch sketch(const ValueSource& source, const Job& job) override {
    return deviceFor(Kernel::Sketch).sketch(source, job);
  }

  std::vector<float> tileMaxima(const ValueSource& source, IndexRange values, const TileGrid& grid,
                                const Job& job) override {
    return deviceFor(Kernel::TileMaxima).tileMaxima(source, values, grid, job);
  }

  PassResult quantize(const ValueSource& source, IndexRange values, const Codec& codec,
                      const ScaleTable& scales, const PassRequest& request,
                      const Job& job) override {
    return deviceFor(Kernel::Quantize).quantize(source, values, codec, scales, request, job);
  }

  void decode(const ValueSource& codes, IndexRange values, const ScaleTable& scales,
              std::span<float> outputs, const Job& job) override {
    deviceFor(Kernel::Decode).decode(codes, values, scales, outputs, job);
  }

  std::unique_ptr<Ffn> codedFfn(const CodedBlock& block, const FfnMethod& method,
                                const Job& job) override {
    GpuPaths paths = GpuPaths::bestFor(info_);
    paths.tensorCores = paths.takesOnTensorCores(block) && passes(Kernel::TensorCores, paths);
    if (!paths.tensorCores) {
      require(Kernel::PlainProduct, paths);
    }
    paths.oneLaunch = paths.oneLaunch && passes(Kernel::OneLaunch, paths);
    if (!passes(Kernel::Cublas, paths)) {
      paths.cublasFromTokens.reset();
    }
    return makeGpuDevice(info_, paths)->codedFfn(block, method, job);
  }

  std::unique_ptr<Ffn> denseFfn(const FfnLayers<FloatMatrix>& layers,
                                const DenseMethod& method) override {
    require(Kernel::Baselines, {});
    return gpu_->denseFfn(layers, method);
  }

  std::unique_ptr<Compute> compute() override {
    GpuPaths paths = GpuPaths::bestFor(info_);
    paths.tensorCores = paths.tensorCores && passes(Kernel::Training, paths);
    require(Kernel::Training, paths);
    return makeGpuDevice(info_, paths)->compute();
  }

  Roofline measureRoofline(const Job& job) override { return gpu_->measureRoofline(job); }

  std::vector<TimedWork> trials(std::span<const float> values) override {
    for (const Kernel kernel : kPassKernels) {
      require(kernel, {});
    }
    return gpu_->trials(values);
  }

private:
  /// The flag is for tensor cores, since a kernel is different code there than on the plain path.
  using Key = std::pair<Kernel, bool>;

  std::string sentenceOn(Kernel kernel, const std::string& failure) const {
    return "The kernel for " + std::string(nameOf(kernel)) + " is not used on " +
           gpu_->description() + ", as it failed its check: " + failure +
           ". 'taper doctor' tells more.";
  }

  /// Checks a kernel on first use, and returns its failure or "". A kernel that has a fallback also
  /// fails if it cannot start, as without cuBLAS. Any other error leaves it unchecked.
  std::string failureOf(Kernel kernel, const GpuPaths& paths) {
    const Key key{kernel, paths.tensorCores};
    if (const std::scoped_lock lock(mutex_); failures_.contains(key)) {
      return failures_.at(key);
    }
    std::string failure;
    try {
      failure = checkGpuKernel(info_, paths, kernel, Depth::Short);
    } catch (const DeviceError& error) {
      const bool isOptional = kernel == Kernel::OneLaunch || kernel == Kernel::Cublas;
      if (!isOptional || error.kind() != DeviceError::Kind::Other) {
        throw;
      }
      failure = error.what();
    }
    const std::scoped_lock lock(mutex_);
    return failures_[key] = failure;
  }

  bool passes(Kernel kernel, const GpuPaths& paths) { return failureOf(kernel, paths).empty(); }

  /// Throws DeviceError if a kernel that has no fallback fails its check.
  void require(Kernel kernel, const GpuPaths& paths) {
    if (const std::string failure = failureOf(kernel, paths); !failure.empty()) {
      throw DeviceError("this cannot run on " + gpu_->description() + ", whose kernel for " +
                        std::string(nameOf(kernel)) + " failed its check: " + failure);
    }
  }

  bool hasFailed(Kernel ofPasses) const {
    const std::scoped_lock lock(mutex_);
    return !failures_.at({ofPasses, GpuPaths().tensorCores}).empty();
  }

  Device& deviceFor(Kernel ofPasses) const { return hasFailed(ofPasses) ? *cpu_ : *gpu_; }

  GpuInfo info_;
  std::unique_ptr<Device> gpu_;
  Device* cpu_;
  mutable std::mutex mutex_;
  std::map<Key, std::string> failures_;  ///< The text is empty for a kernel that passed.
};

}  // namespace

std::unique_ptr<Device> makeCheckedGpu(const GpuInfo& gpu, Device& cpu) {
  return std::make_unique<CheckedGpu>(gpu, cpu);
}

}  // namespace taper
