#include "datasets/images/image.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace taper {
namespace {

/// The filter's weights are in fixed point with as many bits as Pillow's, so that halves round
/// alike.
constexpr int kWeightBits = 22;

double filterAt(double distance, Resampling resampling) {
  const double x = std::fabs(distance);
  if (resampling == Resampling::Bilinear) {
    return std::max(1 - x, 0.0);
  }
  // This is the Catmull-Rom spline.
  if (x < 1) {
    return (1.5 * x - 2.5) * x * x + 1;
  }
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/// Resizes the rows, and returns them as columns. Two calls therefore resize both sides.
Image resizedIntoColumns(const Image& image, std::size_t size, Resampling resampling) {
  const double step = static_cast<double>(image.width) / static_cast<double>(size);
  const double stretch = std::max(step, 1.0);
  const double reach = stretch * (resampling == Resampling::Bilinear ? 1 : 2);
  Image result{size, image.height,
               std::vector<std::uint8_t>(size * image.height * Image::kChannels)};
  auto out = result.bytes.begin();
  for (std::size_t x = 0; x < size; ++x) {
    const double centre = (static_cast<double>(x) + 0.5) * step;
    const auto first = static_cast<std::size_t>(std::max(centre - reach + 0.5, 0.0));
    const std::size_t end =
        std::min(static_cast<std::size_t>(std::floor(centre + reach + 0.5)), image.width);
    std::vector<double> weights;
    for (std::size_t tap = first; tap < end; ++tap) {
      weights.push_back(filterAt((static_cast<double>(tap) + 0.5 - centre) / stretch, resampling));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    std::vector<int> fixed(weights.size());
    std::ranges::transform(weights, fixed.begin(), [total](double own) {
      return static_cast<int>(std::lround(std::ldexp(own / total, kWeightBits)));
    });
    for (std::size_t y = 0; y < image.height; ++y) {
      for (std::size_t channel = 0; channel < Image::kChannels; ++channel) {
        const std::uint8_t* taps =
            &image.bytes[(y * image.width + first) * Image::kChannels + channel];
        int sum = 1 << (kWeightBits - 1);
        for (std::size_t tap = 0; tap < weights.size(); ++tap) {
          sum += fixed[tap] * taps[tap * Image::kChannels];
        }
        *out++ = static_cast<std::uint8_t>(std::clamp(sum >> kWeightBits, 0, 255));
      }
    }
  }
  return result;
}

}  // namespace

Image resized(const Image& image, std::size_t height, std::size_t width, Resampling resampling) {
  return resizedIntoColumns(resizedIntoColumns(image, width, resampling), height, resampling);
}

Image Image::centred(std::size_t newHeight, std::size_t newWidth) const {
  // A negative offset wraps round, and so fails the test for the far edge.
  const auto offsetOf = [](std::size_t own, std::size_t wanted) {
    return own >= wanted ? (own - wanted) / 2 : 0 - (wanted - own) / 2;
  };
  Image result{newHeight, newWidth, std::vector<std::uint8_t>(newHeight * newWidth * kChannels)};
  for (std::size_t y = 0; y < newHeight; ++y) {
    for (std::size_t x = 0; x < newWidth; ++x) {
      const std::size_t down = y + offsetOf(height, newHeight);
      const std::size_t across = x + offsetOf(width, newWidth);
      if (down < height && across < width) {
        std::copy_n(&bytes[(down * width + across) * kChannels], kChannels,
                    &result.bytes[(y * newWidth + x) * kChannels]);
      }
    }
  }
  return result;
}

}  // namespace taper
