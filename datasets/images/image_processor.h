#pragma once

#include <array>

#include "datasets/conventions/config_file.h"
#include "datasets/images/image.h"

namespace taper {

/// Prepares images for a model as its preprocessor_config.json says.
class ImageProcessor {
public:
  /// If the file names no processor, it is ConvNeXt's for a `resnet` and otherwise ViT's. Throws
  /// InputError for any other processor, and for settings that leave images of different sizes.
  ImageProcessor(const ConfigFile& config, const std::string& modelType);

  std::size_t height() const { return height_; }
  std::size_t width() const { return width_; }
  /// Resizes and crops an image to the model's size. Throws InputError, naming `path`, if it is too
  /// narrow.
  Image fitted(const Image& image, const Path& path) const;
  /// Appends a fitted image's rescaled and normalized values, a pixel at a time.
  void appendValues(const Image& image, std::vector<float>& values) const;

private:
  void readSize(const ConfigFile& config, bool isConvNext);

  std::size_t height_ = 0;
  std::size_t width_ = 0;
  std::size_t shortestEdge_ = 0;  ///< If this is set, an image keeps its shape and is then cropped.
  Resampling resampling_;
  double factor_ = 1;
  std::array<float, Image::kChannels> means_{0, 0, 0};
  std::array<float, Image::kChannels> deviations_{1, 1, 1};
};

}  // namespace taper
