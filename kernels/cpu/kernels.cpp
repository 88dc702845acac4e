#include "kernels/cpu/kernels.h"

#include <atomic>
#include <deque>
#include <string>
#include <vector>

#include "kernels/base/input_error.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/product/amx_check.h"
#include "kernels/cpu/product/instruction_sets.h"
#include "kernels/cpu/simd.h"

namespace taper {
namespace {

/// The sets that this processor can run, and the lists of products that they point to.
class CodePaths {
public:
  CodePaths() {
    for (const Kernels& set : simdKernels()) {
      const ProductSet own = simdProducts(set.name);
      if (set.name == "avx512") {
        addAvx512(set, own);
      } else {
        add(set, set.name, {own.nibbles, own.integers, own.floats});
      }
    }
    add(referenceKernels(), referenceKernels().name, {&portableProduct()});
  }

  std::span<const Kernels> sets() const { return sets_; }
  bool amxFailed() const { return amxFailed_; }

private:
  void add(Kernels set, std::string_view name, std::vector<const ProductKernels*> products) {
    std::erase(products, nullptr);
    set.name = name;
    set.products = products_.emplace_back(std::move(products));
    sets_.push_back(set);
  }

  void addAvx512(const Kernels& set, const ProductSet& own) {
    const ProductKernels* integers = vnniProduct();
    if (const ProductSet amx = amxProducts(); amx.floats != nullptr) {
      amxFailed_ = !multipliesExactly(*amx.floats) || !multipliesExactly(*amx.integers);
      if (!amxFailed_) {
        add(set, "amx", {amx.integers, integers, amx.floats, own.floats});
      }
    }
    if (integers == nullptr) {
      add(set, set.name, {own.nibbles, own.integers, own.floats});
      return;
    }
    add(set, set.name, {integers, own.floats});
    if (bf16Product() != nullptr) {
      add(set, "avx512-bf16", {integers, bf16Product(), own.floats});
      // The dot products are twice as fast as FP32 on Zen 4 and 5, and half as fast on Xeons.
      if (processorName().find("AMD") != std::string::npos) {
        std::swap(sets_.back(), sets_[sets_.size() - 2]);
      }
    }
  }

  std::vector<Kernels> sets_;
  std::deque<std::vector<const ProductKernels*>> products_;
  bool amxFailed_ = false;
};

const CodePaths& codePaths() {
  static const CodePaths kPaths;
  return kPaths;
}

std::atomic<const Kernels*>& selected() {
  static std::atomic<const Kernels*> set = availableKernels().data();
  return set;
}

}  // namespace

std::span<const Kernels> availableKernels() {
  return codePaths().sets();
}

bool amxFailedItsCheck() {
  return codePaths().amxFailed();
}

const Kernels& kernels() {
  return *selected();
}

void selectKernels(std::string_view name) {
  std::string names;
  for (const Kernels& set : availableKernels()) {
    if (set.name == (name == "portable" ? "scalar" : name)) {
      selected() = &set;
      return;
    }
    names += (names.empty() ? "" : ", ") + std::string(set.name);
  }
  throw InputError("this processor has no code path '" + std::string(name) + "': use " + names);
}

}  // namespace taper
