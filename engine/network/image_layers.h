#pragma once

// The parts that both convolutional networks use. Images have a row for each pixel here.

#include "engine/network/network_context.h"

namespace taper {

/// Returns a row for each window, with the channels of each of its pixels together.
inline Array unfolded(Compute& compute, const Array& images, const op::Windows& windows) {
  const std::size_t count = images.extents.rows / (windows.height * windows.width);
  const Extents extents{count * windows.down() * windows.across(), windows.size()};
  const Array patches = compute.array(extents, images.elementSize);
  compute.run(op::Unfold{images.as<std::uint8_t>(), windows, patches.as<std::uint8_t>()},
              {patches.bytes(), extents.columns * images.elementSize});
  return patches;
}

/// Returns the mean of each image's pixels.
inline Array meanOfPixels(Compute& compute, const Array& images, std::size_t pixels) {
  const Array means = compute.array({images.extents.rows / pixels, images.extents.columns});
  compute.run(op::SumColumns{.values = images.values(),
                             .columns = images.extents.columns,
                             .groupRows = pixels,
                             .factor = 1 / static_cast<float>(pixels),
                             .sums = means.floats()},
              Rows::of(means));
  return means;
}

inline Array meanOfPixelsBack(Compute& compute, const Array& gradient, std::size_t pixels) {
  const Array total = compute.array({gradient.extents.rows * pixels, gradient.extents.columns});
  compute.run(
      op::Combine{
          {}, gradient.values(), total.values(), 0, 1 / static_cast<float>(pixels), false, pixels},
      Rows::of(total));
  return total;
}

/// Applies ReLUs in place, and their backward passes in the opposite order. It saves a bit per
/// value, since the next convolution saves only codes.
class Relus {
public:
  explicit Relus(NetworkContext& net) : net_(&net) {}

  Array forward(const Array& values) {
    const Array marks =
        net_->compute().array({divideRoundingUp(values.count(), op::kMarksPerWord)});
    net_->compute().run(op::Relu{values.floats(), marks.as<std::uint32_t>()}, {marks.count(), 32});
    if (net_->saves()) {
      marks_.push_back(marks);
    }
    return values;
  }

  void backward(const Array& gradient) {
    const Array& marks = marks_.back();
    net_->compute().run(op::ReluBack{gradient.floats(), marks.as<std::uint32_t>()},
                        {marks.count(), 32});
    marks_.pop_back();
  }

private:
  NetworkContext* net_;
  std::vector<Array> marks_;
};

}  // namespace taper
