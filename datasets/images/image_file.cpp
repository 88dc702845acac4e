#include <algorithm>

#include <fmt/core.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include "datasets/images/image.h"
#include "kernels/base/ascii.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::size_t kMostImagePixels = std::size_t{1} << 27;

/// Makes room for four bytes a pixel.
Image blankImage(std::size_t height, std::size_t width, const Path& path) {
  if (height * width > kMostImagePixels || height * width == 0) {
    refuse(path, fmt::format("has {}×{} pixels; the limit is 134 million", width, height));
  }
  return {height, width, std::vector<std::uint8_t>(4 * height * width)};
}

/// Drops the fourth byte of each pixel. As ink, it first darkens the other three.
Image withThreeChannels(Image image, bool isInk) {
  const std::size_t pixels = image.height * image.width;
  for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
    const unsigned light = isInk ? image.bytes[4 * pixel + 3] : 255;
    for (std::size_t channel = 0; channel < Image::kChannels; ++channel) {
      image.bytes[3 * pixel + channel] = (image.bytes[4 * pixel + channel] * light + 127) / 255;
    }
  }
  image.bytes.resize(Image::kChannels * pixels);
  return image;
}

Image decodePng(const std::string& file, const Path& path) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> owner(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) != 0) {
    Image image = blankImage(png.height, png.width, path);
    png.format = PNG_FORMAT_RGBA;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    if (png_image_finish_read(&png, nullptr, image.bytes.data(), 0, nullptr) != 0) {
      return withThreeChannels(std::move(image), false);
    }
  }
  refuse(path, std::string("is a damaged PNG: ") + png.message);
}

/// Applies an EXIF orientation. From 5 on, rows become columns.
Image turnedUpright(const Image& image, int orientation) {
  const bool swaps = orientation >= 5;
  const bool flipsAcross = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flipsDown =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright{swaps ? image.width : image.height, swaps ? image.height : image.width,
                image.bytes};
  for (std::size_t y = 0; y < image.height; ++y) {
    for (std::size_t x = 0; x < image.width; ++x) {
      const std::size_t down = flipsDown ? image.height - 1 - y : y;
      const std::size_t across = flipsAcross ? image.width - 1 - x : x;
      const std::size_t place =
          swaps ? across * upright.width + down : down * upright.width + across;
      std::copy_n(&image.bytes[3 * (y * image.width + x)], 3, &upright.bytes[3 * place]);
    }
  }
  return upright;
}

Image decodeJpeg(const std::string& file, const Path& path) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  const auto require = [&](int status) {
    // Many cameras and ImageNet itself leave stray bytes between segments, which harm no pixel.
    const std::string_view cause = status != 0 ? tjGetErrorStr2(decoder.get()) : "";
    if (status != 0 && cause.find("extraneous bytes before marker") == std::string_view::npos) {
      refuse(path, std::string("is a damaged JPEG: ") + tjGetErrorStr2(decoder.get()));
    }
  };
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  require(tjDecompressHeader3(decoder.get(), bytes, file.size(), &width, &height, &subsampling,
                              &colours));
  Image image = blankImage(height, width, path);
  const bool isInk = colours == TJCS_CMYK || colours == TJCS_YCCK;
  require(tjDecompress2(decoder.get(), bytes, file.size(), image.bytes.data(), width, 0, height,
                        isInk ? TJPF_CMYK : TJPF_RGBX, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
  image = withThreeChannels(std::move(image), isInk);

  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(bytes, file.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  const int orientation = entry != nullptr && entry->size >= 2
                              ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get()))
                              : 1;
  return orientation >= 2 && orientation <= 8 ? turnedUpright(image, orientation) : image;
}

}  // namespace

bool namesImage(const Path& path) {
  const std::string suffix = lowerCase(path.extension());
  return suffix == ".jpg" || suffix == ".jpeg" || suffix == ".png";
}

// The content decides, since ImageNet itself has a PNG that is named as a JPEG.
Image readImage(const Path& path) {
  const File file = File::open(path);
  if (file.stamp().size > 4 * kMostImagePixels) {
    refuse(path, "is too large for an image; the limit is 537 MB");
  }
  const std::string content = file.readText(0, file.stamp().size);
  if (content.starts_with("\x89PNG")) {
    return decodePng(content, path);
  }
  if (!content.starts_with("\xFF\xD8")) {
    refuse(path, "is neither a JPEG nor a PNG");
  }
  return decodeJpeg(content, path);
}

}  // namespace taper
