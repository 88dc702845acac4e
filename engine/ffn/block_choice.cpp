#include "engine/ffn/block_choice.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>

#include <fmt/core.h>

#include "kernels/input_error.h"

namespace taper {
namespace {

struct NamedKind {
  BlockKind kind;
  std::string_view name;
  std::string_view label;
};

constexpr std::array<NamedKind, 10> kKinds{{
    {{Activation::Relu, false}, "relu", "ReLU"},
    {{Activation::Gelu, false}, "gelu", "GELU"},
    {{Activation::GeluTanh, false}, "gelu-tanh", "GELU (tanh)"},
    {{Activation::GeluSigmoid, false}, "gelu-sigmoid", "GELU (sigmoid)"},
    {{Activation::Silu, false}, "silu", "SiLU"},
    {{Activation::Silu, true}, "swiglu", "SwiGLU"},
    {{Activation::Gelu, true}, "geglu", "GeGLU"},
    {{Activation::GeluTanh, true}, "geglu-tanh", "GeGLU (tanh)"},
    {{Activation::GeluSigmoid, true}, "geglu-sigmoid", "GeGLU (sigmoid)"},
    {{Activation::Relu, true}, "reglu", "ReGLU"},
}};

/// Lower case letters and digits alone, so that "Llama 7B" is "llama-7b".
std::string plain(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) {
      letters += static_cast<char>(std::tolower(c));
    }
  }
  return letters;
}

std::size_t extentIn(std::string_view text) {
  std::size_t extent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
  return error == std::errc() && end == text.data() + text.size() ? extent : 0;
}

}  // namespace

std::string_view BlockKind::name() const {
  return std::ranges::find(kKinds, *this, &NamedKind::kind)->name;
}

std::string_view BlockKind::label() const {
  return std::ranges::find(kKinds, *this, &NamedKind::kind)->label;
}

std::vector<BlockKind> blockKinds() {
  std::vector<BlockKind> kinds(kKinds.size());
  std::ranges::transform(kKinds, kinds.begin(), &NamedKind::kind);
  return kinds;
}

std::optional<Activation> configuredActivation(const std::string& name) {
  static const std::map<std::string, Activation> kNames{
      {"relu", Activation::Relu},           {"gelu", Activation::Gelu},
      {"gelu_python", Activation::Gelu},    {"gelu_new", Activation::GeluTanh},
      {"gelu_fast", Activation::GeluTanh},  {"gelu_pytorch_tanh", Activation::GeluTanh},
      {"gated-gelu", Activation::GeluTanh}, {"quick_gelu", Activation::GeluSigmoid},
      {"silu", Activation::Silu},           {"swish", Activation::Silu},
      {"swiglu", Activation::Silu}};
  const auto known = kNames.find(name);
  return known != kNames.end() ? std::optional(known->second) : std::nullopt;
}

BlockKind blockKindNamed(std::string_view name) {
  std::string names;
  for (const NamedKind& entry : kKinds) {
    const bool exactForm = entry.kind.activation == Activation::Gelu;
    if (plain(name) == plain(entry.name) ||
        (exactForm && plain(name) == plain(entry.name) + "erf")) {
      return entry.kind;
    }
    names += (names.empty() ? "" : ", ") + std::string(entry.name);
  }
  throw InputError(fmt::format("there is no activation '{}': use {}", name, names));
}

std::span<const BlockChoice> shapePresets() {
  static const std::vector<BlockChoice> kPresets{
      {.name = "GPT-2",
       .kind = {Activation::GeluTanh, false},
       .width = 768,
       .hidden = 3072,
       .biased = true},
      {.name = "Llama 7B", .width = 4096, .hidden = 11008},
      {.name = "Llama 13B", .width = 5120, .hidden = 13824},
      {.name = "Llama 70B", .width = 8192, .hidden = 28672}};
  return kPresets;
}

BlockChoice shapeNamed(std::string_view text) {
  for (const BlockChoice& preset : shapePresets()) {
    if (plain(preset.name) == plain(text)) {
      return preset;
    }
  }
  for (const std::string_view times : {"x", "X", "×"}) {
    if (const std::size_t at = text.find(times); at != std::string_view::npos) {
      BlockChoice choice{.width = extentIn(text.substr(0, at)),
                         .hidden = extentIn(text.substr(at + times.size()))};
      if (choice.width > 0 && choice.hidden > 0) {
        return choice;
      }
    }
  }
  throw InputError(fmt::format(
      "'{}' is no shape: give the width and the hidden width, as in 4096x11008, or one of gpt2, "
      "llama-7b, llama-13b and llama-70b",
      text));
}

}  // namespace taper
