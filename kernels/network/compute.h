#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "kernels/base/bytes.h"
#include "kernels/formats/codec.h"
#include "kernels/network/memory_pool.h"
#include "kernels/network/operations.h"

namespace taper {

/// Holds one network's memory on a device and runs operations on it. They run in order, though
/// asynchronously on a GPU, and the same calls always give the same bits. Only one thread may use
/// it at a time, and it must outlive its arrays.
class Compute {
public:
  Compute(MemoryPool::Allocate allocate, MemoryPool::Release release)
      : memory_(allocate, release) {}
  virtual ~Compute() = default;

  MemoryPool& memory() { return memory_; }

  /// Allocates an array whose elements are uninitialized.
  Array array(const Extents& extents, std::size_t elementSize = kFloatSize,
              Use use = Use::Activations) {
    makeCurrent();
    return {memory_.take(extents.count() * elementSize, use), extents, elementSize};
  }

  template <class Element>
  Array arrayOf(const std::vector<Element>& elements, const Extents& extents,
                Use use = Use::Activations) {
    const Array result = array(extents, sizeof(Element), use);
    upload(std::as_bytes(std::span(elements)), result);
    return result;
  }

  template <class Element = float>
  std::vector<Element> read(const Array& source) {
    std::vector<Element> elements(source.bytes() / sizeof(Element));
    download(source, std::as_writable_bytes(std::span(elements)));
    return elements;
  }

  /// Returns the device's copy of the format's `elementTable`. It is empty for more than 16 bits.
  std::span<const float> tableOf(const Format& format);

  /// These three wait for all earlier work.
  virtual void upload(Bytes bytes, const Array& target) = 0;
  virtual void download(const Array& source, std::span<std::byte> bytes) = 0;
  virtual void wait() = 0;

  /// Sets every byte to zero.
  virtual void clear(const Array& target) = 0;
  virtual void run(const Operation& operation, const Rows& rows) = 0;

  /// Writes each tile's greatest finite magnitude into each target's `scales`. Adds the overall
  /// amax and the count of non-finite values to `statistics`, which has one element.
  virtual void findMaxima(const Source& source, std::span<const Operand> targets,
                          std::span<SiteStatistics> statistics) = 0;
  /// Scales and rounds the source into each target's elements, and adds its counts to `statistics`.
  virtual void encode(const Source& source, std::span<const Operand> targets, const Codec& codec,
                      std::span<SiteStatistics> statistics) = 0;

  /// For each matrix of the stacks, sets `out[i][j]` to the FP32 dot product of lane i of `first`
  /// and lane j of `second`. `out` is BF16 or float32, and `adds` needs float32.
  virtual void multiply(const Operand& first, const Operand& second, const Array& out,
                        bool adds) = 0;
  /// Returns weights in the form in which `multiply` takes them fastest as its second operand,
  /// after inputs like this one. That pays only if they stay the same for many tokens.
  virtual Operand pack(const Operand& weights, const Operand& /*input*/) { return weights; }

  /// Tells the user how `multiply` would run on these operands, for example "BF16 dot products".
  /// `packs` says whether the second one would go through `pack` first.
  virtual std::string planFor(const Operand& first, const Operand& second, bool packs) = 0;

  /// Returns how many values should pass between operations at once where work can be split: as
  /// many as stay in the CPU's cache, or enough to fill a GPU.
  virtual std::size_t bandSize() const { return std::size_t{1} << 18; }

protected:
  /// Prepares the calling thread to allocate on this device.
  virtual void makeCurrent() {}

private:
  MemoryPool memory_;
  std::map<const Format*, Array> tables_;
};

/// A `Compute` whose arrays lie in the host's own memory.
class HostCompute : public Compute {
public:
  void upload(Bytes bytes, const Array& target) final {
    std::copy(bytes.begin(), bytes.end(), target.memory.get());
  }
  void download(const Array& source, std::span<std::byte> bytes) final {
    std::copy_n(source.memory.get(), source.bytes(), bytes.begin());
  }
  void wait() final {}
  void clear(const Array& target) final {
    std::fill_n(target.as<char>().data(), target.bytes(), 0);
  }

protected:
  using Compute::Compute;
};

}  // namespace taper
