#include <fmt/core.h>

#include "datasets/io/spool.h"
#include "datasets/open/open_dataset.h"
#include "datasets/tensor/tensor_data.h"
#include "datasets/text/text_records.h"
#include "datasets/text/token_file.h"
#include "engine/models/data/example_data.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Texts to classify. Their tokens are kept in a temporary file. A pass has one text, so no
/// padding.
class TextExamples final : public ExampleData {
public:
  TextExamples(const PretrainedModel& model, const DataRequest& request, const Job& job)
      : ExampleData(model),
        source_(request.path),
        vocabulary_(std::get<TransformerShape>(model.shape).vocabulary) {
    context = contextFor(model, request.settings);
    if (holdsArrays(source_)) {
      readArrays(job);
    } else {
      tokenizer_ = Tokenizer::open(model.folder);
      readRecords(splitList(request.settings.columns, ","), job);
    }
    finish(lines_.size(), request);
  }

  Batch batchOf(const Sample& sample, Compute& compute) const override {
    std::size_t longest = 0;
    for (const std::size_t example : sample.starts) {
      longest = std::max(longest, ends_[example + 1] - ends_[example]);
    }
    Batch batch{.labels = labelsOf(sample, compute)};
    std::vector<Token> inputs;
    for (const std::size_t example : sample.starts) {
      std::ranges::copy(tokensOf(example), std::back_inserter(inputs));
      batch.attentionMask.resize(inputs.size(), 1);
      inputs.resize(roundUp(inputs.size(), longest));
      batch.attentionMask.resize(inputs.size());
    }
    if (std::ranges::count(batch.attentionMask, 0) == 0) {
      batch.attentionMask.clear();
    }
    batch.input = compute.arrayOf(inputs, {sample.starts.size(), longest});
    return batch;
  }

  Extents passExtents() const override { return {1, longest_}; }

  std::string exampleName(std::size_t example) const override {
    constexpr std::size_t kMostShown = 60;
    if (!tokenizer_) {
      return "row " + std::to_string(example);
    }
    std::string name = fmt::format("line {}:", lines_[example]);
    const std::vector<Token> tokens = tokensOf(example);
    // The first token and the last are special ones.
    for (std::size_t place = 1; place + 1 < tokens.size() && place <= kMostShown; ++place) {
      name += tokenizer_->textOf(tokens[place]);
    }
    return name + (tokens.size() > kMostShown + 2 ? "…" : "");
  }

private:
  std::vector<Token> tokensOf(std::size_t example) const {
    std::vector<Token> tokens(ends_[example + 1] - ends_[example]);
    file_.read(ends_[example] * sizeof(Token), std::as_writable_bytes(std::span(tokens)));
    return tokens;
  }

  void add(const std::vector<Token>& tokens, const char* unit, std::size_t line) {
    if (tokens.empty() || tokens.size() > context || std::ranges::max(tokens) >= vocabulary_) {
      refuse(source_, fmt::format("{} {} must have 1 to {} tokens, with ids below the model's {}",
                                  unit, line, context, vocabulary_));
    }
    file_.write(ends_.back() * sizeof(Token), std::as_bytes(std::span(tokens)));
    ends_.push_back(ends_.back() + tokens.size());
    lines_.push_back(line);
    longest_ = std::max(longest_, tokens.size());
  }

  void readRecords(const std::vector<std::string>& names, const Job& job) {
    std::optional<bool> areLabelled;
    std::size_t cut = 0;
    const std::string column =
        forEachTextRecord(source_, names, job, [&](const TextRecord& record) {
          const std::vector<Token> tokens = tokenizer_->encodeExample(record.text, context);
          cut += tokens.size() == context &&
                         tokenizer_->encodeExample(record.text, context + 1).size() > context
                     ? 1
                     : 0;
          add(tokens, "line", record.line);
          // Test sets have -1 for their hidden labels.
          const bool isLabelled =
              !record.label.empty() && (record.label != "-1" || classNamed("-1"));
          if (std::exchange(areLabelled, isLabelled) == !isLabelled) {
            refuse(source_, fmt::format("line {} has {} label, unlike the lines before it",
                                        record.line, isLabelled ? "a" : "no"));
          }
          if (const std::optional<std::uint32_t> label = classNamed(record.label);
              isLabelled && label) {
            addLabel(*label);
          } else if (isLabelled) {
            refuse(source_,
                   fmt::format("line {} has the label '{}', which is neither a number from 0 to {} "
                               "nor a name in config.json, such as '{}'",
                               record.line, record.label, classCount() - 1, answerText(0)));
          }
        });
    if (!column.empty()) {
      notes.push_back(fmt::format("The text is the column '{}'.{}", column,
                                  areLabelled == false
                                      ? " To score labels, name their column after it in --columns."
                                      : ""));
    }
    if (cut > 0) {
      notes.push_back(
          fmt::format("Cut short at {} tokens: {}.", context, countText(cut, "example")));
    }
  }

  void readArrays(const Job& job) {
    const Dataset arrays = openDataset({{source_}}, job);
    const Tensor& ids =
        arrays.tensors.size() == 1 ? arrays.tensors.front() : tensorNamed(arrays, "input_ids");
    const Tensor* mask = arrayNamed(arrays, "attention_mask");
    const Tensor* types = arrayNamed(arrays, "token_type_ids");
    if (ids.shape.size() != 2 || !ids.type.isInteger() ||
        (mask != nullptr && mask->shape != ids.shape)) {
      refuse(source_,
             "must have whole numbers in input_ids, with a row for each example, and any "
             "attention_mask in the same shape");
    }
    if (types != nullptr &&
        std::ranges::any_of(floatsOf(*types, job), [](float own) { return own != 0; })) {
      refuse(source_,
             "has pairs of texts in token_type_ids, which Taper does not implement; taper.evaluate "
             "in Python does");
    }
    const std::vector<float> values = floatsOf(ids, job);
    const std::vector<float> seen = mask != nullptr ? floatsOf(*mask, job) : std::vector<float>();
    for (std::size_t row = 0; row < ids.shape[0]; ++row) {
      std::vector<Token> tokens;
      for (std::size_t at = row * ids.shape[1]; at < (row + 1) * ids.shape[1]; ++at) {
        if (seen.empty() || seen[at] != 0) {
          tokens.push_back(
              static_cast<Token>(values[at] < 0 ? 0x1p24F : std::min(values[at], 0x1p24F)));
        }
      }
      add(tokens, "row", row);
    }
    readLabels(arrays, lines_.size(), job);
  }

  Path source_;
  std::size_t vocabulary_;
  std::optional<Tokenizer> tokenizer_;
  File file_ = temporaryFile(0);
  std::vector<std::size_t> ends_{0};
  std::vector<std::size_t> lines_;
  std::size_t longest_ = 0;
};

}  // namespace

std::unique_ptr<ModelData> openTextExamples(const PretrainedModel& model,
                                            const DataRequest& request, const Job& job) {
  return std::make_unique<TextExamples>(model, request, job);
}

}  // namespace taper
