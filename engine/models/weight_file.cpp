#include "engine/models/weight_file.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "datasets/conventions/quantized/part_names.h"
#include "datasets/conventions/quantized/quantization_config.h"
#include "datasets/open/open_dataset.h"
#include "datasets/tensor/packed_codes.h"
#include "datasets/tensor/tensor_data.h"
#include "datasets/tensor/tensor_note.h"
#include "kernels/base/transpose.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

/// Older checkpoints also saved buffers whose values follow from the config.
bool isBuffer(const std::string& name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with("rotary_emb.inv_freq") || name.ends_with(".position_ids") ||
         name.ends_with(".num_batches_tracked");
}

std::string withoutWrappers(std::string name) {
  constexpr std::string_view kCompiled = "_orig_mod.";
  constexpr std::string_view kParallel = "module.";
  for (std::size_t at = 0; (at = name.find(kCompiled)) != std::string::npos;) {
    name.erase(at, kCompiled.size());
  }
  name.erase(0, name.starts_with(kParallel) ? kParallel.size() : 0);
  // The first checkpoints of BERT have TensorFlow's names.
  for (const auto& [old, own] :
       {std::pair<std::string_view, const char*>(".gamma", ".weight"), {".beta", ".bias"}}) {
    if (name.ends_with("LayerNorm" + std::string(old))) {
      name.replace(name.size() - old.size(), old.size(), own);
    }
  }
  return name;
}

/// Whether a convolution's weights, or a table with a leading axis of one, flatten to these
/// extents.
bool flattensTo(const Shape& shape, const Extents& extents) {
  const bool hasRows = shape.size() == 4
                           ? shape[0] == extents.rows
                           : shape.size() == 3 && shape[0] == 1 && shape[1] == extents.rows;
  return hasRows && Tensor{.shape = shape}.count() == extents.count();
}

/// Prefers the standard weight files, since the folder may also hold dumps and adapters.
Path weightsIn(const Path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::error_code ignored; std::filesystem::exists(folder / name, ignored)) {
      return folder / name;
    }
  }
  return folder;
}

}  // namespace

std::string WeightFile::stepNameOf(const std::string& weight, const StepKind& kind) {
  return weight.ends_with(".weight") ? weight.substr(0, weight.rfind('.') + 1) + kind.key : "";
}

std::string WeightFile::wideNameOf(const std::string& weight) {
  return stepNameOf(weight, {.key = "outlier_weights"});
}

WeightFile::WeightFile(const Path& folder, const Architecture& architecture, const Job& job)
    : folder_(folder),
      storesTransposed_(architecture.storesTransposed),
      unusedPrefixes_(architecture.unusedPrefixes),
      dataset_(openDataset({{weightsIn(folder)}}, job)) {
  // Opening real values drops the scales of inputs and caches, which running the model needs.
  if (QuantizationConfig(folder).isPresent() ||
      std::ranges::any_of(dataset_.tensors,
                          [](const Tensor& own) { return !own.scheme().empty(); })) {
    std::erase_if(dataset_.tensors, [](const Tensor& own) { return namesInputScale(own.name); });
    std::ranges::copy_if(openDataset({{weightsIn(folder)}, {.asStored = true}}, job).tensors,
                         std::back_inserter(dataset_.tensors), namesInputScale, &Tensor::name);
  }
  for (std::size_t place = 0; place < dataset_.tensors.size(); ++place) {
    Tensor& tensor = dataset_.tensors[place];
    tensor.name = withoutWrappers(tensor.name);
    if (!places_.emplace(tensor.name, place).second) {
      refuse(tensor.file, "has " + tensor.name + " twice, with and without a wrapper's prefix");
    }
  }
}

const Tensor* WeightFile::find(const std::string& name) const {
  const auto found = places_.find(name);
  return found != places_.end() ? &dataset_.tensors[found->second] : nullptr;
}

bool WeightFile::isTransposed(const Tensor& tensor) const {
  return storesTransposed_ && tensor.shape.size() == 2 &&
         tensor.name.find(".c_") != std::string::npos &&
         (tensor.name.ends_with(".weight") || tensor.name.ends_with(".grad"));
}

const Tensor& WeightFile::require(const std::string& name, const Extents& extents) const {
  const Tensor* tensor = find(name);
  if (tensor == nullptr) {
    const auto skipped = std::ranges::find(dataset_.skipped, name, &Skipped::name);
    refuse(folder_, skipped != dataset_.skipped.end()
                        ? skipped->text()
                        : "lacks the tensor " + name + ", which its config.json calls for");
  }
  Shape wanted{extents.rows, extents.columns};
  if (isTransposed(*tensor)) {
    std::swap(wanted[0], wanted[1]);
  } else if (extents.rows == 1 && tensor->shape.size() != 2) {
    wanted = {extents.columns};
  }
  if (tensor->shape != wanted && !flattensTo(tensor->shape, extents)) {
    refuse(tensor->file, fmt::format("{} has the shape {}, but config.json calls for {}", name,
                                     shapeText(tensor->shape), shapeText(wanted)));
  }
  if (tensor->type.isInteger()) {
    refuse(tensor->file, fmt::format("{} holds {}, not real numbers", name, tensor->typeName()));
  }
  return *tensor;
}

