#pragma once

#include <cstdint>
#include <vector>

#include "datasets/io/file.h"

namespace taper {

/// A picture with three bytes for each pixel: red, green and blue.
struct Image {
  static constexpr std::size_t kChannels = 3;

  std::size_t height = 0;
  std::size_t width = 0;
  std::vector<std::uint8_t> bytes;

  /// Returns a picture with its centre at this one's, and with black where this one has no pixels.
  Image centred(std::size_t newHeight, std::size_t newWidth) const;
};

/// Whether a file's suffix is that of a JPEG or a PNG.
bool namesImage(const Path& path);

/// Decodes a JPEG or a PNG of at most 2^27 pixels, and turns a JPEG as its EXIF data says. Throws
/// InputError for a damaged file.
Image readImage(const Path& path);

enum class Resampling : std::uint8_t { Bilinear, Bicubic };

/// Resizes with Pillow's filters, which widen when an image shrinks; first across and then down.
Image resized(const Image& image, std::size_t height, std::size_t width, Resampling resampling);

}  // namespace taper
