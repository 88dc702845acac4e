#include "kernels/cpu/error_feedback.h"

#include <cmath>
#include <utility>

#include "kernels/base/parallel.h"
#include "kernels/cpu/kernels.h"
#include "kernels/scaling/element_scale.h"

namespace taper {
namespace {

/// Rounds some rows of the weights. It holds them transposed, so that a column is a vector.
class FeedbackSweep {
public:
  FeedbackSweep(const MatrixView& weights, IndexRange rows, ErrorFeedback& feedback,
                const Codec& codec, ScaleTable& scales, const ScaleSearch& search,
                std::span<std::uint8_t> codes)
      : weights_(weights),
        rows_(rows),
        feedback_(&feedback),
        shares_(MatrixView::of(feedback.shares, weights.columns)),
        codec_(&codec),
        scales_(&scales),
        search_(&search),
        codes_(codes),
        store_(kMatrices * weights.columns * rows.size()),
        losses_(rows.size()),
        totalLosses_(rows.size()),
        into_(rows.size()),
        back_(rows.size()),
        scaled_(rows.size()) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::span<const float> values = weights.row(rows.begin + row);
      for (std::size_t place = 0; place < values.size(); ++place) {
        of(Original).row(place)[row] = values[feedback.columns[place]];
      }
    }
  }

  void run() {
    if (!hasBlocks()) {
      std::vector<float> magnitudes(rows_.size());
      for (std::size_t place = feedback_->wideCount; place < weights_.columns; ++place) {
        kernels().raiseMaxima(of(Original).row(place), 1, magnitudes.data());
      }
      searchScales(0, MatrixView::of(magnitudes, 1),
                   [this] { return sweepFromStart(search_->triedShare); });
    }
    isFinal_ = true;
    sweepFromStart(1);
  }

private:
  enum Matrix : std::uint8_t {
    Original,
    Pending,  ///< With the errors of all later runs.
    Wanted,   ///< With those of its own run too.
    Elements,
    Errors,
  };
  static constexpr std::size_t kMatrices = Errors + 1;

  bool hasBlocks() const {
    return scales_->grid.tilesAcross() > 1 || scales_->kind != ScaleKind::Float;
  }

  /// Rounds this share of the runs afresh, and returns each row's loss in them.
  std::span<const float> sweepFromStart(float share) {
    const std::span<const IndexRange> all = feedback_->runs;
    const auto runs = all.last(std::lround(std::ceil(share * static_cast<float>(all.size()))));
    const IndexRange places{runs.front().begin, runs.back().end};
    std::copy_n(of(Original).rowsIn(places).data, places.size() * rows_.size(),
                of(Pending).rowsIn(places).data);
    std::ranges::fill(totalLosses_, 0);
    sweep(runs);
    return totalLosses_;
  }

  /// Rounds the later half of the runs, passes its errors on in one product, and rounds the other.
  // NOLINTNEXTLINE(misc-no-recursion): each call halves the runs.
  void sweep(std::span<const IndexRange> runs) {
    if (runs.size() == 1) {
      finish(runs.front());
      return;
    }
    const std::size_t half = runs.size() / 2;
    const IndexRange earlier{runs.front().begin, runs[half].begin};
    const IndexRange later{runs[half].begin, runs.back().end};
    sweep(runs.subspan(half));
    addProduct(of(Pending).rowsIn(earlier), shares_.part(later, earlier).transposed(),
               of(Errors).rowsIn(later));
    sweep(runs.first(half));
  }

  MatrixView of(Matrix matrix) {
    return MatrixView::of(store_, rows_.size())
        .rowsIn({matrix * weights_.columns, (matrix + 1) * weights_.columns});
  }

  std::uint32_t& wordAt(std::size_t row, std::size_t column) const {
    return scales_->words[scales_->grid.tileAt((rows_.begin + row) * weights_.columns + column)];
  }

  /// Goes through a run. `rounded` gives the values that a column's wanted ones become.
  template <class Round>
  void pass(IndexRange run, const Round& rounded) {
    std::ranges::fill(losses_, 0);
    for (std::size_t place = run.end - 1; place + 1 > run.begin; --place) {
      const std::span<float> wanted = of(Wanted).row(place);
      std::ranges::copy(of(Pending).row(place), wanted.begin());
      for (std::size_t later = place + 1; later < run.end; ++later) {
        const float share = shares_.row(later)[place];
        const std::span<const float> errors = of(Errors).row(later);
        for (std::size_t row = 0; row < wanted.size(); ++row) {
          wanted[row] += share * errors[row];
        }
      }
      const std::span<const float> values = rounded(place, wanted);
      const std::span<const float> original = of(Original).row(place);
      const std::span<float> errors = of(Errors).row(place);
      const float cost = shares_.row(place)[place];
      for (std::size_t row = 0; row < wanted.size(); ++row) {
        errors[row] = original[row] - values[row];
        losses_[row] += cost * (wanted[row] - values[row]) * (wanted[row] - values[row]);
      }
    }
  }

