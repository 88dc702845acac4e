#pragma once

// The operations of networks that work a row at a time. Each is a struct of its arguments, and its
// arithmetic is written once for all devices, in kernels/network/*-inl.h. Arithmetic is FP32, and
// every sum has a fixed order.

#include <variant>

#include "kernels/formats/rounding.h"
#include "kernels/network/array.h"
#include "kernels/scaling/scale_timing.h"

namespace taper {

/// A row is what one vector loop on the CPU, or one warp on a GPU, works on.
struct Row {
  std::size_t index = 0;
  std::size_t width = 0;
  std::size_t first = 0;  ///< The position of its first value.
  std::size_t size = 0;   ///< This equals `width`, except in a short last row.
};

/// Cuts `values` into rows. Unless an operation says otherwise, any width will do.
struct Rows {
  std::size_t values = 0;
  std::size_t width = 1024;

  static Rows of(const Array& array) { return {array.count(), array.extents.columns}; }

  constexpr std::size_t count() const { return divideRoundingUp(values, width); }
  constexpr Row operator[](std::size_t index) const {
    return {index, width, index * width, std::min(width, values - index * width)};
  }
};

namespace op {

struct Write {
  Source source;
  Values out;
};

/// `out = first · firstFactor + second · secondFactor`, or the product of the two terms. Each row
/// of `second` serves `repeats` rows in turn, and they start over when they run out. An empty side
/// counts as zero.
struct Combine {
  Values first;
  Values second;
  Values out;
  float firstFactor = 1;
  float secondFactor = 1;
  bool multiplies = false;
  std::size_t repeats = 1;
};

/// Turns the gradient of an activation's output into those of its input (in place) and its gate.
struct ActivateBack {
  Source source;
  std::span<float> gradient;
  std::span<float> gateGradient;
};

/// Applies ReLU in place. The rows run over `marks`, a bit mask of the values that are kept.
struct Relu {
  std::span<float> values;
  std::span<std::uint32_t> marks;
};

/// ReLU's backward pass, which zeroes the gradient wherever the bit in `marks` is clear.
struct ReluBack {
  std::span<float> gradient;
  std::span<std::uint32_t> marks;
};

constexpr std::size_t kMarksPerWord = 32;

/// Sums each `groupRows` rows of a matrix into one row of `sums`, which the rows run over: their
/// width must divide `columns`. A term is `values - centres`, squared or times `factors`.
struct SumColumns {
  Values values;
  Values factors;
  std::span<float> centres;
  bool squares = false;
  std::size_t columns = 0;
  std::size_t groupRows = 0;
  float factor = 1;
  std::span<float> sums;
  bool adds = false;
};

/// Writes the sum of the squares of `values · factor` for each row.
struct SumSquares {
  std::span<float> values;
  float factor = 1;
  std::span<float> sums;
};

constexpr float kNormEpsilon = 1e-5F;

/// Applies layer normalization to each row, or RMS normalization if `centres` is false.
struct Normalize {
  std::span<float> in;
  float epsilon = kNormEpsilon;
  bool centres = true;
  // Any of the following may be empty.
  std::span<float> gain;
  std::span<float> bias;
  std::span<float> out;
  Values normalized;
  std::span<float> inverseDeviations;
  std::span<float> means;
  float gainOffset = 0;  ///< Added to each gain.
};

/// The backward pass of `Normalize`, which adds the gradient of its input to `total`.
struct NormalizeBack {
  std::span<float> gradient;
  std::span<float> gain;
  Values normalized;
  std::span<float> inverseDeviations;
  std::span<float> total;
  bool centres = true;
  float gainOffset = 0;
};

/// Undoes `Normalize` in place: divides each row by its entry in `inverseDeviations`, and adds its
/// mean if `means` is not empty. The statistics may come from another tensor's rows.
struct Denormalize {
  std::span<float> values;
  std::span<float> inverseDeviations;
  std::span<float> means;
};

/// Batch normalization in place, with a column for each channel.
struct NormalizeChannels {
  std::span<float> values;
  std::span<float> means;
  std::span<float> variances;
  std::span<float> gain;
  std::span<float> bias;
  Values normalized;  ///< May be empty.
};

struct NormalizeChannelsBack {
  std::span<float> gradient;  ///< Holds the output's gradient, which the input's replaces.
  Values normalized;
  std::span<float> variances;
  std::span<float> gain;
  std::span<float> sums;          ///< The column sums of the gradient.
  std::span<float> weightedSums;  ///< The column sums of gradient · normalized.
};

/// Takes the causal softmax of `scores · factor`, and overwrites `scores`. In each matrix of
/// `queries` rows, the last row sees all columns, and each row before it sees one fewer.
struct Softmax {
  std::span<float> scores;
  std::size_t queries = 1;
  float factor = 1;
  Values out;
  std::size_t window = 0;  ///< If this is not 0, a row sees only the last so many of its columns.
};

struct SoftmaxBack {
  std::span<float> gradient;
  Values probabilities;
  float factor = 1;
  Values out;
};

/// Writes each row's loss, and a hit of 1 if its label alone has the greatest logit. Replaces the
/// logits by the loss's gradient times `factor`.
struct CrossEntropy {
  std::span<float> logits;
  std::span<std::uint32_t> labels;
  float factor = 1;
  std::span<float> losses;
  std::span<float> hits;
};

/// Writes KL(reference ‖ logits) of each row, and replaces the logits by its gradient times
/// `factor`.
struct Divergence {
  std::span<float> logits;
  std::span<float> reference;
  float factor = 1;
  std::span<float> losses;
};

/// Summarizes rows of logits, which may be one piece of a vocabulary. The summaries of all the
/// pieces give each row's loss, first choice and divergence.
struct ScoreLogits {
  /// The numbers in a row's summary.
  enum Figure : std::uint8_t {
    Greatest,
    Sum,         ///< The sum of exp(logit - greatest).
    Choice,      ///< The first column that has the greatest logit.
    OfLabel,     ///< The label's logit, or 0 if it lies in another piece.
    Divergence,  ///< KL(reference ‖ row) within this piece, in nats.
  };
  static constexpr std::size_t kFigures = Divergence + 1;

