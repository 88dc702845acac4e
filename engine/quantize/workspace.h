#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/quantize/analysis_result.h"
#include "engine/quantize/scan_store.h"
#include "kernels/cpu/cpu_device.h"

namespace taper {

class Workspace;

/// One tensor of a workspace, with all that has been learnt about it. Each answer is worked out
/// when first asked for. Cheap to copy, and safe to use from any thread.
class TensorHandle {
public:
  TensorHandle(Workspace& workspace, std::size_t index, Device& device)
      : workspace_(&workspace), index_(index), device_(&device) {}

  /// Returns the device on which passes over the tensor run.
  Device& device() const { return *device_; }
  TensorHandle on(Device& other) const { return {*workspace_, index_, other}; }

  const Tensor& tensor() const;
  TensorData data(const Job& job) const;
  ValueRange range(const Job& job) const;

  std::shared_ptr<const Scan> scan(const Job& job) const;
  bool isScanned() const;
  void adopt(Scan scan) const;

  /// Returns a small sample of the tensor, as `sampleOf` makes it, and caches it.
  Tensor sample(const Axes& axes, const Job& job) const;

  /// Returns why scanning failed, or an empty string if it has not failed.
  std::string failure() const;

  std::optional<Analysis> recall(const Quantization& quantization) const;
  /// Caches an analysis among the latest few. An estimate never replaces an exact result.
  void remember(const Analysis& analysis) const;
  /// Stores an exact result that is never evicted and is saved with a study, because the tensor's
  /// file may not be at hand later.
  void keep(const Analysis& analysis) const;
  std::vector<Analysis> kept() const;

private:
  Workspace* workspace_;
  std::size_t index_;
  Device* device_;
};

/// An open dataset and the caches that make asking about it again instant.
class Workspace {
public:
  explicit Workspace(Dataset dataset, Device& device = cpuDevice());

  Device& device() const { return *device_; }
  /// Sets the device of later handles. Cached results stay, and name the device that made them.
  void setDevice(Device& device) { device_ = &device; }

  const Dataset& dataset() const { return dataset_; }
  std::size_t size() const { return dataset_.tensors.size(); }
  TensorHandle operator[](std::size_t index) { return {*this, index, device()}; }
  std::optional<std::size_t> find(const std::string& name) const;
  /// Returns the tensors' indices in the natural order of their names. The first call sorts them.
  const std::vector<std::size_t>& byName() const;

private:
  friend class TensorHandle;

  struct Knowledge {
    std::optional<ValueRange> range;
    std::string failure;
    std::vector<Analysis> analyses;
    std::vector<Analysis> kept;
    std::unique_ptr<std::pair<Axes, Tensor>> sample;
  };

  Dataset dataset_;
  mutable std::once_flag sorted_;
  mutable std::vector<std::size_t> byName_;
  std::atomic<Device*> device_;
  ScanStore scans_;
  std::mutex mutex_;
  std::vector<Knowledge> knowledge_;
  std::size_t samplesKept_ = 0;
  /// Holds the tensors that were opened last, since unpacking one again can take long.
  std::deque<std::pair<std::size_t, TensorData>> opened_;
};

/// Calls `body(position, step)` for each of `tensors`. A step's share of the job's progress follows
/// its tensor's size.
void forEachBySize(const Dataset& dataset, const std::vector<std::size_t>& tensors, const Job& job,
                   const std::function<void(std::size_t, const Job&)>& body);

/// Works like `forEachBySize`, but shares out among the threads those tensors that are too small to
/// keep more than one busy. So `body` must be thread-safe, and is called in no particular order.
void forEachInParallel(const Dataset& dataset, const std::vector<std::size_t>& tensors,
                       const Job& job, const std::function<void(std::size_t, const Job&)>& body);

}  // namespace taper
