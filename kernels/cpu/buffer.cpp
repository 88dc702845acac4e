#include "kernels/cpu/buffer.h"

#include <cstdint>

#include <sys/mman.h>
#include <unistd.h>

#include "kernels/base/index_range.h"
#include "kernels/base/out_of_memory.h"

namespace taper {
namespace {

constexpr std::size_t kHugePage = std::size_t{1} << 21;
constexpr std::size_t kLeastMapped = std::size_t{1} << 17;

std::size_t alignmentFor(std::size_t bytes, std::size_t least) {
  return bytes >= kHugePage / 2 ? kHugePage : least;
}

std::size_t pageFor(std::size_t bytes) {
  return alignmentFor(bytes, static_cast<std::size_t>(::getpagesize()));
}

}  // namespace

void* allocateAligned(std::size_t bytes) {
  constexpr std::size_t kCacheLine = 64;
  const std::size_t alignment = alignmentFor(bytes, kCacheLine);
  const std::size_t size = roundUp(bytes, alignment);
  void* memory = std::aligned_alloc(alignment, size);
  if (memory == nullptr) {
    throw OutOfMemory(size);
  }
  if (alignment == kHugePage) {
    ::madvise(memory, size, MADV_HUGEPAGE);  // Only a hint: small pages work too.
  }
  return memory;
}

void* allocateBlock(std::size_t bytes) {
  if (bytes < kLeastMapped) {
    return allocateAligned(bytes);
  }
  const std::size_t page = pageFor(bytes);
  const std::size_t size = roundUp(bytes, page);
  void* mapped =
      ::mmap(nullptr, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    throw OutOfMemory(size);
  }
  // Mappings grow downward, so the highest aligned part joins the one before it.
  const std::size_t after = reinterpret_cast<std::uintptr_t>(mapped) % page;
  std::byte* block = static_cast<std::byte*>(mapped) + (page - after);
  ::munmap(mapped, page - after);
  if (after > 0) {
    ::munmap(block + size, after);
  }
  if (page == kHugePage) {
    ::madvise(block, size, MADV_HUGEPAGE);
  }
  return block;
}

void releaseBlock(void* memory, std::size_t bytes) {
  if (bytes < kLeastMapped) {
    std::free(memory);
  } else {
    ::munmap(memory, roundUp(bytes, pageFor(bytes)));
  }
}

}  // namespace taper
