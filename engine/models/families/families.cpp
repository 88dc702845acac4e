#include "engine/models/families/families.h"

#include <algorithm>

#include <fmt/format.h>

namespace taper {
namespace {

constexpr std::array kFamilies{
    Family{"bert", "BERT", readBert},
    Family{"deepseek_v3", "DeepSeek-V3", readDeepseekV3, true},
    Family{"distilbert", "DistilBERT", readDistilBert},
    Family{"gemma3_text", "Gemma 3", readGemma3},
    Family{"glm4", "GLM-4", readGlm4},
    Family{"gpt2", "GPT-2", readGpt2},
    Family{"llama", "Llama", readLlama},
    Family{"mistral", "Mistral", readMistral},
    Family{"mixtral", "Mixtral", readMixtral},
    Family{"phi3", "Phi-3", readPhi3, true},
    Family{"qwen2", "Qwen2", readQwen2},
    Family{"qwen3", "Qwen3", readQwen3},
    Family{"qwen3_moe", "Qwen3-MoE", readQwen3Moe},
    Family{"resnet", "ResNet", readResNet},
    Family{"tinytimemixer", "TinyTimeMixer", readTinyTimeMixer},
    Family{"vit", "ViT", readVit},
};

}  // namespace

const Family& familyOf(const ConfigFile& config) {
  const auto* family = std::ranges::find(kFamilies, config.text("model_type"), &Family::type);
  if (family == kFamilies.end()) {
    std::vector<std::string_view> types(kFamilies.size());
    std::ranges::transform(kFamilies, types.begin(), &Family::type);
    config.refuseOption("model_type", fmt::format("it knows {}. In Python, taper.evaluate(model, "
                                                  "batches, recipes) measures any PyTorch model",
                                                  fmt::join(types, ", ")));
  }
  return *family;
}

}  // namespace taper