  std::span<float> logits;
  std::span<float> reference;  ///< May be empty.
  std::span<std::uint32_t> labels;
  std::size_t firstLabel = 0;  ///< The label that the first column stands for.
  std::span<float> summaries;
};

/// Writes each row's mean squared error, and replaces `outputs` by its gradient times `factor`.
struct SquaredError {
  std::span<float> outputs;
  std::span<float> targets;
  float factor = 1;
  std::span<float> losses;
};

/// Looks up each token's row in an embedding table.
struct Embed {
  Values table;
  std::span<std::uint32_t> tokens;
  std::span<float> out;
  std::span<float> factors;  ///< Empty, or a factor for each token's row.
};

/// Adds each row of `values`, times its factor, to the row of `total` that `places` names. No place
/// may be named twice. `factors` may be empty.
struct ScatterRows {
  std::span<float> values;
  std::span<std::uint32_t> places;
  std::span<float> factors;
  std::span<float> total;
};

/// Copies a strip of columns from one matrix to another. The rows are as wide as the strip, and
/// each row of `in` serves `repeats` rows of `out`.
struct CopyColumns {
  struct Strip {
    Values values;
    std::size_t first = 0;
    std::size_t stride = 0;  ///< The distance from one row to the next.
  };

  Strip in;
  Strip out;
  std::size_t repeats = 1;
};

/// The backward pass of `Embed`. The rows run over the table's gradient.
struct EmbedBack {
  std::span<float> gradient;
  std::span<std::uint32_t> tokens;
  std::span<float> tableGradient;
  bool adds = false;
};

/// Copies between some columns of a matrix with a row per token, and a stack with one matrix per
/// sequence and head. The rows run over the tokens, and are as wide as all heads together.
struct MoveHeads {
  Values tokens;
  std::size_t firstColumn = 0;
  std::size_t columns = 0;
  Values heads;
  std::size_t headCount = 0;
  std::size_t context = 0;
  bool toHeads = true;
  /// The stack repeats each head this many times. Copying back to `tokens` sums the repeats.
  std::size_t copies = 1;
};

/// Applies rotary position embedding in place, to `2 · pairs` values of each head from `offset` on.
/// The rows run over the tokens, and are as wide as all heads together.
struct Rotate {
  std::span<float> tokens;
  std::size_t headSize = 0;
  /// These two tables have one row per position, with an entry for each pair in a head.
  std::span<float> cosines;
  std::span<float> sines;
  float direction = 1;  ///< -1 rotates the other way, which undoes the rotation.
  std::size_t pairs = 0;
  std::size_t offset = 0;
  bool interleaved =
      false;  ///< Whether neighbours form pairs. If not, value i goes with i + pairs.
};

/// Transposes each matrix of a stack. `columns` is the width of `in`. The rows run over `out`.
struct Transpose {
  std::span<float> in;
  std::size_t columns = 0;
  std::span<float> out;
};

/// A convolution's windows over images that have a row per pixel and a column per channel. The
/// kernel is odd, and the images are padded with zeros by half of it.
struct Windows {
  std::size_t height = 0;
  std::size_t width = 0;
  std::size_t channels = 0;
  std::size_t kernel = 3;
  std::size_t stride = 1;

