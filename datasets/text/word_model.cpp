#include "datasets/text/word_model.h"

#include <limits>

#include <nlohmann/json.hpp>

namespace taper {

WordModel::WordModel(const ConfigFile& model) {
  const nlohmann::json* vocabulary = model.find("vocab");
  if (vocabulary == nullptr || !vocabulary->is_object()) {
    model.refuseKey("vocab", "must map spellings to ids");
  }
  for (const auto& [spelling, id] : vocabulary->items()) {
    if (!id.is_number_unsigned() || id >= std::numeric_limits<Token>::max()) {
      model.refuseKey("vocab", "has no proper id for '" + spelling + "'");
    }
    vocabulary_[spelling] = id.get<Token>();
  }
}

}  // namespace taper
