#include <cmath>
#include <numeric>

#include "kernels/check/ffn_cases.h"
#include "kernels/check/network_cases.h"
#include "kernels/formats/catalog.h"
#include "kernels/network/block_codes.h"

namespace taper {
namespace {

class OperationCases {
public:
  explicit OperationCases(Compute& compute) : compute_(&compute) {}

  std::vector<CaseOutcome> run() {
    activations();
    sums();
    norms();
    softmaxes();
    layouts();
    updates();
    codes();
    return outcomes_;
  }

private:
  static constexpr Extents kMatrix{12, 39};
  static constexpr Extents kVector{1, kMatrix.columns};
  static constexpr Extents kPerRow{1, kMatrix.rows};

  Array normal(const Extents& extents = kMatrix) {
    return compute_->arrayOf(random_.normal(extents.count()), extents);
  }

  Array positive(const Extents& extents) {
    std::vector<float> values = random_.normal(extents.count());
    std::ranges::for_each(values, [](float& value) { value = std::fabs(value) + 0.5F; });
    return compute_->arrayOf(values, extents);
  }

  Array narrow(const Extents& extents = kMatrix) {
    std::vector<std::uint16_t> halves(extents.count());
    std::ranges::transform(random_.normal(halves.size()), halves.begin(), bf16Bits);
    return compute_->arrayOf(halves, extents);
  }

  Array indices(std::size_t count, std::uint32_t limit) {
    std::vector<std::uint32_t> values(count);
    for (std::uint32_t i = 0; i < count; ++i) {
      values[i] = mixBits(i) % limit;
    }
    return compute_->arrayOf(values, {1, count});
  }

  void record(const std::string& name, const Operation& operation, const Rows& rows,
              std::initializer_list<Array> results) {
    compute_->run(operation, rows);
    for (const Array& result : results) {
      CaseOutcome& outcome = outcomes_.emplace_back(CaseOutcome{name, {}, 0x1p-17F});
      if (result.elementSize == kFloatSize) {
        outcome.values = compute_->read(result);
      } else {
        outcome.tolerance = 0x1p-7F;
        for (const std::uint16_t bits : compute_->read<std::uint16_t>(result)) {
          outcome.values.push_back(floatFromBf16(bits));
        }
      }
    }
  }

  void activations() {
    using enum Activation;
    const Rows rows{kMatrix.count(), 100};
    for (const Activation activation : {Relu, Gelu, GeluTanh, GeluSigmoid, Silu}) {
      const Array values = normal();
      for (const Array& gate : {Array(), narrow()}) {
        const Source source{values.values(), true, activation, gate.values()};
        const Array out = gate ? narrow() : normal();
        record("activation", op::Write{source, out.values()}, rows, {out});
        const Array gradient = normal();
        const Array ofGate = normal();
        record("activation's gradient",
               op::ActivateBack{source, gradient.floats(), ofGate.floats()}, rows,
               {gradient, ofGate});
      }
    }
    const Array values = normal();
    const Array gradient = normal();
    const Array marks = compute_->array({divideRoundingUp(values.count(), op::kMarksPerWord)});
    record("ReLU", op::Relu{values.floats(), marks.as<std::uint32_t>()}, {marks.count(), 4},
           {values});
    record("ReLU's gradient", op::ReluBack{gradient.floats(), marks.as<std::uint32_t>()},
           {marks.count()}, {gradient});
  }

  void sums() {
    const Array values = normal();
    const Array factors = narrow();
    const Array few = normal({2, kMatrix.columns});
    const Array out = normal();
    const Rows rows = Rows::of(out);
    record("sum", op::Combine{values.values(), few.values(), out.values(), 2, -3, false, 3}, rows,
           {out});
    record("product", op::Combine{values.values(), factors.values(), out.values(), 1, 1, true},
           rows, {out});

    const Array centres = normal(kVector);
    const Array groups = normal({3, kMatrix.columns});
    op::SumColumns sum{values.values(),
                       factors.values(),
                       {},
                       false,
                       kMatrix.columns,
                       5,
                       0.5F,
                       groups.floats(),
                       true};
    record("column sums", sum, {groups.count(), 13}, {groups});
    sum.centres = centres.floats();
    sum.squares = true;
    sum.adds = false;
    record("column variances", sum, Rows::of(groups), {groups});

    const Array perRow = normal(kPerRow);
    record("squares", op::SumSquares{values.floats(), 3, perRow.floats()}, rows, {perRow});
    record("squared error", op::SquaredError{out.floats(), values.floats(), 3, perRow.floats()},
           rows, {out, perRow});
  }

