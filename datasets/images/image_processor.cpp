#include "datasets/images/image_processor.h"

#include <nlohmann/json.hpp>

#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::size_t kLongestSide = 4096;

std::array<float, Image::kChannels> perChannel(const ConfigFile& config, const char* key) {
  std::vector<double> numbers = config.has(key) ? config.numbers(key) : std::vector{0.5};
  if (numbers.size() != 1 && numbers.size() != Image::kChannels) {
    config.refuseKey(key, "must have one number, or one for each of three channels");
  }
  numbers.resize(Image::kChannels, numbers.front());
  return {static_cast<float>(numbers[0]), static_cast<float>(numbers[1]),
          static_cast<float>(numbers[2])};
}

}  // namespace

ImageProcessor::ImageProcessor(const ConfigFile& config, const std::string& modelType) {
  const char* key =
      config.has("image_processor_type") ? "image_processor_type" : "feature_extractor_type";
  const std::string type = config.text(key, modelType == "resnet" ? "ConvNext" : "ViT");
  const bool isConvNext = type.starts_with("ConvNext");
  if (!isConvNext && !type.starts_with("ViT")) {
    config.refuseOption(key, "give pixel_values in an .npz file in place of the images");
  }
  config.allowOnly("do_resize", {"true"});
  config.allowOnly("resample", {"2", "3"});
  for (const char* option : {"do_center_crop", "do_pad", "do_flip_channel_order"}) {
    config.allowOnly(option, {"false"});
  }
  // These are Pillow's numbers for its filters.
  resampling_ = config.count("resample", 3, isConvNext ? 3 : 2) == 2 ? Resampling::Bilinear
                                                                     : Resampling::Bicubic;
  readSize(config, isConvNext);
  factor_ = config.flag("do_rescale", true) ? config.positive("rescale_factor", 1.0 / 255) : 1;
  if (config.flag("do_normalize", true)) {
    means_ = perChannel(config, "image_mean");
    deviations_ = perChannel(config, "image_std");
  }
  if (std::ranges::min(deviations_) <= 0) {
    config.refuseKey("image_std", "must be positive");
  }
}

void ImageProcessor::readSize(const ConfigFile& config, bool isConvNext) {
  // From this size on, ConvNeXt's processor warps an image in place of cropping it.
  constexpr std::size_t kWarpedFrom = 384;
  if (!config.has("size") || !config.find("size")->is_object()) {
    height_ = width_ = config.count("size", kLongestSide, isConvNext ? kWarpedFrom : 224);
  } else if (const ConfigFile size = *config.section("size"); isConvNext) {
    height_ = width_ = size.count("shortest_edge", kLongestSide);
  } else {
    height_ = size.count("height", kLongestSide);
    width_ = size.count("width", kLongestSide);
  }
  if (isConvNext && height_ < kWarpedFrom) {
    const double share = config.positive("crop_pct", 224.0 / 256);
    if (share < 0.1 || share > 1) {
      config.refuseKey("crop_pct", "must be from 0.1 to 1");
    }
    shortestEdge_ = static_cast<std::size_t>(static_cast<double>(height_) / share);
  }
}

Image ImageProcessor::fitted(const Image& image, const Path& path) const {
  if (shortestEdge_ == 0) {
    return resized(image, height_, width_, resampling_);
  }
  constexpr std::size_t kNarrowest = 200;
  const std::size_t shorter = std::min(image.height, image.width);
  if (std::max(image.height, image.width) > kNarrowest * shorter) {
    refuse(path, "is over 200 times as long as it is wide, so it cannot be resized and cropped");
  }
  return resized(image, shortestEdge_ * image.height / shorter,
                 shortestEdge_ * image.width / shorter, resampling_)
      .centred(height_, width_);
}

void ImageProcessor::appendValues(const Image& image, std::vector<float>& values) const {
  for (std::size_t index = 0; index < image.bytes.size(); ++index) {
    const std::size_t channel = index % Image::kChannels;
    values.push_back((static_cast<float>(image.bytes[index] * factor_) - means_.at(channel)) /
                     deviations_.at(channel));
  }
}

}  // namespace taper
