#include "datasets/conventions/quantized/stored_weight.h"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/base/input_error.h"

namespace taper {
namespace {

std::string tileText(const Tile& tile) {
  if (tile.columns == 0) {
    return tile.rows == 0 ? "one scale" : "a scale per channel";
  }
  return tile.rows == 1 ? fmt::format("groups of {}", tile.columns)
                        : fmt::format("blocks of {}×{}", tile.rows, tile.columns);
}

}  // namespace

StoredWeight::StoredWeight(TensorIndex& index, const Tensor& codes, std::string name,
                           const TensorObject* object)
    : index_(&index),
      name_(std::move(name)),
      object_(object),
      config_(&index.configOf(codes)),
      method_(config_->methodFor(name_)),
      taken_{&codes} {}

std::string StoredWeight::attribute(const std::string& key) const {
  return object_ != nullptr ? object_->attribute(key) : "";
}

std::string StoredWeight::fullName(std::string_view part) const {
  constexpr std::string_view kWeight = "weight";
  if (object_ != nullptr) {
    const auto found = object_->parts.find(std::string(part));
    return found != object_->parts.end() ? found->second : "";
  }
  if (part.starts_with('_') || part.starts_with('.')) {
    return name_ + std::string(part);
  }
  return name_.ends_with(kWeight) ? name_.substr(0, name_.size() - kWeight.size()).append(part)
                                  : "";
}

const Tensor* StoredWeight::find(PartNames names) const {
  for (const std::string_view part : names) {
    const std::string name = fullName(part);
    if (const Tensor* tensor = name.empty() ? nullptr : index_->find(name)) {
      return tensor;
    }
  }
  return nullptr;
}

bool StoredWeight::has(PartNames names) const {
  return find(names) != nullptr || std::ranges::any_of(names, [this](std::string_view part) {
           return index_->findSkipped(fullName(part)) != nullptr;
         });
}

std::optional<Tensor> StoredWeight::takeIfAny(PartNames names) {
  if (const Tensor* tensor = find(names)) {
    if (std::ranges::count(taken_, tensor) == 0) {
      taken_.push_back(tensor);
    }
    return *tensor;
  }
  for (const std::string_view part : names) {
    if (const Skipped* skipped = index_->findSkipped(fullName(part))) {
      throw InputError(fmt::format("'{}' {}", skipped->name, skipped->reason));
    }
    if (object_ != nullptr && !fullName(part).empty()) {
      throw InputError(fmt::format("'{}' is missing", fullName(part)));
    }
  }
  return std::nullopt;
}

Tensor StoredWeight::take(PartNames names) {
  std::optional<Tensor> tensor = takeIfAny(names);
  if (!tensor) {
    const std::string name = fullName(*names.begin());
    throw InputError(fmt::format("'{}' is missing", name.empty() ? *names.begin() : name));
  }
  return std::move(*tensor);
}

TiledNumbers StoredWeight::tiledAsStated(const Shape& shape, const Tensor& scales, std::size_t bits,
                                         std::optional<Tile> byDefault) const {
  const std::vector<WeightScheme>& schemes = config_->schemes();
  std::optional<Tile> stated = byDefault;
  bool hasSuchCodes = schemes.empty();
  for (const WeightScheme& scheme : schemes) {
    if (scheme.bits.value_or(bits) == bits) {
      hasSuchCodes = true;
      stated = scheme.tile ? scheme.tile : byDefault;
      if (gridOver(shape, scales.shape, stated)) {
        break;
      }
    }
  }
  if (!hasSuchCodes) {
    throw InputError(fmt::format("its codes have {} bits, where its config says {}", bits,
                                 schemes.front().bits.value_or(0)));
  }
  const std::optional<TileGrid> grid = gridOver(shape, scales.shape, stated);
  if (!grid) {
    throw InputError(fmt::format("the {} scales in '{}' do not fit its {} values in {}",
                                 shapeText(scales.shape), scales.name, shapeText(shape),
                                 stated ? tileText(*stated) : "blocks of any power of two"));
  }
  return {scales, *grid};
}

}  // namespace taper