  /// Rounds a run under the scales that the table has for it now.
  void roundRun(IndexRange run) {
    const std::size_t sameFor =
        scales_->kind == ScaleKind::Hif4 ? kHif4Group : scales_->grid.tileColumns;
    std::size_t current = SIZE_MAX;
    pass(run, [&](std::size_t place, std::span<const float> wanted) {
      const std::size_t column = feedback_->columns[place];
      if (std::exchange(current, column / sameFor) != column / sameFor) {
        for (std::size_t row = 0; row < wanted.size(); ++row) {
          const auto scale =
              ElementScale::of(scales_->kind, wordAt(row, column), scales_->global, column);
          into_[row] = scale.scale(1);
          back_[row] = scale.unscale(1);
        }
      }
      const std::span<float> elements = of(Elements).row(place);
      kernels().multiply(wanted, into_.data(), scaled_.data());
      kernels().round(*codec_, {wanted, scaled_.data()}, elements.data());
      kernels().multiply(elements, back_.data(), scaled_.data());
      return std::span(scaled_);
    });
  }

  /// Tries each scale for the tiles at this column, and keeps for each row the one that loses
  /// least.
  template <class LossesOf>
  void searchScales(std::size_t column, const MatrixView& magnitudes, const LossesOf& lossesOf) {
    std::vector<std::uint32_t*> words(rows_.size());
    std::vector<std::uint32_t> best(rows_.size());
    for (std::size_t row = 0; row < rows_.size() && !search_->stretches.empty(); ++row) {
      words[row] = &wordAt(row, column);
      best[row] = *words[row];
    }
    std::vector least(rows_.size(), kFloatMax);
    for (const float stretch : search_->stretches) {
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        *words[row] = search_->wordOf(magnitudes.row(row), stretch);
      }
      const std::span<const float> losses = lossesOf();
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        *words[row] = best[row] = losses[row] < least[row] ? *words[row] : best[row];
        least[row] = std::min(least[row], losses[row]);
      }
    }
  }

  void searchScalesOfBlock(IndexRange run) {
    pass(run, [](std::size_t /*place*/, std::span<const float> wanted) { return wanted; });
    const std::size_t length = scales_->grid.tileColumns;
    std::vector<float> store(rows_.size() * length);
    const MatrixView magnitudes = MatrixView::of(store, length);
    for (std::size_t place = run.begin; place < run.end; ++place) {
      const std::size_t inBlock = feedback_->columns[place] % length;
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        magnitudes.row(row)[inBlock] = std::fabs(of(Wanted).row(place)[row]);
      }
    }
    searchScales(feedback_->columns[run.begin], magnitudes, [&] {
      roundRun(run);
      return std::span(losses_);
    });
  }

  void finish(IndexRange run) {
    if (run.begin < feedback_->wideCount) {
      pass(run, [this](std::size_t place, std::span<const float> wanted) {
        for (std::size_t row = 0; row < wanted.size(); ++row) {
          weights_.row(rows_.begin + row)[feedback_->columns[place]] = scaled_[row] =
              roundToBf16(wanted[row]);
        }
        return std::span(scaled_);
      });
      return;
    }
    if (hasBlocks() && !search_->stretches.empty()) {
      searchScalesOfBlock(run);
    }
    roundRun(run);
    std::ranges::transform(totalLosses_, losses_, totalLosses_.begin(), std::plus());
    std::vector<std::uint16_t> codes(rows_.size());
    for (std::size_t place = run.begin; isFinal_ && place < run.end; ++place) {
      kernels().pack(*codec_, of(Elements).row(place), codes.data());
      for (std::size_t row = 0; row < codes.size(); ++row) {
        codes_[(rows_.begin + row) * weights_.columns + feedback_->columns[place]] =
            static_cast<std::uint8_t>(codes[row]);
      }
    }
  }

  MatrixView weights_;
  IndexRange rows_;
  const ErrorFeedback* feedback_;
  MatrixView shares_;
  const Codec* codec_;
  ScaleTable* scales_;
  const ScaleSearch* search_;
  std::span<std::uint8_t> codes_;
  std::vector<float> store_;
  bool isFinal_ = false;
  // These have an entry for each row.
  std::vector<float> losses_;  ///< Of the last pass through a run.
  std::vector<float> totalLosses_;
  std::vector<float> into_;
  std::vector<float> back_;
  std::vector<float> scaled_;
};

}  // namespace

std::vector<std::uint8_t> roundWithFeedback(const MatrixView& weights, ErrorFeedback& feedback,
                                            const Codec& codec, ScaleTable& scales,
                                            const ScaleSearch& search, const Job& job) {
  // This many rows pay for packing the shares, and a block of them stays in the cache.
  constexpr std::size_t kRows = 96;
  std::vector<std::uint8_t> codes(weights.rows * weights.columns);
  const IndexRange all{0, weights.rows};
  parallelFor(all.pieceCount(kRows), job.quiet(), [&](std::size_t index, std::size_t) {
    FeedbackSweep(weights, all.piece(index, kRows), feedback, codec, scales, search, codes).run();
  });
  return codes;
}

}  // namespace taper
