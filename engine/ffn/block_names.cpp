#include "engine/ffn/block_names.h"

#include <fmt/core.h>

namespace taper {

BlockNames BlockNames::of(const BlockChoice& choice, const Dataset& dataset) {
  const auto isSame = [&choice](const BlockChoice& found) {
    return std::tie(found.name, found.gate, found.up, found.down) ==
           std::tie(choice.name, choice.gate, choice.up, choice.down);
  };
  BlockNames names;
  if (choice.isSynthetic()) {
    names.shape =
        choice.name.empty() ? fmt::format("{}x{}", choice.width, choice.hidden) : choice.name;
  } else if (std::ranges::any_of(findBlocks(dataset), isSame)) {
    names.block = choice.name;
  } else {
    names = {"",
             "",
             choice.up.weight,
             choice.up.bias,
             choice.down.weight,
             choice.down.bias,
             choice.gate.weight,
             choice.gate.bias,
             choice.transposed};
  }
  names.activation = choice.whyGuessed.empty() ? choice.kind.name() : "";
  return names;
}

BlockChoice BlockNames::choiceIn(const Dataset& dataset) const {
  BlockChoice choice;
  if (!shape.empty() || dataset.tensors.empty()) {
    choice = shapeNamed(shape.empty() ? "llama-7b" : shape);
  } else if (up.empty()) {
    choice = blockNamed(dataset, block.empty() ? "0" : block);
  } else {
    choice = pickedBlock(dataset, {gate, gateBias}, {up, upBias}, {down, downBias});
  }
  choice.transposed = transposed;
  if (!activation.empty()) {
    choice.kind = blockKindNamed(activation);
    choice.whyGuessed.clear();
  }
  return choice;
}

const Fields<BlockNames>& blockFields() {
  using Own = BlockNames;
  const auto matrix = [](std::string Own::* member, const std::string& name, const char* partner) {
    return textField(member, {.name = name,
                              .help = "Pick the " + name + " matrix",
                              .values = "a tensor's name",
                              .needs = {"PATH", partner},
                              .excludes = {"--shape", "--block"}});
  };
  const auto bias = [](std::string Own::* member, const std::string& name) {
    return textField(member, {.name = name + "-bias",
                              .help = "By default the bias named like it",
                              .values = "a tensor's name",
                              .needs = {"--" + name}});
  };
  static const Fields<Own> kFields{{
      textField(&Own::shape, {.name = "shape",
                              .help = "Synthetic weights; without PATH by default llama-7b's",
                              .values = "4096x11008, gpt2, llama-7b, llama-13b or llama-70b"}),
      textField(&Own::block, {.name = "block",
                              .help = "One of PATH's blocks; by default the first",
                              .values = "a name or a number",
                              .needs = {"PATH"},
                              .excludes = {"--shape"}}),
      matrix(&Own::up, "up", "--down"),
      bias(&Own::upBias, "up"),
      matrix(&Own::down, "down", "--up"),
      bias(&Own::downBias, "down"),
      matrix(&Own::gate, "gate", "--up"),
      bias(&Own::gateBias, "gate"),
      flagField(&Own::transposed, {.name = "transposed",
                                   .help = "The picked matrices are stored [in, out]",
                                   .needs = {"--up"}}),
      textField(&Own::activation, {.name = "activation",
                                   .help = "The function between the products",
                                   .values = "relu, gelu, gelu-tanh, gelu-sigmoid, silu; or gated: "
                                             "swiglu, geglu, geglu-tanh, geglu-sigmoid, reglu"}),
  }};
  return kFields;
}

}  // namespace taper
