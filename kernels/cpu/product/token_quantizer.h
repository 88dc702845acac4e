#pragma once

#include <span>

#include "kernels/base/job.h"
#include "kernels/cpu/product/packed_tokens.h"
#include "kernels/formats/codec.h"

namespace taper {

/// Quantizes a tensor of activations by one rule, a block at a time.
class TokenQuantizer {
public:
  /// `width` is the number of values per token.
  TokenQuantizer(const ActivationRule& rule, std::size_t width)
      : rule_(rule),
        codec_(*rule.format, rule.rounding),
        unit_(static_cast<float>(rule.format->smallest())),
        width_(width) {}

  /// Quantizes one token's kDepth values from `input` on, or the rest of its row. `amax` is used
  /// only if the scope is wider than a block.
  TokenBlock quantize(std::size_t token, std::size_t input, std::span<const float> values,
                      float amax = 0) const;

  /// Returns the amax of the whole tensor if all tokens share one scale, and otherwise 0.
  float sharedAmax(std::span<const float> tensor, const Job& job) const;

  /// Quantizes whole `tokens` of `tensor` on all threads. `amax` must come from `sharedAmax`.
  void fill(PackedTokens& packed, std::span<const float> tensor, IndexRange tokens, float amax,
            const Job& job) const;

  std::size_t width() const { return width_; }

private:
  // Each of these writes the block's factors, and its elements as they are before rounding.
  void scaleInOneLevel(std::span<const float> values, float amax, TokenBlock& block) const;
  void scaleAsNvfp4(std::span<const float> values, float amax, TokenBlock& block) const;

  ActivationRule rule_;
  Codec codec_;
  float unit_;
  std::size_t width_;
};

}  // namespace taper
