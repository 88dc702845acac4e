#pragma once

#include "kernels/base/job.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/product/product_kernels.h"

namespace taper {

/// A coded matrix in the order in which one set of loops reads it: by groups of outputs,
/// then blocks of inputs, then panels. `hasFastWeights` must hold for its format.
class PackedWeights {
public:
  PackedWeights(const CodedMatrix& matrix, const ProductKernels& loops, const Job& job);

  const WeightCode& code() const { return code_; }
  std::size_t lanes() const { return lanes_; }
  std::size_t outputs() const { return outputs_; }
  std::size_t inputs() const { return inputs_; }
  std::size_t groupCount() const { return divideRoundingUp(outputs_, kGroup); }
  IndexRange outputsOf(std::size_t group) const {
    return IndexRange{0, outputs_}.piece(group, kGroup);
  }
  std::size_t bytes() const {
    return weights_.bytes() + listed_.bytes() + halvings_.bytes() + factors_.bytes() +
           factorBytes_.bytes();
  }

  /// Fills in the weights' side of a product, for a group and a block that start here.
  GroupProduct blockAt(std::size_t output, std::size_t input) const;

private:
  /// Maps each code to the byte or nibble that is stored. kNotFinite marks NaN and Inf.
  using StoredCodes = std::array<std::uint16_t, 256>;
  static constexpr unsigned kNotFinite = 0x100;

  StoredCodes chooseCode(const Format& format, OperandType operands);
  std::size_t panelWidth() const { return 2 * lanes_; }
  std::size_t panelBytes(std::size_t input) const;
  std::size_t offsetOf(std::size_t output, std::size_t input) const;
  std::size_t listedIndex(std::size_t output, std::size_t input) const;
  /// Indexes an array that has kGroup entries for each group and each `length` inputs.
  std::size_t indexIn(std::size_t length, std::size_t output, std::size_t input) const;

  void packPanel(const CodedMatrix& matrix, const StoredCodes& stored, IndexRange outputs,
                 IndexRange inputs);
  void packHalvings(const CodedMatrix& matrix, std::size_t output);
  void narrowFactors();

  std::size_t lanes_;
  std::size_t outputs_;
  std::size_t inputs_;
  std::size_t paddedOutputs_;
  std::size_t paddedInputs_;
  std::size_t blockLength_;
  WeightCode code_;
  Buffer<std::uint8_t> weights_;
  Buffer<bool> listed_;
  Buffer<std::uint32_t> halvings_;
  /// A factor is NaN if its block has a NaN or Inf, which are not stored. One of the two is empty.
  Buffer<float> factors_;
  Buffer<std::uint8_t> factorBytes_;
};

}  // namespace taper
