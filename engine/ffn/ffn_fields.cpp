#include <cmath>

#include "engine/ffn/ffn_sweep.h"

namespace taper {

const Fields<FfnRequest>& ffnFields() {
  const auto readMagnitude = [](std::string_view text) {
    const std::optional<float> number = parseNumber<float>(text);
    return number >= 0 && std::isfinite(*number) ? number : std::nullopt;
  };
  static const Fields<FfnRequest> kFields{{
      textField(&FfnRequest::input, {.name = "input",
                                     .help = "Real activations; by default synthetic ones",
                                     .values = "a tensor's name, or a file"}),
      countsField<FfnRequest, std::size_t>(&FfnRequest::tokens, 1, SIZE_MAX, true,
                                           {"tokens",
                                            "Tokens",
                                            "The token counts to time",
                                            {"1", "1,16,512", "1,4,16,64,256,512"},
                                            "a list of token counts, such as 1,16,512"}),
      flagField(&FfnRequest::weightsOnly,
                {"weights-only",
                 "Quantize",
                 "Quantize only the weights, and leave the activations in BF16",
                 {"Weights and activations", "Weights only"}}),
      flagField(&FfnRequest::backward, {"backward",
                                        "Training",
                                        "Also time forward and backward passes, as in training",
                                        {"Is not timed", "Is timed too"}}),
      optionalField(&FfnRequest::skipUpTo, readMagnitude,
                    [](float size) { return exactText(size); },
                    {"skip",
                     "Skip up to",
                     "Also run with hidden values up to this size taken as zero, so that their "
                     "weights need not be read",
                     {"", "0.05", "0.5"},
                     "a magnitude of 0 or more"}),
      countField(&FfnRequest::repeats, 1, 100'000,
                 {.name = "repeats", .help = "Timed rounds; by default 5 to 101, as time allows"}),
  }};
  return kFields;
}

}  // namespace taper