std::vector<float> WeightFile::rowsOf(const Tensor& tensor, const Extents& extents,
                                      std::span<const IndexRange> rows, const Job& job) const {
  ValueSource source = openTensor(tensor, job).values();
  if (isTransposed(tensor)) {
    source = openTensor(tensorOfFloats("", tensor.shape,
                                       transposedValues(floatsOf(tensor, job), extents.rows)),
                        job)
                 .values();
  }
  std::vector<float> values;
  for (const IndexRange& range : rows) {
    const IndexRange wanted{range.begin * extents.columns, range.end * extents.columns};
    const std::size_t before = values.size();
    values.resize(before + wanted.size());
    forEachChunk(source, wanted, 0, job.quiet(),
                 [&](ValueReader& reader, IndexRange chunk, int& /*state*/) {
                   const std::span<const float> own = reader.floats(chunk);
                   if (!isFinite(kernels().amaxAndZeros(own).greatest)) {
                     refuse(tensor.file, tensor.name + " has values that are NaN or Inf");
                   }
                   std::ranges::copy(own, &values[before + chunk.begin - wanted.begin]);
                 });
  }
  return values;
}

RecipeSteps WeightFile::stepsOf(const std::string& name, const Extents& extents) const {
  RecipeSteps steps;
  for (const StepKind* kind : stepKinds()) {
    if (const Tensor* tensor = kind->suits != nullptr ? find(stepNameOf(name, *kind)) : nullptr) {
      steps.push_back(RecipeStep::fitted(*kind, floatsOf(*tensor, {})));
      if (!kind->suits(steps.back().parameters(), extents.columns)) {
        refuse(tensor->file, tensor->name + " must have " + kind->accepted);
      }
    }
  }
  return steps;
}

Extents WeightFile::codedExtentsOf(const std::string& name, const Extents& extents) const {
  const Extents narrow{extents.rows,
                       extents.columns - wideColumnsOf(stepsOf(name, extents)).size()};
  const Tensor* tensor = find(name);
  return tensor != nullptr && tensor->count() == narrow.count() ? narrow : extents;
}

Shape WeightFile::shapeOf(const Parameter& parameter) const {
  const Tensor& stored = *find(parameter.name);
  const auto [rows, columns, matrices] = parameter.extents;
  if (stored.count() == parameter.extents.count()) {
    return stored.shape;
  }
  return isTransposed(stored) ? Shape{columns, rows} : Shape{rows, columns};
}

std::vector<float> WeightFile::steppedRowsOf(const std::string& name, const Extents& extents,
                                             std::span<const IndexRange> rows,
                                             const Job& job) const {
  const Extents coded = codedExtentsOf(name, extents);
  std::vector<float> values = rowsOf(require(name, coded), coded, rows, job);
  const std::vector<std::uint32_t> columns = wideColumnsOf(stepsOf(name, extents));
  if (coded != extents) {
    values = withEmptyColumns(values, extents.columns, columns);
  }
  if (!columns.empty()) {
    const Extents ofWide{extents.rows, columns.size()};
    const std::vector<float> wide = rowsOf(require(wideNameOf(name), ofWide), ofWide, rows, job);
    for (std::size_t index = 0; index < wide.size(); ++index) {
      values[index / columns.size() * extents.columns + columns[index % columns.size()]] =
          wide[index];
    }
  }
  return values;
}

bool WeightFile::isStoredAs(const std::string& name, const Extents& extents,
                            const OperandPlan& plan) const {
  const Tensor& tensor = require(name, codedExtentsOf(name, extents));
  if (!plan.simulated || stepsOf(name, extents) != withParameters(plan.steps)) {
    return !plan.simulated && !plan.steps.empty() && stepsOf(name, extents) == plan.steps;
  }
  const std::optional<TensorNote> note = noteOf(tensor);
  const TileGrid grid = gridFor({1, extents.rows, extents.columns}, *plan.simulated);
  return note && note->format == plan.simulated->format &&
         grid.tileCount() == (note->scales.empty() ? 1 : note->grid.tileCount());
}

