#include <fmt/core.h>

#include "datasets/conventions/model_folder.h"
#include "datasets/images/image_processor.h"
#include "datasets/io/folder.h"
#include "datasets/open/open_dataset.h"
#include "datasets/tensor/tensor_data.h"
#include "engine/models/data/example_data.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"
#include "kernels/base/transpose.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

/// Images to classify, which are read one at a time.
class ImageData : public ExampleData {
public:
  Batch batchOf(const Sample& sample, Compute& compute) const final {
    std::vector<float> values;
    for (const std::size_t example : sample.starts) {
      appendValues(example, values);
    }
    return {compute.arrayOf(values, {extents_.rows, extents_.columns, sample.starts.size()}),
            labelsOf(sample, compute)};
  }

  Extents passExtents() const final { return extents_; }

protected:
  using ExampleData::ExampleData;

  /// Appends an image's values, with the channels of each pixel together.
  virtual void appendValues(std::size_t example, std::vector<float>& values) const = 0;

  /// Throws InputError, naming `source`, if the model does not take images of this size.
  void setSize(const PretrainedModel& model, const Shape& size, const Path& source) {
    Shape wanted = size;
    if (const auto* transformer = std::get_if<TransformerShape>(&model.shape)) {
      wanted = {transformer->encoder->channels, transformer->encoder->imageHeight,
                transformer->encoder->imageWidth};
    } else {
      wanted[0] = std::get<ResNetShape>(model.shape).channels;
    }
    if (size != wanted) {
      refuse(source,
             fmt::format("gives images of {} in channels, height and width, but the model takes {}",
                         shapeText(size), shapeText(wanted)));
    }
    extents_ = {size[1], size[2] * size[0]};
  }

private:
  Extents extents_;
};

/// A folder of JPEG and PNG files. The folders within it name their images' classes.
class ImageFolder final : public ImageData {
public:
  ImageFolder(const PretrainedModel& model, const DataRequest& request, const Job& job)
      : ImageData(model),
        folder_(request.path),
        processor_(ConfigFile(model.folder / kProcessorName, readPythonJsonFile),
                   configText(model.folder, "model_type")) {
    setSize(model, {Image::kChannels, processor_.height(), processor_.width()},
            model.folder / kProcessorName);
    files_ = namesImage(folder_) ? std::vector{folder_} : filesUnder(folder_, true, job);
    if (const std::size_t others = std::erase_if(files_, std::not_fn(namesImage)); files_.empty()) {
      refuse(folder_, "has no JPEG or PNG files");
    } else if (others > 0) {
      notes.push_back(
          fmt::format("Left out, as neither JPEG nor PNG: {}.", countText(others, "file")));
    }
    readClasses();
    finish(files_.size(), request);
  }

  std::string exampleName(std::size_t example) const override {
    return files_[example] == folder_ ? folder_.filename()
                                      : files_[example].lexically_relative(folder_);
  }

  std::optional<Image> pictureOf(std::size_t example) const override {
    return processor_.fitted(readImage(files_[example]), files_[example]);
  }

private:
  static constexpr const char* kProcessorName = "preprocessor_config.json";

  void appendValues(std::size_t example, std::vector<float>& values) const override {
    processor_.appendValues(*pictureOf(example), values);
  }

  void readClasses() {
    std::vector<std::string> folders(files_.size());
    std::map<std::string, std::optional<std::uint32_t>> classes;
    for (std::size_t example = 0; example < files_.size(); ++example) {
      folders[example] = Path(exampleName(example)).parent_path().filename();
      classes.emplace(folders[example], std::nullopt);
    }
    for (auto& [name, own] : classes) {
      own = classNamed(name);
    }
    const auto isKnown = [](const auto& entry) { return entry.second.has_value(); };
    const auto unknown = std::ranges::find_if_not(classes, isKnown);
    if (classes.size() == classCount() && !classes.contains("") &&
        std::ranges::none_of(classes, isKnown)) {
      std::uint32_t next = 0;
      for (auto& [name, own] : classes) {
        own = next++;
      }
      notes.emplace_back(
          "The folders' names are none of the model's classes, so they are numbered in sorted "
          "order, as in torchvision.");
    } else if (unknown != classes.end()) {
      if (classes.size() > 1 || !unknown->first.empty()) {
        notes.push_back(unknown->first.empty() ? "Some images lie in no class's folder."
                                               : "The folder '" + unknown->first +
                                                     "' names no one class of the model.");
      }
      return;
    }
    for (const std::string& name : folders) {
      addLabel(*classes.at(name));
    }
  }

  Path folder_;
  ImageProcessor processor_;
  std::vector<Path> files_;
};

/// Images that are prepared already, as `pixel_values` of the shape [image, channel, height,
/// width].
class PixelValues final : public ImageData {
public:
  PixelValues(const PretrainedModel& model, const DataRequest& request, const Job& job)
      : ImageData(model), source_(request.path) {
    const Dataset arrays = openDataset({{source_}}, job);
    const Tensor& tensor =
        arrays.tensors.size() == 1 ? arrays.tensors.front() : tensorNamed(arrays, "pixel_values");
    if (tensor.shape.size() != 4 || tensor.count() == 0 || tensor.type.isInteger()) {
      refuse(source_, fmt::format("has {} of the shape {}, but pixel_values are normalized floats "
                                  "of the shape [image, channel, height, width]",
                                  tensor.typeName(), shapeText(tensor.shape)));
    }
    size_ = {tensor.shape.begin() + 1, tensor.shape.end()};
    setSize(model, size_, source_);
    values_ = openTensor(tensor, job).values();
    readLabels(arrays, tensor.shape[0], job);
    finish(tensor.shape[0], request);
  }

  /// The values are stretched over the whole range of brightness.
  std::optional<Image> pictureOf(std::size_t example) const override {
    std::vector<float> values;
    appendValues(example, values);
    const auto [least, most] = std::ranges::minmax(values);
    Image image{size_[1], size_[2]};
    for (std::size_t first = 0; first < values.size(); first += size_[0]) {
      for (std::size_t channel = 0; channel < Image::kChannels; ++channel) {
        const double above = double{values[first + std::min(channel, size_[0] - 1)]} - least;
        image.bytes.push_back(
            static_cast<std::uint8_t>(most > least ? 255 * above / (double{most} - least) : 0));
      }
    }
    return image;
  }

private:
  void appendValues(std::size_t example, std::vector<float>& values) const override {
    const std::size_t count = passExtents().count();
    ValueReader reader(values_);
    const std::span<const float> planes = reader.floats({example * count, (example + 1) * count});
    if (!std::ranges::all_of(planes, isFinite<float>)) {
      refuse(source_, fmt::format("image {} has values that are NaN or Inf", example));
    }
    std::ranges::copy(transposedValues(std::vector(planes.begin(), planes.end()), count / size_[0]),
                      std::back_inserter(values));
  }

  Path source_;
  Shape size_;
  ValueSource values_;
};

}  // namespace

std::unique_ptr<ModelData> openImageData(const PretrainedModel& model, const DataRequest& request,
                                         const Job& job) {
  if (std::error_code ignored;
      std::filesystem::is_directory(request.path, ignored) || namesImage(request.path)) {
    return std::make_unique<ImageFolder>(model, request, job);
  }
  return std::make_unique<PixelValues>(model, request, job);
}

}  // namespace taper