  void norms() {
    const Array in = normal();
    const Array gain = normal(kVector);
    const Array out = normal();
    const Array normalized = normal();
    const Array perRow = normal(kPerRow);
    const Rows rows = Rows::of(in);
    const Array bias = normal(kVector);
    const Array rowMeans = normal(kPerRow);
    for (const bool centres : {true, false}) {
      record("layer norm",
             op::Normalize{in.floats(), 0.01F, centres, gain.floats(),
                           centres ? bias.floats() : std::span<float>(), out.floats(),
                           normalized.values(), perRow.floats(), rowMeans.floats(),
                           centres ? 0.0F : 1.0F},
             rows, {out, normalized, perRow, rowMeans});
      record("layer norm's gradient",
             op::NormalizeBack{in.floats(), gain.floats(), normalized.values(), perRow.floats(),
                               out.floats(), centres, centres ? 0.0F : 1.0F},
             rows, {out});
      record("undoing a norm", op::Denormalize{out.floats(), perRow.floats(), rowMeans.floats()},
             rows, {out});
    }

    const Array means = normal(kVector);
    const Array variances = positive(kVector);
    record("batch norm",
           op::NormalizeChannels{in.floats(), means.floats(), variances.floats(), gain.floats(),
                                 bias.floats(), normalized.values()},
           rows, {in, normalized});
    record("batch norm's gradient",
           op::NormalizeChannelsBack{out.floats(), normalized.values(), variances.floats(),
                                     gain.floats(), means.floats(), bias.floats()},
           rows, {out});
  }

  void softmaxes() {
    const Extents squares{35, 35, 2};
    const Array scores = normal(squares);
    const Array probabilities = normal(squares);
    for (const std::size_t queries : {1, 7, 35}) {
      record("softmax", op::Softmax{scores.floats(), queries, 1.5F, probabilities.values()},
             Rows::of(scores), {probabilities});
    }
    record("softmax in a sliding window",
           op::Softmax{scores.floats(), 35, 1.5F, probabilities.values(), 9}, Rows::of(scores),
           {probabilities});
    const Array gradient = normal(squares);
    const Array out = narrow(squares);
    record("softmax's gradient",
           op::SoftmaxBack{gradient.floats(), probabilities.values(), 30, out.values()},
           Rows::of(scores), {out});

    // With few classes, some rows predict their label by chance, so hits are tested too.
    for (const std::uint32_t classes : {3, 39}) {
      const Array logits = normal({kMatrix.rows, classes});
      const Array labels = indices(kMatrix.rows, classes);
      const Array losses = normal(kPerRow);
      const Array hits = normal(kPerRow);
      const Array reference = normal(logits.extents);
      const Array summaries = normal({kMatrix.rows, op::ScoreLogits::kFigures});
      record("scores of logits",
             op::ScoreLogits{logits.floats(), reference.floats(), labels.as<std::uint32_t>(), 1,
                             summaries.floats()},
             Rows::of(logits), {summaries});
      record("cross-entropy",
             op::CrossEntropy{logits.floats(), labels.as<std::uint32_t>(), 8, losses.floats(),
                              hits.floats()},
             Rows::of(logits), {logits, losses, hits});
    }
  }

  void layouts() {
    const Array table = normal({7, kMatrix.columns});
    const Array tokens = indices(kMatrix.rows, 6);
    const Array rows = normal();
    const Array factors = normal(kPerRow);
    record("embedding",
           op::Embed{table.values(), tokens.as<std::uint32_t>(), rows.floats(), factors.floats()},
           Rows::of(rows), {rows});
    const Array places = compute_->arrayOf(std::vector<std::uint32_t>{5, 0, 3}, {1, 3});
    record("scattering rows",
           op::ScatterRows{rows.floats(), places.as<std::uint32_t>(), factors.floats(),
                           table.floats()},
           {3 * kMatrix.columns, kMatrix.columns}, {table});
    const Array strips = narrow();
    record("copying columns",
           op::CopyColumns{
               {table.values(), 2, kMatrix.columns}, {strips.values(), 4, kMatrix.columns}, 2},
           {kMatrix.rows * 35, 35}, {strips});
    const Array pooled = normal({4, kMatrix.columns});
    const Array taps = normal();
    record("max pooling", op::MaxPool{taps.floats(), pooled.floats()}, Rows::of(pooled), {pooled});
    record("max pooling's gradient", op::MaxPoolBack{taps.floats(), pooled.floats()},
           Rows::of(pooled), {taps});
    for (const bool adds : {true, false}) {
      record("embedding's gradient",
             op::EmbedBack{rows.floats(), tokens.as<std::uint32_t>(), table.floats(), adds},
             Rows::of(table), {table});
    }

    for (const bool toHeads : {true, false}) {
      const Array heads = narrow({4, 17, 12});
      const Array all = normal();
      record("heads",
             op::MoveHeads{all.values(), 3, kMatrix.columns, heads.values(), 2, 4, toHeads, 2},
             {kMatrix.rows * 34, 34}, {heads, all});
    }
    const Array turned = normal({kMatrix.rows, 82});
    const Array cosines = normal({4, 19});
    const Array sines = normal({4, 19});
    for (const bool interleaved : {false, true}) {
      record(
          "rotary positions",
          op::Rotate{turned.floats(), 41, cosines.floats(), sines.floats(), -1, 19, 2, interleaved},
          Rows::of(turned), {turned});
    }
    const Array transposed = normal({kMatrix.columns, 4, 3});
    record("transposing", op::Transpose{rows.floats(), kMatrix.columns, transposed.floats()},
           Rows::of(transposed), {transposed});

    for (const op::Windows windows : {op::Windows{3, 4, 9, 3, 1}, op::Windows{5, 4, 9, 5, 2}}) {
      const Array images = normal({2 * windows.height * windows.width, windows.channels});
      const Array patches = normal({2 * windows.down() * windows.across(), windows.size()});
      record("folding", op::Fold{patches.floats(), windows, images.floats()}, Rows::of(images),
             {images});
      record("unfolding",
             op::Unfold{images.as<std::uint8_t>(), windows, patches.as<std::uint8_t>()},
             {patches.bytes(), windows.size() * kFloatSize}, {patches});
    }
  }