RoundedMatrix WeightFile::storedMatrix(const std::string& name, const Extents& extents) const {
  const Extents coded = codedExtentsOf(name, extents);
  const Tensor& tensor = require(name, coded);
  const TensorNote note = *noteOf(tensor);
  if (!asStored_) {
    asStored_ = openDataset({{weightsIn(folder_)}, {.asStored = true}}, {});
  }
  std::vector<std::byte> scratch;
  RoundedMatrix matrix{coded, note.format, {}, ScaleTable::single(coded.count(), 1)};
  SharedBytes codes = tensorNamed(*asStored_, name).open({});
  codes = note.format->bits < 8 ? unpackedCodes(codes, coded.count(), note.format->bits) : codes;
  std::ranges::copy(codes->read({0, coded.count()}, scratch), std::back_inserter(matrix.codes));
  if (!note.scales.empty()) {
    const Tensor& scales = tensorNamed(*asStored_, note.scales);
    const SharedBytes source = scales.open({});
    const Bytes words = source->read({0, scales.storedBytes()}, scratch);
    matrix.scales = {note.format->scaleKind, note.grid, 0,
                     std::vector<std::uint32_t>(scales.count())};
    for (std::size_t tile = 0; tile < scales.count(); ++tile) {
      std::memcpy(&matrix.scales.words[tile], &words[tile * scales.type.size], scales.type.size);
    }
  }
  if (!note.globalScale.empty()) {
    matrix.scales.global = floatsOf(tensorNamed(*asStored_, note.globalScale), {}).front();
  }
  if (isTransposed(tensor)) {
    matrix.extents = {coded.columns, coded.rows};
    matrix = matrix.transposed();
  }
  const IndexRange all{0, extents.rows};
  matrix.wideColumns = wideColumnsOf(stepsOf(name, extents));
  if (coded != extents) {
    matrix.extents = extents;
    matrix.codes = withEmptyColumns(matrix.codes, extents.columns, matrix.wideColumns);
    matrix.scales.grid.columns = matrix.scales.grid.tileColumns =
        matrix.scales.words.size() > 1 ? extents.columns : extents.count();
  }
  matrix.takeWide(steppedRowsOf(name, extents, {&all, 1}, {}));
  return matrix;
}

std::vector<float> WeightFile::loadPrepared(const std::string& name, const Extents& extents,
                                            const OperandPlan& plan) const {
  const IndexRange all{0, extents.rows};
  return isStoredAs(name, extents, plan) ? steppedRowsOf(name, extents, {&all, 1}, {})
                                         : std::vector<float>();
}

std::vector<float> WeightFile::loadRows(const std::string& name, const Extents& extents,
                                        std::span<const IndexRange> rows, const Job& job) const {
  std::vector<float> values = steppedRowsOf(name, extents, rows, job);
  undoSteps(stepsOf(name, extents), Role::Weight, values, extents.columns);
  return values;
}

bool WeightFile::differ(const std::string& first, const std::string& second, const Extents& extents,
                        const Job& job) const {
  constexpr std::size_t kRowsAtOnce = 1024;
  bool differs = false;
  IndexRange{0, find(first) != nullptr && find(second) != nullptr ? extents.rows : 0}.forEachPiece(
      kRowsAtOnce, [&](IndexRange rows) {
        differs = differs || loadRows(first, extents, {&rows, 1}, job) !=
                                 loadRows(second, extents, {&rows, 1}, job);
      });
  return differs;
}

Tensor WeightFile::asStored(const Parameter& parameter,
                            std::function<std::vector<float>()> values) const {
  const Tensor& stored = *find(parameter.name);
  const std::size_t columns = isTransposed(stored) ? parameter.extents.columns : 0;
  Tensor tensor{.name = stored.name, .shape = shapeOf(parameter)};
  tensor.axes = (columns > 0 ? Axes{0, 0} : Axes{}).within(stored.shape.size());
  tensor.axes.first = stored.shape.size() == 4 ? 1 : tensor.axes.first;
  tensor.open = [columns, values = std::move(values)](const Job& /*job*/) {
    return bytesInMemory(columns > 0 ? transposedValues(values(), columns) : values());
  };
  return tensor;
}

void WeightFile::requireAllUsed(NetworkContext& net) const {
  std::set<std::string> used;
  for (const Parameter& parameter : net.parameters()) {
    used.insert({parameter.name, wideNameOf(parameter.name)});
    for (const StepKind* kind : stepKinds()) {
      used.insert(stepNameOf(parameter.name, *kind));
    }
  }
  for (const LayerEntry& layer : net.layers()) {
    used.insert(layer.name + ".weight");
  }
  for (const Tensor& tensor : dataset_.tensors) {
    const auto startsName = [&tensor](const std::string& prefix) {
      return tensor.name.starts_with(prefix);
    };
    if (!used.contains(tensor.name) && !isBuffer(tensor.name) && !namesInputScale(tensor.name) &&
        std::ranges::none_of(unusedPrefixes_, startsName)) {
      refuse(tensor.file, "has the tensor " + tensor.name +
                              ", for which the layers that config.json describes have no place");
    }
  }
}

}  // namespace taper