  constexpr std::size_t down() const { return divideRoundingUp(height, stride); }
  constexpr std::size_t across() const { return divideRoundingUp(width, stride); }
  constexpr std::size_t size() const { return kernel * kernel * channels; }
};

/// Copies each window into a row (im2col). It moves bytes, as zero is 0 in both codes and values.
struct Unfold {
  std::span<std::uint8_t> images;
  Windows windows;
  std::span<std::uint8_t> patches;
};

/// Adds the patches' gradients to those of their pixels (col2im). The rows run over the pixels.
struct Fold {
  std::span<float> patches;
  Windows windows;
  std::span<float> images;
};

/// Max pooling: takes each channel's greatest value in each unfolded window. The rows run over
/// `out`.
struct MaxPool {
  std::span<float> patches;
  std::span<float> out;
};

/// Replaces the patches by their gradient, which is zero but at the first of the greatest values.
struct MaxPoolBack {
  std::span<float> patches;
  std::span<float> gradient;
};

/// These arguments are common to SGD and AdamW. The gradient is multiplied by `gradientFactor`.
struct OptimizerStep {
  std::span<float> weights;
  std::span<float> gradient;
  float gradientFactor = 1;
  float rate = 0;
  float decay = 0;
  float momentum = 0;
  std::span<float> velocities;
};

struct Sgd {
  OptimizerStep descent;
};

struct AdamW {
  OptimizerStep descent;
  std::span<float> squares;
  float squareMomentum = 0;
  /// These are Adam's bias corrections, 1 - momentum^t, where t counts this step too.
  float velocityBias = 1;
  float squareBias = 1;
};

/// Replaces each tile's amax by its scale.
struct ChooseScales {
  std::span<float> tiles;
  ScalePolicy policy;
  ScaleTick tick;
  std::span<float> memory;  ///< The history of each tile, one after another.
};

/// Dequantizes every `stride`-th element, and subtracts its original value if `original` is given.
struct Decode {
  OperandView operand;
  Source original;
  std::size_t stride = 1;
  std::span<float> out;
};

/// Dequantizes an operand whose scales each cover one of the rows. It is far faster than `Decode`.
struct DecodeRows {
  OperandView operand;
  std::span<float> out;
};

/// The blocks of a block format, over a stack of matrices.
struct BlockGrid {
  ScaleKind kind = ScaleKind::Mx;
  TileGrid blocks;
  /// The values that share one float32 scale: the blocks again, or HiF4's groups of four.
  TileGrid groups;
  bool isDownward = false;  ///< Whether HiF4's blocks run down the columns.
  /// Each block's stored scale: a byte, or in HiF4 a word. See scale_rules.h.
  std::span<std::uint8_t> bytes;
  std::span<std::uint32_t> words;
};

/// Replaces each group's amax by its scale, and writes the stored scales. The rows run over the
/// blocks.
struct ChooseBlockScales {
  BlockGrid grid;
  std::span<float> groups;
  std::span<float> global;  ///< NVFP4's scale for the whole tensor.
  AmaxRule mxRule;
};

/// Puts two codes of 4 bits into each byte, the first into its lower half. The rows run over `out`.
struct PackNibbles {
  std::span<std::uint8_t> codes;
  std::span<std::uint8_t> out;
};

/// Multiplies packed codes of 4 bits by their blocks' scales, which is exact in BF16. NVFP4's
/// global scale stays in. The rows are those of the matrices.
struct ExpandBlocks {
  BlockGrid grid;
  std::span<std::uint8_t> nibbles;
  std::span<const float> table;      ///< The value of each code.
  std::span<const float> e4m3Table;  ///< The value of each of NVFP4's scales.
  std::span<std::uint16_t> out;
};

/// Applies a randomized Hadamard transform down the columns of a matrix: it flips the signs of some
/// of each kRows rows, and then mixes them. Rows after the last whole group are only copied. Each
/// of the operation's own rows is one group, and is as wide as the matrix.
struct MixRows {
  static constexpr std::size_t kRows = 16;

  Values in;
  std::span<float> out;
  bool undoes = false;
};

}  // namespace op

struct Operation
    : std::variant<op::Write, op::Combine, op::ActivateBack, op::Relu, op::ReluBack, op::SumColumns,
                   op::SumSquares, op::Normalize, op::NormalizeBack, op::Denormalize,
                   op::NormalizeChannels, op::NormalizeChannelsBack, op::Softmax, op::SoftmaxBack,
                   op::CrossEntropy, op::ScoreLogits, op::SquaredError, op::Embed, op::EmbedBack,
                   op::ScatterRows, op::CopyColumns, op::MoveHeads, op::Rotate, op::Transpose,
                   op::Unfold, op::Fold, op::MaxPool, op::MaxPoolBack, op::Sgd, op::AdamW,
                   op::ChooseScales, op::Decode, op::DecodeRows, op::Divergence,
                   op::ChooseBlockScales, op::PackNibbles, op::ExpandBlocks, op::MixRows> {
  using variant::variant;
};

}  // namespace taper
