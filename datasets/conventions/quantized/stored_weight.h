#pragma once

#include <initializer_list>

#include "datasets/conventions/quantized/tensor_index.h"

namespace taper {

/// The tensors in which one quantized weight is stored. A layout looks up its parts here.
///
/// A part is named by what follows the weight's name, so that "_scale" is `fc.weight_scale`; or by
/// what stands in place of "weight", so that "scales" is `fc.scales`. A part of a TensorObject has
/// the name that the object gives it. Of several names, the first that is there counts.
class StoredWeight {
public:
  using PartNames = std::initializer_list<std::string_view>;

  /// `name` is the name of the decoded weight. `object` may be null.
  StoredWeight(TensorIndex& index, const Tensor& codes, std::string name,
               const TensorObject* object);

  const std::string& name() const { return name_; }
  const Tensor& codes() const { return *taken_.front(); }
  const QuantizationConfig& config() const { return *config_; }
  const std::string& method() const { return method_; }
  /// Returns an attribute of the weight's TensorObject, or "" if either is missing.
  std::string attribute(const std::string& key) const;

  /// Returns the part, or null if it is missing or could not be read.
  const Tensor* find(PartNames names) const;
  /// Whether the part exists, even if it could not be read.
  bool has(PartNames names) const;
  /// These return a part and record it as the weight's. They throw InputError if it could not be
  /// read. `take` also throws if it is missing.
  Tensor take(PartNames names);
  std::optional<Tensor> takeIfAny(PartNames names);
  /// Returns the parts that were taken, starting with the codes.
  const std::vector<const Tensor*>& taken() const { return taken_; }

  /// Lays scales over a shape in the tiles that the config states for codes of so many bits, or
  /// else in `byDefault` ones. Throws InputError if they do not fit, or the config has no such
  /// codes.
  TiledNumbers tiledAsStated(const Shape& shape, const Tensor& scales, std::size_t bits,
                             std::optional<Tile> byDefault = {}) const;

private:
  std::string fullName(std::string_view part) const;

  const TensorIndex* index_;
  std::string name_;
  const TensorObject* object_;
  const QuantizationConfig* config_;
  std::string method_;
  std::vector<const Tensor*> taken_;
};

}  // namespace taper
