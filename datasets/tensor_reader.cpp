#include "datasets/tensor_reader.h"

#include <algorithm>

#include "kernels/cpu/kernels.h"
#include "kernels/float_bits.h"

namespace taper {
namespace {

template <class Element>
void widen(Bytes bytes, std::vector<double>& out) {
  const std::span<const Element> elements = viewAs<Element>(bytes);
  out.resize(elements.size());
  std::ranges::transform(elements, out.begin(),
                         [](Element element) { return static_cast<double>(element); });
}

}  // namespace

TensorData openTensor(const Tensor& tensor, const Job& job) {
  return {tensor.open(job), tensor.type, tensor.count()};
}

Bytes TensorReader::bytes(IndexRange range) {
  return data_.bytes->read({range.begin * data_.type.size, range.end * data_.type.size}, scratch_);
}

std::span<const float> TensorReader::floats(IndexRange range) {
  const ElementType& type = data_.type;
  if (type == ElementType::float32()) {
    return viewAs<float>(bytes(range));
  }
  floats_.resize(range.size());
  if (type.size == 1) {
    kernels().decode8(type.valueTable().data(), viewAs<std::uint8_t>(bytes(range)), floats_.data());
  } else if (type.size == 2) {
    kernels().decode16(type.valueTable().data(), viewAs<std::uint16_t>(bytes(range)),
                       floats_.data());
  } else {
    std::ranges::transform(wideValues(range), floats_.begin(), narrowToFloat);
  }
  return floats_;
}

std::span<const double> TensorReader::wideValues(IndexRange range) {
  const ElementType& type = data_.type;
  const bool isSigned = type.kind == ElementType::Kind::Signed;
  if (type.kind == ElementType::Kind::Float) {
    widen<double>(bytes(range), doubles_);
  } else if (type.size == 4) {
    (isSigned ? widen<std::int32_t> : widen<std::uint32_t>)(bytes(range), doubles_);
  } else {
    (isSigned ? widen<std::int64_t> : widen<std::uint64_t>)(bytes(range), doubles_);
  }
  return doubles_;
}

}  // namespace taper
