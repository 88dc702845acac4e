#include "kernels/cpu/kernels.h"

#include <atomic>
#include <string>
#include <vector>

#include "kernels/cpu/simd.h"
#include "kernels/input_error.h"

namespace taper {
namespace {

std::atomic<const Kernels*>& selected() {
  static std::atomic<const Kernels*> set = availableKernels().data();
  return set;
}

}  // namespace

std::span<const Kernels> availableKernels() {
  static const std::vector<Kernels> kSets = [] {
    std::vector<Kernels> sets = simdKernels();
    sets.push_back(referenceKernels());
    return sets;
  }();
  return kSets;
}

const Kernels& kernels() {
  return *selected();
}

void selectKernels(std::string_view name) {
  std::string names;
  for (const Kernels& set : availableKernels()) {
    if (set.name == name) {
      selected() = &set;
      return;
    }
    names += (names.empty() ? "" : ", ") + std::string(set.name);
  }
  throw InputError("this processor has no code path '" + std::string(name) + "': use " + names);
}

}  // namespace taper