  void updates() {
    const Array weights = normal();
    const Array gradient = normal();
    const Array velocities = normal();
    const Array squares = positive(kMatrix);
    const Rows rows{weights.count(), 100};
    const op::OptimizerStep descent{weights.floats(),   gradient.floats(), 0.5F, 0.1F, 0.2F, 0.9F,
                                    velocities.floats()};
    record("SGD", op::Sgd{descent}, rows, {weights, velocities});
    record("AdamW", op::AdamW{descent, squares.floats(), 0.99F, 0.3F, 0.2F}, rows,
           {weights, velocities, squares});

    using enum ScaleTiming::Kind;
    for (const ScaleTiming::Kind kind : {Current, Delayed, Momentum, Periodic}) {
      const ScalePolicy policy{{AmaxRule::Kind::Target, 15}, {kind, 2, 0.75F}, 2};
      const Array memory = normal({kVector.columns, 3});
      for (std::uint32_t step = 0; step < 4; ++step) {
        const Array tiles = positive(kVector);
        record("scales", op::ChooseScales{tiles.floats(), policy, {step, step}, memory.floats()},
               {tiles.count(), 35}, {tiles});
      }
    }
  }

  void codes() {
    const Array logits = normal();
    const Array reference = normal();
    const Array losses = normal(kPerRow);
    record("divergence", op::Divergence{logits.floats(), reference.floats(), 2, losses.floats()},
           Rows::of(logits), {logits, losses});

    const Array values = normal({75, 67});
    for (const bool undoes : {false, true}) {
      outcomes_.push_back({"mixed rows", compute_->read(mixedRows(*compute_, values, undoes))});
    }
    const Array out = compute_->array(values.extents);
    const Array statistics = compute_->arrayOf(std::vector<SiteStatistics>(1), {1, 1});
    for (const char* name : {"nvfp4", "mxfp4", "hif4"}) {
      const Format& format = formatNamed(name);
      const AmaxRule scale = FfnCases::rule(name, ActivationRule::Scope::Tensor).amaxRule();
      for (const Summed along : {Summed::Columns, Summed::Rows}) {
        const BlockEncoding rule{
            {format, {}}, gridOf(values.extents, along, 1, format.blockSize), along, scale};
        const Operand operand =
            expanded(*compute_, encodeBlocks(*compute_, {values.values()}, rule, Use::Activations,
                                             statistics.as<SiteStatistics>()));
        record(name, op::Decode{.operand = operand.view(), .out = out.floats()}, Rows::of(out),
               {out});
      }
    }

    const Format& format = formatNamed("hif8");
    std::vector<std::uint8_t> bytes(kMatrix.count());
    std::iota(bytes.begin(), bytes.end(), 0);
    const Operand stored{compute_->arrayOf(bytes, kMatrix), &format, compute_->tableOf(format),
                         positive(kPerRow)};
    record("stored codes", op::DecodeRows{stored.view(), logits.floats()}, Rows::of(logits),
           {logits});
  }

  Compute* compute_;
  FfnCases random_;
  std::vector<CaseOutcome> outcomes_;
};

}  // namespace

std::vector<CaseOutcome> operationOutcomes(Compute& compute) {
  return OperationCases(compute).run();
}

}  // namespace taper
