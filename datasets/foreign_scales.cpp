#include "datasets/foreign_scales.h"

#include <bit>
#include <map>
#include <unordered_map>

#include <fmt/core.h>

#include "datasets/model_folder.h"
#include "datasets/tensor_data.h"
#include "kernels/scaling/tile_grid.h"

namespace taper {
namespace {

/// Whatever their names say, they all multiply the codes.
std::optional<std::string> weightScaledBy(std::string_view name) {
  for (const auto& [ending, own] : {std::pair<std::string_view, const char*>{"_scale_inv", ""},
                                    {"_scale", ""},
                                    {"qscale_weight", "weight"},
                                    {"scale_weight", "weight"},
                                    {".scale", ".weight"}}) {
    if (name.ends_with(ending)) {
      return std::string(name.substr(0, name.size() - ending.size())) + own;
    }
  }
  return std::nullopt;
}

/// The places of one-byte tensors and of their scales.
std::vector<std::pair<std::size_t, std::size_t>> scaledPairs(const Dataset& dataset) {
  std::unordered_map<std::string_view, std::size_t> narrow;
  for (std::size_t index = 0; index < dataset.tensors.size(); ++index) {
    if (const Tensor& tensor = dataset.tensors[index];
        tensor.type.size == 1 && tensor.note.empty()) {
      narrow[tensor.name] = index;
    }
  }
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t index = 0; index < dataset.tensors.size() && !narrow.empty(); ++index) {
    const std::optional<std::string> name = weightScaledBy(dataset.tensors[index].name);
    if (const auto weight = name ? narrow.find(*name) : narrow.end(); weight != narrow.end()) {
      pairs.emplace_back(weight->second, index);
      narrow.erase(weight);
    }
  }
  return pairs;
}

/// How many of `extent` values share each of `scales`. 0 if no block fits.
std::size_t blockAlong(std::size_t extent, std::size_t scales, std::size_t configured) {
  if (scales == 1 || scales == extent) {
    return extent / scales;
  }
  // 1000 rows with 8 scales are blocks of 128 with a short last one, and not blocks of 125.
  const std::size_t block =
      configured > 0 ? configured : std::bit_ceil(divideRoundingUp(extent, scales));
  return divideRoundingUp(extent, block) == scales ? block : 0;
}

std::optional<TileGrid> gridOf(const Tensor& weight, const Tensor& scales,
                               const ScaleBlock& block) {
  if (scales.count() == 1) {
    return TileGrid::single(weight.count());
  }
  const std::size_t rank = weight.shape.size();
  Shape counts = scales.shape;
  if (rank < 2 || counts.size() > rank || weight.count() == 0 || scales.count() == 0) {
    return std::nullopt;
  }
  // Axes that the scales lack are the last ones.
  counts.resize(rank, 1);
  if (scales.count() == weight.shape[0] && counts[0] == weight.shape[0]) {
    const std::size_t columns = weight.count() / counts[0];
    return TileGrid{1, counts[0], columns, 1, columns};
  }
  TileGrid grid{.rows = weight.shape[rank - 2], .columns = weight.shape[rank - 1]};
  grid.matrices = weight.count() / grid.rows / grid.columns;
  grid.tileRows = blockAlong(grid.rows, counts[rank - 2], block[0]);
  grid.tileColumns = blockAlong(grid.columns, counts[rank - 1], block[1]);
  const bool fits = grid.tileRows > 0 && grid.tileColumns > 0 && scales.shape.size() > 1 &&
                    std::equal(counts.begin(), counts.end() - 2, weight.shape.begin());
  return fits ? std::optional(grid) : std::nullopt;
}

class ScaledCodes : public ByteSource {
public:
  ScaledCodes(TensorData codes, std::vector<float> scales, const TileGrid& grid)
      : codes_(std::move(codes)), scales_(std::move(scales)), grid_(grid) {}

