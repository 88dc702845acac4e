#include <list>
#include <mutex>
#include <utility>

#include "kernels/cuda/ffn/gpu_ffn.h"
#include "kernels/cuda/network/gpu_compute.h"
#include "kernels/cuda/passes/gpu_timed_work.h"
#include "kernels/cuda/passes/passes.h"

namespace taper {
namespace {

/// Gives each caller streams and buffers of its own, so that a short pass never waits for a long
/// one, and keeps them for the next, since pinning memory is slow.
class PassPool {
public:
  class Lease {
  public:
    Lease(PassPool& pool, const GpuInfo& gpu, std::size_t slabValues) : pool_(&pool) {
      gpu::makeCurrent(gpu);
      if (const std::scoped_lock lock(pool.mutex_); !pool.idle_.empty()) {
        own_.splice(own_.begin(), pool.idle_, pool.idle_.begin());
        return;
      }
      own_.emplace_back(gpu, slabValues);
    }

    ~Lease() {
      own_.front().waitQuietly();
      const std::scoped_lock lock(pool_->mutex_);
      pool_->idle_.splice(pool_->idle_.begin(), own_);
    }

    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    gpu::Passes* operator->() { return &own_.front(); }

  private:
    PassPool* pool_;
    std::list<gpu::Passes> own_;
  };

private:
  std::mutex mutex_;
  std::list<gpu::Passes> idle_;
};

class GpuDevice final : public Device {
public:
  GpuDevice(GpuInfo gpu, const GpuPaths& paths) : gpu_(std::move(gpu)), paths_(paths) {
    gpu::makeCurrent(gpu_);
  }

  ~GpuDevice() override { gpu::makeCurrentQuietly(gpu_); }

  std::string description() const override { return gpu_.description(); }

  ValueRange range(const ValueSource& source, const Job& job) override {
    return passes()->range(source, job);
  }

  Sketch sketch(const ValueSource& source, const Job& job) override {
    return passes()->sketch(source, job);
  }

  std::vector<float> tileMaxima(const ValueSource& source, IndexRange values, const TileGrid& grid,
                                const Job& job) override {
    return passes()->tileMaxima(source, values, grid, job);
  }

  PassResult quantize(const ValueSource& source, IndexRange values, const Codec& codec,
                      const ScaleTable& scales, const PassRequest& request,
                      const Job& job) override {
    return passes()->quantize(source, values, codec, scales, request, job);
  }

  void decode(const ValueSource& codes, IndexRange values, const ScaleTable& scales,
              std::span<float> outputs, const Job& job) override {
    passes()->decode(codes, values, scales, outputs, job);
  }

  std::unique_ptr<Ffn> codedFfn(const CodedBlock& block, const FfnMethod& method,
                                const Job& job) override {
    return gpu::codedGpuFfn(block, method, gpu_, paths_, job);
  }

  std::unique_ptr<Ffn> denseFfn(const FfnLayers<FloatMatrix>& layers,
                                const DenseMethod& method) override {
    return gpu::denseGpuFfn(layers, method, gpu_);
  }

  std::unique_ptr<Compute> compute() override { return gpu::makeGpuCompute(gpu_, paths_); }

  Roofline measureRoofline(const Job& job) override { return gpu::measureGpuRoofline(gpu_, job); }

  std::vector<TimedWork> trials(std::span<const float> values) override {
    return gpu::gpuTimedWork(values, gpu_);
  }

private:
  PassPool::Lease passes() { return {pool_, gpu_, paths_.slabValues}; }

  GpuInfo gpu_;
  GpuPaths paths_;
  PassPool pool_;
};

}  // namespace

std::unique_ptr<Device> makeGpuDevice(const GpuInfo& gpu, const GpuPaths& paths) {
  return std::make_unique<GpuDevice>(gpu, paths);
}

}  // namespace taper
