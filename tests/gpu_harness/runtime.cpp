// The CUDA runtime's functions that Taper calls, with the limits that NVIDIA documents for them.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

#include "tests/gpu_harness/fibers.h"
#include "tests/gpu_harness/state.h"

// NOLINTBEGIN(readability-identifier-naming): the runtime's header names these.
struct CUevent_st {
  std::optional<std::chrono::steady_clock::time_point> time;
};

namespace {

using namespace taper::harness;

constexpr std::align_val_t kAlignment{256};
constexpr std::size_t kSharedWithoutAsking = std::size_t{48} << 10;

template <class Call>
cudaError_t guarded(const Call& call) {
  const std::scoped_lock lock(state().mutex);
  return state().fault.empty() ? call() : cudaErrorLaunchFailure;
}

const Card& thisCard() {
  return machine().cards.at(currentCard());
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  return guarded([&] {
    if (stream == nullptr || stream->card != currentCard()) {
      return cudaErrorInvalidResourceHandle;
    }
    stream->waiting.push_back(std::move(work));
    return cudaSuccess;
  });
}

std::size_t freeBytes() {
  std::size_t bytes = thisCard().memoryBytes;
  for (const auto& [begin, allocation] : state().allocations) {
    bytes -= allocation.card == currentCard() ? allocation.bytes : 0;
  }
  return bytes;
}

cudaError_t allocate(void** memory, std::size_t bytes, int card) {
  return guarded([&] {
    if (card != Allocation::kPinned && bytes > freeBytes()) {
      return cudaErrorMemoryAllocation;
    }
    *memory = ::operator new(bytes, kAlignment);
    std::memset(*memory, 0xFF, bytes);
    state().allocations[static_cast<std::byte*>(*memory)] = {bytes, card};
    return cudaSuccess;
  });
}

// It need not wait for work on that memory, so it does not.
cudaError_t release(void* memory) {
  const std::scoped_lock lock(state().mutex);
  if (state().allocations.erase(static_cast<std::byte*>(memory)) == 0) {
    return cudaErrorInvalidValue;
  }
  ::operator delete(memory, kAlignment);
  return cudaSuccess;
}

std::size_t allowedShared(const void* kernel) {
  const auto allowed = state().allowedShared.find({currentCard(), kernel});
  return allowed != state().allowedShared.end() ? allowed->second : kSharedWithoutAsking;
}

unsigned residentBlocks(const void* kernel, std::size_t shared) {
  const std::size_t fitting = thisCard().sharedBytes / std::max<std::size_t>(shared, 1);
  return shared > allowedShared(kernel)
             ? 0
             : std::min<std::size_t>(static_cast<const Entry*>(kernel)->residentBlocks, fitting);
}

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                   cudaStream_t stream, bool cooperative) {
  return guarded([&] {
    const Entry& entry = *static_cast<const Entry*>(kernel);
    const std::size_t blocks = std::size_t{grid.x} * grid.y * grid.z;
    if (blocks == 0 || grid.x >= 1U << 31 || std::max(grid.y, grid.z) > 65535 ||
        block.x > std::min(entry.mostThreads, 1024U) || block.y * block.z != 1) {
      return cudaErrorInvalidConfiguration;
    }
    if (shared > allowedShared(kernel) || (cooperative && !thisCard().hasGridBarrier)) {
      return cudaErrorInvalidValue;
    }
    if (cooperative && blocks > residentBlocks(kernel, shared) * thisCard().multiprocessors) {
      return cudaErrorCooperativeLaunchTooLarge;
    }
    const std::string& broken = machine().brokenKernel;
    if (!broken.empty() && std::string_view(entry.name).find(broken) != std::string_view::npos) {
      return cudaSuccess;
    }
    const Launch work{
        entry.bind(arguments[0]), {grid.x, grid.y, grid.z}, block.x, shared, cooperative,
        thisCard().capability};
    return enqueue(stream, [work] { run(work); });
  });
}

}  // namespace

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  *driverVersion = machine().driverVersion;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().driverVersion / 1000 < CUDART_VERSION / 1000) {
    return cudaErrorInsufficientDriver;
  }
  *count = static_cast<int>(machine().cards.size());
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  const Card& card = machine().cards.at(device);
  std::string_view("Test harness").copy(prop->name, sizeof(prop->name));
  prop->major = card.capability / 10;
  prop->minor = card.capability % 10;
  prop->multiProcessorCount = card.multiprocessors;
  prop->totalGlobalMem = card.memoryBytes;
  prop->l2CacheSize = 1 << 12;
  prop->sharedMemPerBlockOptin = card.sharedBytes;
  prop->cooperativeLaunch = card.hasGridBarrier ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  currentCard() = device;
  return device < std::ssize(machine().cards) ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetLastError() {
  return guarded([] { return cudaSuccess; });
}

const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string text;
  text = error == cudaErrorLaunchFailure ? state().fault : "error " + std::to_string(error);
  return text.c_str();
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return guarded([&] {
    *free = freeBytes();
    *total = thisCard().memoryBytes;
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** devPtr, std::size_t size) {
  return allocate(devPtr, size, currentCard());
}

cudaError_t cudaMallocHost(void** ptr, std::size_t size) {
  return allocate(ptr, size, Allocation::kPinned);
}

cudaError_t cudaFree(void* devPtr) {
  return release(devPtr);
}

cudaError_t cudaFreeHost(void* ptr) {
  return release(ptr);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned /*flags*/) {
  *pStream = new CUstream_st{currentCard()};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return guarded([stream] {
    state().workingCard = stream->card;
    try {
      for (const std::function<void()>& work : std::exchange(stream->waiting, {})) {
        work();
      }
    } catch (const Fault& fault) {
      state().fault = fault.what();
      return cudaErrorLaunchFailure;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->time.reset();
  return enqueue(stream, [event] { event->time = std::chrono::steady_clock::now(); });
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (!start->time || !end->time) {
    return cudaErrorNotReady;
  }
  *ms = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, std::size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return enqueue(stream, [=] {
    if (kind != cudaMemcpyDeviceToHost) {
      requireOnCard(dst, count);
    }
    if (kind != cudaMemcpyHostToDevice) {
      requireOnCard(src, count);
    }
    std::memcpy(dst, src, count);
  });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, std::size_t count, cudaStream_t stream) {
  return enqueue(stream, [=] {
    requireOnCard(devPtr, count);
    std::memset(devPtr, value, count);
  });
}

cudaError_t cudaFuncSetAttribute(const void* func, cudaFuncAttribute attr, int value) {
  return guarded([&] {
    if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize ||
        std::cmp_greater(value, thisCard().sharedBytes)) {
      return cudaErrorInvalidValue;
    }
    state().allowedShared[{currentCard(), func}] = value;
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, const void* func,
                                                          int /*blockSize*/,
                                                          std::size_t dynamicSMemSize) {
  return guarded([&] {
    *numBlocks = static_cast<int>(residentBlocks(func, dynamicSMemSize));
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                             std::size_t sharedMem, cudaStream_t stream) {
  return launch(func, gridDim, blockDim, args, sharedMem, stream, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                                        std::size_t sharedMem, cudaStream_t stream) {
  return launch(func, gridDim, blockDim, args, sharedMem, stream, true);
}
// NOLINTEND(readability-identifier-naming)
