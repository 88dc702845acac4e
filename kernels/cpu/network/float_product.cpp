#include "kernels/cpu/network/float_product.h"

#include <map>
#include <tuple>

#include <omp.h>

#include "kernels/base/parallel.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/onednn.h"

namespace taper {
namespace {

dnnl::memory::desc stackOf(std::size_t matrices, std::size_t rows, std::size_t columns,
                           bool transposed) {
  using Dim = dnnl::memory::dim;
  using Tag = dnnl::memory::format_tag;
  dnnl::memory::dims extents{static_cast<Dim>(rows), static_cast<Dim>(columns)};
  if (matrices == 1) {
    return {extents, dnnl::memory::data_type::f32, transposed ? Tag::ba : Tag::ab};
  }
  extents.insert(extents.begin(), static_cast<Dim>(matrices));
  return {extents, dnnl::memory::data_type::f32, transposed ? Tag::acb : Tag::abc};
}

struct Primitive {
  dnnl::matmul::primitive_desc plan;
  dnnl::matmul product;
};

Primitive primitiveFor(const Operand& first, const Operand& second, bool adds) {
  const std::size_t matrices = first.elements.extents.matrices;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  if (adds) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  const dnnl::matmul::primitive_desc plan = matmulPlan(
      stackOf(matrices, first.lanes(), first.depth(), first.summed == Summed::Rows),
      stackOf(matrices, second.depth(), second.lanes(), second.summed == Summed::Columns), {},
      stackOf(matrices, first.lanes(), second.lanes(), false), attributes);
  return {plan, dnnl::matmul(plan)};
}

}  // namespace

struct FloatProduct::Primitives {
  using Key = std::tuple<std::array<std::size_t, 4>, Summed, Summed, bool, int>;

  std::map<Key, Primitive> known;
  dnnl::stream stream{cpuEngine()};
  Buffer<std::byte> scratch;
};

FloatProduct::FloatProduct() : primitives_(std::make_unique<Primitives>()) {}

FloatProduct::~FloatProduct() = default;

void FloatProduct::multiply(const Operand& first, const Operand& second, const Array& out,
                            bool adds) {
  omp_set_num_threads(threadCount());
  const std::array sizes{out.extents.matrices, first.lanes(), second.lanes(), first.depth()};
  const Primitives::Key key{sizes, first.summed, second.summed, adds, threadCount()};
  auto entry = primitives_->known.find(key);
  if (entry == primitives_->known.end()) {
    // An expert's number of tokens changes all the time, and each number has its own primitive.
    constexpr std::size_t kMostKnown = 512;
    if (primitives_->known.size() == kMostKnown) {
      primitives_->known.clear();
    }
    entry = primitives_->known.emplace(key, primitiveFor(first, second, adds)).first;
  }
  const auto& [plan, product] = entry->second;
  Buffer<std::byte>& scratch = primitives_->scratch;
  scratch.prepare(plan.scratchpad_desc().get_size());
  product.execute(primitives_->stream,
                  {{DNNL_ARG_SRC, viewOf(plan.src_desc(), first.elements.memory.get())},
                   {DNNL_ARG_WEIGHTS, viewOf(plan.weights_desc(), second.elements.memory.get())},
                   {DNNL_ARG_DST, viewOf(plan.dst_desc(), out.memory.get())},
                   {DNNL_ARG_SCRATCHPAD, viewOf(plan.scratchpad_desc(), scratch.data())}});
  primitives_->stream.wait();
}

std::string FloatProduct::plan() {
  return oneDnnName();
}

}  // namespace taper
