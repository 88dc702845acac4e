#pragma once

#include "datasets/io/spool.h"
#include "kernels/network/array.h"

namespace taper {

/// Keeps matrices in one temporary file, so that memory does not grow with their number.
class RowStore {
public:
  /// Where a matrix lies.
  struct Entry {
    std::size_t offset = 0;
    Extents extents;

    Entry row(std::size_t index) const {
      return {offset + index * extents.columns * kFloatSize, {1, extents.columns}};
    }
  };

  template <class Element>
  Entry add(const std::vector<Element>& elements, std::size_t columns = 1) {
    const Entry entry{size_, {elements.size() / columns, columns}};
    file_.write(size_, std::as_bytes(std::span(elements)));
    size_ += elements.size() * sizeof(Element);
    return entry;
  }

  template <class Element = float>
  std::vector<Element> read(const Entry& entry) const {
    std::vector<Element> elements(entry.extents.count());
    file_.read(entry.offset, std::as_writable_bytes(std::span(elements)));
    return elements;
  }

  /// Lets later matrices take the place of all that it has.
  void clear() { size_ = 0; }

private:
  File file_ = temporaryFile(0);
  std::size_t size_ = 0;
};

}  // namespace taper
