#include "engine/network/storage.h"

#include "kernels/network/operations.h"

namespace taper {

StoredArray Storage::zeros(const Extents& extents, const Format& format, Use use) {
  StoredArray stored = compute_->array(extents, format.bits / 8, use);
  compute_->clear(stored);
  if (stored.elementSize < kFloatSize) {
    stored.format = &format;
  }
  if (StorageRules::isScaled(format) && !stored.isFloats()) {
    stored.block = rules_.block;
    stored.scales =
        compute_->array({1, divideRoundingUp(extents.count(), stored.block)}, kFloatSize, use);
    compute_->clear(stored.scales);
    chooseScales(stored.scales, format);
  }
  return stored;
}

StoredArray Storage::converted(const StoredArray& stored, const Format& format, Use use) {
  const bool isSame = stored.isFloats() ? format.bits == 32 : stored.format == &format;
  if (!stored || (isSame && (!stored.scales || stored.block == rules_.block))) {
    return stored;
  }
  StoredArray result = zeros(stored.extents, format, use);
  write(result, 0, read(stored));
  return result;
}

std::size_t Storage::pieceSize() const {
  return roundUp(std::min<std::size_t>(compute_->bandSize() / 4, 1 << 22), rules_.block);
}

void Storage::chooseScales(const Array& maxima, const Format& format) const {
  compute_->run(op::ChooseScales{maxima.floats(), {{AmaxRule::Kind::Target, format.target}}},
                {maxima.count(), 256});
}

Operand Storage::partOf(const StoredArray& stored, IndexRange range) const {
  Operand part{stored.part(range.begin, {1, range.size()}), stored.format,
               compute_->tableOf(*stored.format)};
  part.grid = TileGrid::single(range.size());
  if (stored.scales) {
    part.scales =
        stored.scales.part(range.begin / stored.block, {1, range.pieceCount(stored.block)});
    part.grid.tileColumns = stored.block;
  }
  return part;
}

Array Storage::read(const StoredArray& stored, IndexRange range) const {
  Array part = stored.part(range.begin, {1, range.size()});
  if (stored.isFloats()) {
    return part;
  }
  const Array values = compute_->array(part.extents);
  if (stored.isReadable()) {
    compute_->run(op::Write{{part.values()}, values.values()}, {range.size()});
  } else if (stored.scales) {
    compute_->run(op::DecodeRows{partOf(stored, range).view(), values.floats()},
                  {range.size(), stored.block});
  } else {
    compute_->run(op::Decode{.operand = partOf(stored, range).view(), .out = values.floats()},
                  {range.size()});
  }
  return values;
}

Array Storage::read(const StoredArray& stored) const {
  return read(stored, {0, stored.count()}).part(0, stored.extents);
}

void Storage::write(const StoredArray& stored, std::size_t first, const Array& values,
                    std::optional<std::uint32_t> seed) {
  const Source source{values.values()};
  if (stored.isFloats()) {
    const Array place = stored.part(first, values.extents);
    if (place.memory != values.memory) {
      compute_->run(op::Write{source, place.values()}, {values.count()});
    }
    return;
  }
  if (!statistics_) {
    statistics_ = compute_->arrayOf(std::vector<SiteStatistics>(1), {1, 1}, Use::Scaling);
  }
  const Operand part = partOf(stored, {first, first + values.count()});
  if (part.scales) {
    compute_->findMaxima(source, {&part, 1}, statistics_.as<SiteStatistics>());
    chooseScales(part.scales, *stored.format);
  }
  RoundingRule rule{stored.format->defaultRounding};
  if (seed && !rules_.roundsToNearest) {
    rule = {.mode = Rounding::Stochastic,
            .seed = mixBits(*seed) + static_cast<std::uint32_t>(first)};
  }
  compute_->encode(source, {&part, 1}, Codec(*stored.format, rule),
                   statistics_.as<SiteStatistics>());
}

}  // namespace taper
