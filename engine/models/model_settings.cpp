#include "engine/models/model_settings.h"

namespace taper {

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
                   "How many tokens or series each layer is tried on. An example counts as 64",
                   {"128", "512", "2048"}}),
      countField(&Own::memoryLimit, 0.001, 1e6,
                 {"memory-limit",
                  "Memory (GB)",
                  "The most memory to use, by default nine tenths of what is free. A model that "
                  "does not fit is read a layer at a time",
                  {"2", "4", "8", "16"}}),
  }};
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
         countField(&Own::calibrationWindows, 1, 1e6,
                    {"calibration-windows",
                     "Calibration windows",
                     "How many to tune on; by default about 8,000 tokens",
                     {"2", "8", "32"}}),
         textField(&Own::methods, {"methods",
                                   "Methods",
                                   "The ways of scaling to choose among",
                                   {"all", "scaled", "cast,calibrated,smooth-calibrated",
                                    "channel,smooth-channel"},
                                   "all, or some of cast, scaled, channel, calibrated, "
                                   "smooth-calibrated and smooth-channel"}),
         numberField(&Own::alpha, 0, 1,
                     {"alpha",
                      "SmoothQuant α",
                      "How much of the inputs' range moves into the weights",
                      {"0.25", "0.5", "0.75"}}),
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
