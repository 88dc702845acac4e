#include "engine/models/model_settings.h"

namespace taper {
namespace {

Field<ModelSettings> targetField() {
  return textField(&ModelSettings::target, {"for",
                                            "For",
                                            "What is to run the model",
                                            {"taper", "compressed-tensors", "ascend", "values"}});
}

Field<ModelSettings> alphaField() {
  const auto get = [](const ModelSettings& own) {
    return own.alpha ? exactText(*own.alpha) : "search";
  };
  const auto parse = [](ModelSettings& own, std::string_view text) {
    const std::optional<float> alpha = parseNumber<float>(text);
    const bool isValid = text == "search" || (alpha >= 0.0F && alpha <= 1.0F);
    own.alpha = isValid ? alpha : own.alpha;
    return isValid;
  };
  return {{"alpha",
           "SmoothQuant α",
           "How much of the inputs' range moves into the weights; by default each layer's best",
           {"search", "0.25", "0.5", "0.75"},
           "a number from 0 to 1, or search"},
          get,
          parse};
}

}  // namespace

const Fields<ModelSettings>& evaluationFields() {
  using Own = ModelSettings;
  static const Fields<Own> kFields{{
      textField(&Own::reference, {"reference",
                                  "Original",
                                  "The model that a quantized checkpoint was made from. The "
                                  "checkpoint and the recipes are then all measured against it",
                                  {},
                                  "a model's folder"}),
      countField(
          &Own::context, 2, 1 << 17,
          {"context",
           "Context",
           "Tokens in a window, or at most in an example; by default the model's, up to 1024",
           {"128", "512", "1024", "2048"}}),
      countField(
          &Own::windows, 1, 1e12,
          {"windows",
           "Windows",
           "How many to report on, evenly spread; by default all, or in tuning about 16,000 tokens",
           {"4", "16", "64", "1000"}}),
      textField(&Own::range, {"range",
                              "Range",
                              "The tokens, rows or examples to predict; by default all",
                              {},
                              "FROM:TO, counted from 0 and without TO"}),
      textField(&Own::columns, {"columns",
                                "Columns",
                                "Of a JSONL or CSV file, the text's column and then a label's. Of "
                                "a time series, those to forecast, of which the last is plotted",
                                {},
                                "names, with commas between"}),
      textField(&Own::standardizeBy,
                {"standardize-by",
                 "Standardize by",
                 "The rows whose mean and deviation standardize each column; by default all",
                 {},
                 "FROM:TO"}),
      choiceField(&Own::gelu, {"gelu",
                               "GELU",
                               "Its form: as config.json says, exact, or an approximation",
                               {"config", "erf", "tanh", "sigmoid"}}),
      numberField(&Own::sensitivityTokens, 2, 1 << 20,
                  {"sensitivity-tokens",
                   "Sensitivity tokens",
                   "How many tokens or series the layers are ranked on. An example counts as 64",
                   {"128", "512", "2048"}}),
      flagField(&Own::measuresLayers,
                {"measure-layers", "Measure layers",
                 "Rank layers by trying each one, quantized alone and left out alone, which takes "
                 "far longer than the estimate from gradients"}),
      textField(&Own::calibration,
                {"calibration",
                 "Calibration data",
                 "The data to fit steps on; by default the first half of the data, or what the "
                 "recipe names",
                 {},
                 "a file or a folder, as for the data"}),
      countField(&Own::calibrationWindows, 1, 1e6,
                 {"calibration-windows",
                  "Calibration windows",
                  "How many to fit steps and to tune on; by default about 8,000 tokens, or twice "
                  "the most inputs of a layer",
                  {"2", "8", "32"}}),
      countField(&Own::memoryLimit, 0.001, 1e6,
                 {"memory-limit",
                  "Memory (GB)",
                  "The most memory to use, by default nine tenths of what is free. A model that "
                  "does not fit is read a layer at a time",
                  {"2", "4", "8", "16"}}),
  }};
  return kFields;
}

const Fields<ModelSettings>& exportFields() {
  static const Fields<ModelSettings> kFields = [] {
    Fields<ModelSettings> fields{{targetField()}};
    for (const char* name : {"context", "range", "columns", "standardize-by", "gelu", "calibration",
                             "calibration-windows", "memory-limit"}) {
      fields.all.push_back(evaluationFields().named(name));
    }
    return fields;
  }();
  return kFields;
}

const Fields<ModelSettings>& tuningFields() {
  using Own = ModelSettings;
  static const Fields<Own> kFields = [] {
    Fields<Own> fields = evaluationFields();
    fields.all.insert(
        fields.all.end(),
        {numberField(&Own::budget, 0, 1e6,
                     {"budget",
                      "Budget (%)",
                      "By how many percent perplexity or forecast error may rise. KL may be a "
                      "hundredth of it",
                      {"0.1", "0.5", "1", "2", "5"}}),
         countField(&Own::bits, 1, 32,
                    {"bits",
                     "Bits",
                     "The most bits per weight. If it is set, the closest recipe of that size is "
                     "found, and the budget only decides on the last layer",
                     {"4.6", "6", "8.1", "8.7"}}),
         targetField(),
         textField(&Own::methods,
                   {"methods",
                    "Methods",
                    "The ways of scaling, and the steps, to choose among",
                    {"all", "scaled", "channel,gptq", "cast,calibrated,smooth-calibrated"},
                    "all, or some of cast, scaled, channel, calibrated, smooth-calibrated, "
                    "smooth-channel, gptq, centring, hadamard and outliers"}),
         alphaField(),
         textField(&Own::narrower, {"narrower",
                                    "Narrower",
                                    "The format for weights where the budget leaves room",
                                    {"none", "mxfp4", "mxfp6", "nvfp4", "hif4"},
                                    "a format, or none"})});
    return fields;
  }();
  return kFields;
}

}  // namespace taper
