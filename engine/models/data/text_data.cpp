#include <fmt/core.h>

#include "datasets/text/token_file.h"
#include "engine/models/data/data_kinds.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

class TextData final : public ModelData {
public:
  TextData(const PretrainedModel& model, const DataRequest& request, const Job& job)
      : tokens_(request.path, model.folder, std::get<TransformerShape>(model.shape).vocabulary,
                {request.settings.readsVerbatim, !request.settings.readsVerbatim,
                 splitList(request.settings.columns, ",")},
                job),
        startToken_(tokens_.tokenizer() != nullptr ? model.startToken : std::nullopt) {
    context = contextFor(model, request.settings);
    totalSize = tokens_.size();
    range = rangeIn(request.settings.range, "range", totalSize);
    if (request.isBuiltIn && request.settings.context == 0) {
      context = std::clamp<std::size_t>(range.size(), 2, context);
    }
    if (!tokens_.column().empty()) {
      notes.push_back(fmt::format("The text is the column '{}', with a blank line between records.",
                                  tokens_.column()));
    }
    if (startToken_) {
      notes.push_back(
          fmt::format("Each window's first token is replaced by {}, which this family needs.",
                      tokens_.tokenizer()->textOf(*startToken_)));
    }
  }

  Batch batchOf(const Sample& sample, Compute& compute) const override {
    std::vector<Token> inputs;
    std::vector<Token> labels;
    for (const std::size_t start : sample.starts) {
      std::vector<Token> window =
          tokens_.read({start, std::min(start + sample.length + 1, tokens_.size())});
      window.resize(sample.length + 1);  // Evaluation does not count a window's last label.
      window.front() = startToken_.value_or(window.front());
      inputs.insert(inputs.end(), window.begin(), window.end() - 1);
      labels.insert(labels.end(), window.begin() + 1, window.end());
    }
    Batch batch;
    batch.input = compute.arrayOf(inputs, {sample.starts.size(), sample.length});
    batch.labels = compute.arrayOf(labels, batch.input.extents);
    return batch;
  }

  Extents passExtents() const override { return {1, context}; }

  std::string answerText(std::uint32_t answer) const override {
    return tokens_.tokenizer() != nullptr ? tokens_.tokenizer()->textOf(answer)
                                          : " " + std::to_string(answer);
  }

private:
  TokenFile tokens_;
  std::optional<Token> startToken_;
};

}  // namespace

std::size_t contextFor(const PretrainedModel& model, const ModelSettings& settings) {
  const std::size_t longest = std::get<TransformerShape>(model.shape).context;
  const std::size_t context =
      settings.context > 0 ? settings.context : std::min(longest, kDefaultWindow);
  if (context > longest || context < 2) {
    refuse(model.folder,
           fmt::format("takes a context of 2 to {} tokens, not {}; choose a shorter context",
                       longest, context));
  }
  return context;
}

std::unique_ptr<ModelData> openTextData(const PretrainedModel& model, const DataRequest& request,
                                        const Job& job) {
  return std::make_unique<TextData>(model, request, job);
}

}  // namespace taper
