#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace taper {

/// Says what an allocation is for, so that memory use can be reported by purpose.
enum class Use : std::uint8_t {
  Parameters,    ///< The parameters in FP32.
  NarrowCopies,  ///< Low-precision copies of the weights, for products.
  Gradients,     ///< The gradients of the parameters.
  Optimizer,
  Scaling,      ///< Amax histories, decode tables and tensor statistics.
  Activations,  ///< Activations and their gradients, saved or not.
};

constexpr std::size_t kUseCount = static_cast<std::size_t>(Use::Activations) + 1;

/// Counts a device's allocations, and keeps freed ones for the next of the same size: every step
/// asks for the same again, and asking the system is slow. It must outlive what it gives out.
class MemoryPool {
public:
  using Allocate = void* (*)(std::size_t bytes);
  using Release = void (*)(void* memory, std::size_t bytes);

  MemoryPool(Allocate allocate, Release release) : allocate_(allocate), release_(release) {}
  ~MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  std::shared_ptr<std::byte> take(std::size_t bytes, Use use);

  /// Makes the pool give its freed blocks back before it asks for a new one, if they take more than
  /// this. Sizes are then rounded up by an eighth at most, so that experts with unlike numbers of
  /// tokens share blocks. By default the pool keeps twice its peak, which matters only where sizes
  /// keep changing.
  void setIdleLimit(std::size_t bytes) { idleLimit_ = bytes; }

  std::size_t inUse(Use use) const { return inUse_.at(static_cast<std::size_t>(use)); }
  std::size_t inUse() const;
  /// Returns the most bytes that were in use at once since `resetPeak`.
  std::size_t peak() const { return peak_; }
  void resetPeak() { peak_ = inUse(); }

private:
  std::size_t blockSizeFor(std::size_t bytes) const;
  void releaseIdle();

  Allocate allocate_;
  Release release_;
  std::map<std::size_t, std::vector<void*>> idle_;  ///< The freed blocks, by their size in bytes.
  std::array<std::size_t, kUseCount> inUse_{};
  std::size_t peak_ = 0;
  std::size_t highestPeak_ = 0;
  std::size_t idleBytes_ = 0;
  std::optional<std::size_t> idleLimit_;
};

}  // namespace taper
