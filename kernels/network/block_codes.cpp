#include "kernels/network/block_codes.h"

#include "kernels/formats/catalog.h"
#include "kernels/network/operations.h"

namespace taper {
namespace {

op::BlockGrid blockGridOf(const Operand& operand) {
  const BlockCodes& codes = operand.blocks;
  op::BlockGrid grid{operand.format->scaleKind, operand.grid, operand.grid, codes.isDownward};
  if (grid.kind == ScaleKind::Hif4) {
    const Summed along = codes.isDownward ? Summed::Rows : Summed::Columns;
    grid.groups = gridOf(operand.elements.extents, along, 1, kHif4Group);
    grid.words = codes.scales.as<std::uint32_t>();
  } else {
    grid.bytes = codes.scales.as<std::uint8_t>();
  }
  return grid;
}

Operand withoutMixing(Compute& compute, Operand operand) {
  if (operand.isMixed) {
    operand.elements = mixedRows(compute, operand.elements, true);
  }
  return operand;
}

}  // namespace

Operand encodeBlocks(Compute& compute, const Source& source, const BlockEncoding& rule, Use use,
                     std::span<SiteStatistics> statistics) {
  const Format& format = *rule.codec.format;
  const Extents extents{rule.blocks.rows, rule.blocks.columns, rule.blocks.matrices};
  Operand result{{.extents = extents, .elementSize = 1},
                 &format,
                 compute.tableOf(format),
                 {},
                 rule.blocks,
                 rule.along};
  result.blocks = {
      compute.array({1, divideRoundingUp(extents.count(), 2)}, 1, use),
      compute.array({1, rule.blocks.tileCount()}, scaleBits(format.scaleKind) / 8, use),
      rule.along == Summed::Rows};
  const op::BlockGrid grid = blockGridOf(result);

  // The devices' own encoders do the rounding, under a float32 scale for each group.
  std::vector<Operand> targets{{compute.array(extents, 1), &format, result.table,
                                compute.array({1, grid.groups.tileCount()}), grid.groups}};
  if (format.scaleKind == ScaleKind::Nv) {
    result.scales = compute.array({}, kFloatSize, use);
    targets.push_back({.scales = result.scales, .grid = TileGrid::single(extents.count())});
  }
  const Operand& codes = targets.front();
  compute.findMaxima(source, targets, statistics);
  if (result.scales) {
    compute.run(op::ChooseScales{result.scales.floats(), {rule.scale}}, {1});
  }
  compute.run(
      op::ChooseBlockScales{grid, codes.scales.floats(), result.scales.floats(), rule.scale},
      {rule.blocks.tileCount(), 256});
  compute.encode(source, {&codes, 1}, rule.codec, statistics);
  const std::span<std::uint8_t> nibbles = result.blocks.nibbles.as<std::uint8_t>();
  compute.run(op::PackNibbles{codes.elements.as<std::uint8_t>(), nibbles}, {nibbles.size()});
  return result;
}

Operand expanded(Compute& compute, Operand operand) {
  if (!operand.blocks) {
    return operand;
  }
  static const Format& kNvScale = formatNamed("e4m3");
  const Array halves = compute.array(operand.elements.extents, kBf16Size);
  compute.run(
      op::ExpandBlocks{blockGridOf(operand), operand.blocks.nibbles.as<std::uint8_t>(),
                       operand.table, compute.tableOf(kNvScale), halves.as<std::uint16_t>()},
      Rows::of(halves));
  return {.elements = halves,
          .scales = operand.scales,
          .grid = TileGrid::single(halves.count()),
          .summed = operand.summed,
          .isMixed = operand.isMixed};
}

Array mixedRows(Compute& compute, const Array& values, bool undoes) {
  const Array out = compute.array(values.extents);
  const std::size_t groups = divideRoundingUp(values.extents.allRows(), op::MixRows::kRows);
  const std::size_t width = values.extents.columns;
  compute.run(op::MixRows{values.values(), out.floats(), undoes}, {groups * width, width});
  return out;
}

void multiplyInto(Compute& compute, const Operand& first, const Operand& second, const Array& out,
                  bool adds) {
  Operand left = expanded(compute, first);
  Operand right = expanded(compute, second);
  if (left.isMixed != right.isMixed) {
    left = withoutMixing(compute, std::move(left));
    right = withoutMixing(compute, std::move(right));
  }
  compute.multiply(left, right, out, adds);
}

}  // namespace taper