  Bytes read(IndexRange bytes, std::vector<std::byte>& scratch) const override {
    const IndexRange range{bytes.begin / sizeof(float), bytes.end / sizeof(float)};
    std::vector<std::byte> inner;
    const auto codes = viewAs<std::uint8_t>(codes_.read(range, inner));
    const std::span<const float> table = codes_.type.valueTable();
    const std::span<float> out = roomIn<float>(scratch, range.size());
    grid_.forEachTilePart(range, [&](std::size_t tile, IndexRange part) {
      for (std::size_t at = part.begin - range.begin; at < part.end - range.begin; ++at) {
        out[at] = table[codes[at]] * scales_[tile];
      }
    });
    return std::as_bytes(out);
  }

private:
  TensorData codes_;
  std::vector<float> scales_;
  TileGrid grid_;
};

void applyScales(Tensor& weight, Tensor scales, const TileGrid& grid) {
  // MXFP8's exponents are often saved as plain bytes.
  if (scales.type == ElementType::unsignedOf(1)) {
    scales.type.kind = ElementType::Kind::E8m0;
  }
  weight.quantizedBytes = weight.storedBytes() + scales.storedBytes();
  weight.open = [codes = weight, scales, grid](const Job& job) {
    return std::make_shared<ScaledCodes>(openTensor(codes, job), floatsOf(scales, job), grid);
  };
  weight.quantizedAs = weight.type.format;
  weight.type = ElementType::float32();
}

}  // namespace

bool namesForeignScale(std::string_view name) {
  return weightScaledBy(name).has_value();
}

void joinForeignScales(Dataset& dataset) {
  std::map<Path, ScaleBlock> blocks;
  std::vector<bool> isGone(dataset.tensors.size());
  for (const auto& [weightAt, scalesAt] : scaledPairs(dataset)) {
    Tensor& weight = dataset.tensors[weightAt];
    const Tensor& scales = dataset.tensors[scalesAt];
    if (weight.type.kind != ElementType::Kind::Coded) {
      continue;
    }
    const auto [block, isNew] = blocks.try_emplace(weight.file.parent_path());
    if (isNew) {
      block->second = configuredBlock(block->first).value_or(ScaleBlock());
    }
    const std::optional<TileGrid> grid = gridOf(weight, scales, block->second);
    isGone[grid ? scalesAt : weightAt] = true;
    if (grid) {
      applyScales(weight, scales, *grid);
    } else {
      dataset.skipped.push_back(
          {weight.name,
           fmt::format("is {}, and its {} scales in '{}' fit no block size that is a power "
                       "of two, or the weight_block_size of its config.json",
                       shapeText(weight.shape), shapeText(scales.shape), scales.name)});
    }
  }
  std::erase_if(dataset.tensors,
                [&](const Tensor& tensor) { return isGone[&tensor - dataset.tensors.data()]; });
}

std::string unappliedScalesWarning(const Dataset& dataset) {
  const auto warning = [](const Tensor& tensor) {
    return fmt::format(
        "This checkpoint is quantized already, but tensors such as {} are read as stored: Taper "
        "applies only the scales of FP8 weights, and only if they are opened too.",
        tensor.name);
  };
  if (const auto pairs = scaledPairs(dataset); !pairs.empty()) {
    return warning(dataset.tensors[pairs[0].first]);
  }
  // GPTQ and AWQ, compressed-tensors, bitsandbytes, and gpt-oss.
  constexpr std::array kPacked{".qweight", ".weight_packed", ".weight.absmax", ".SCB",
                               "_proj_blocks"};
  const auto packed = std::ranges::find_if(dataset.tensors, [&](const Tensor& tensor) {
    return std::ranges::any_of(kPacked,
                               [&](const char* ending) { return tensor.name.ends_with(ending); });
  });
  if (packed != dataset.tensors.end()) {
    return warning(*packed);
  }
  const auto bare = std::ranges::find_if(dataset.tensors, [](const Tensor& tensor) {
    return tensor.type.size == 1 && tensor.type.format != nullptr && tensor.note.empty();
  });
  const bool lacksScales = bare != dataset.tensors.end() &&
                           !configText(bare->file.parent_path(), "quant_method").empty();
  return lacksScales ? warning(*bare) : "";
}

}  // namespace taper
