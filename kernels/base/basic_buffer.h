#pragma once

#include <cstddef>
#include <memory>

namespace taper {

/// Owns plain values, which start uninitialized. `Memory` has a static `allocate(bytes)`, and frees
/// what that returned when it is called with it.
template <class Element, class Memory>
class BasicBuffer {
public:
  BasicBuffer() = default;
  explicit BasicBuffer(std::size_t count) { prepare(count); }

  /// Makes room for `count` elements. Growing loses the contents, so no work on them may be
  /// waiting; shrinking keeps the memory.
  void prepare(std::size_t count) {
    if (count > capacity_) {
      *this = {};
      data_.reset(static_cast<Element*>(Memory::allocate(count * sizeof(Element))));
      capacity_ = count;
    }
    size_ = count;
  }

  Element* data() { return data_.get(); }
  const Element* data() const { return data_.get(); }
  Element& operator[](std::size_t index) { return data()[index]; }
  const Element& operator[](std::size_t index) const { return data()[index]; }
  auto span() const { return typename Memory::template View<Element>{data_.get(), size_}; }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(Element); }

private:
  std::unique_ptr<Element, Memory> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace taper
