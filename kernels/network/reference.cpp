#include "kernels/network/reference.h"

#include <cstdlib>
#include <numbers>

namespace taper {
namespace {
namespace rowwise {

constexpr std::size_t kTeamSize = 1;

constexpr std::size_t memberIndex() {
  return 0;
}

constexpr float sumOf(float value) {
  return value;
}

constexpr float greatestOf(float value) {
  return value;
}

#define TAPER_ROWWISE inline
#include "kernels/network/scalars-inl.h"
// This include must follow the definitions above.
#include "kernels/network/operations-inl.h"
// This include must follow the one above.
#include "kernels/network/run_rows-inl.h"

}  // namespace rowwise

float sourceValue(const Source& source, std::size_t index) {
  return rowwise::get(source, index, {0, 1});
}

/// Returns one term of one lane of an operand, with its scale taken out.
double termOf(const Operand& operand, const OperandView& view, std::size_t matrix, std::size_t lane,
              std::size_t term) {
  const Extents& extents = operand.elements.extents;
  const auto [row, column] =
      operand.summed == Summed::Columns ? std::pair(lane, term) : std::pair(term, lane);
  const std::size_t index = (matrix * extents.rows + row) * extents.columns + column;
  return static_cast<double>(view.elementAt(index)) / view.scaleAt(index);
}

class ReferenceCompute final : public HostCompute {
public:
  ReferenceCompute()
      : HostCompute(::operator new, [](void* memory, std::size_t) { ::operator delete(memory); }) {}

  void run(const Operation& operation, const Rows& rows) override {
    runRowsPlainly(operation, rows, {0, rows.count()});
  }

  void findMaxima(const Source& source, std::span<const Operand> targets,
                  std::span<SiteStatistics> statistics) override {
    for (const Operand& target : targets) {
      clear(target.scales);
    }
    for (std::size_t index = 0; index < source.values.size(); ++index) {
      const float magnitude = std::fabs(sourceValue(source, index));
      if (!isFinite(magnitude)) {
        ++statistics[0].nonfinite;
        continue;
      }
      statistics[0].amax = std::max(statistics[0].amax, magnitude);
      for (const Operand& target : targets) {
        if (target.scales) {
          float& greatest = target.scales.floats()[target.view().tileAt(index)];
          greatest = std::max(greatest, magnitude);
        }
      }
    }
  }

  void encode(const Source& source, std::span<const Operand> targets, const Codec& codec,
              std::span<SiteStatistics> statistics) override {
    for (const Operand& target : targets) {
      for (std::size_t index = 0; index < source.values.size(); ++index) {
        const Origin origin{sourceValue(source, index), index, source.type()};
        encodeOne(origin, target.view(), codec, statistics[0]);
      }
    }
  }

  void multiply(const Operand& first, const Operand& second, const Array& out, bool adds) override {
    const OperandView left = first.view();
    const OperandView right = second.view();
    for (std::size_t index = 0; index < out.count(); ++index) {
      const std::size_t row = index / out.extents.columns;
      const std::size_t matrix = row / out.extents.rows;
      double sum = adds ? out.floats()[index] : 0;
      for (std::size_t term = 0; term < first.depth(); ++term) {
        sum += termOf(first, left, matrix, row % out.extents.rows, term) *
               termOf(second, right, matrix, index % out.extents.columns, term);
      }
      rowwise::put(static_cast<float>(sum), out.values(), index, {0, 1});
    }
  }

  std::string planFor(const Operand& /*first*/, const Operand& /*second*/,
                      bool /*packs*/) override {
    return "float64";
  }

private:
  static void encodeOne(const Origin& origin, const OperandView& target, const Codec& codec,
                        SiteStatistics& statistics) {
    const float scale = target.scaleAt(origin.index);
    const Rounded rounded =
        roundValue(*codec.format, codec.rule, applyScale(origin.unscaled, scale), origin);
    statistics.greatestFactor = std::max(statistics.greatestFactor, 1 / scale);
    statistics.encoded += 1;
    statistics.overflow += rounded.overflowed ? 1 : 0;
    statistics.underflow += std::fabs(origin.unscaled) > 0 && rounded.value == 0 ? 1 : 0;
    const bool coded = target.wide.floats.empty();
    target.setElement(origin.index, static_cast<float>(rounded.value),
                      coded ? codeOf(*codec.format, rounded.value) : 0);
  }
};

}  // namespace

void runRowsPlainly(const Operation& operation, const Rows& rows, IndexRange indices) {
  rowwise::runRows(operation, rows, indices);
}

std::unique_ptr<Compute> makeReferenceCompute() {
  return std::make_unique<ReferenceCompute>();
}

}  // namespace taper
