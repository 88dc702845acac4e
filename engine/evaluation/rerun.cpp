#include "engine/evaluation/rerun.h"

#include <algorithm>

#include "datasets/tensor/tensor_data.h"
#include "datasets/tensor/tensor_names.h"
#include "engine/compare/dump.h"
#include "engine/evaluation/recorded_input.h"
#include "engine/output/dump_folder.h"
#include "engine/recipe/recipe_choices.h"
#include "kernels/base/transpose.h"

namespace taper {
namespace {

/// While it generates, transformers gives its last layer only each sequence's last tokens.
bool hasLastTokensOf(const Shape& part, const Shape& whole) {
  return part.size() == 3 && whole.size() == 3 && part[0] == whole[0] && part[1] < whole[1] &&
         part[2] == whole[2];
}

std::vector<float> lastTokensOf(const std::vector<float>& values, const Shape& part) {
  std::vector<float> last;
  const std::size_t length = values.size() / part[0];
  for (std::size_t first = 0; first < values.size(); first += length) {
    std::ranges::copy(std::span(values).subspan(first, length).last(part[1] * part[2]),
                      std::back_inserter(last));
  }
  return last;
}

/// Finds the recorded tensor that fits `shape` and has this name, ignoring a model prefix.
const Tensor* counterpartIn(const DumpSample& sample, const std::string& name, const Shape& shape) {
  const Tensor* best = nullptr;
  for (const Recorded& own : sample.tensors) {
    const std::string& theirs = own.tensor.name;
    // A model's result may also be a tuple, or one tensor.
    const bool isAlike =
        name.starts_with("output.")
            ? theirs == "output" || theirs.starts_with("output.") || theirs == "logits"
            : withoutModelPrefix(theirs) == withoutModelPrefix(name);
    const bool fits = own.tensor.count() == Tensor{.shape = shape}.count() ||
                      hasLastTokensOf(own.tensor.shape, shape);
    if (isAlike && fits && (best == nullptr || theirs == name)) {
      best = &own.tensor;
    }
  }
  return best;
}

/// Finds the padding before each sequence's first token, which has nothing to attend to. Attention
/// kernels give different results there, and nothing depends on them.
std::vector<std::size_t> tokensWithoutContext(const std::vector<float>& mask, std::size_t length) {
  std::vector<std::size_t> tokens;
  for (std::size_t first = 0; first < mask.size(); first += length) {
    for (std::size_t token = first; token < first + length && mask[token] == 0; ++token) {
      tokens.push_back(token);
    }
  }
  return tokens;
}

/// Runs the network, and collects its tensors under the recording's names and in its shapes.
class SampleRerun {
public:
  SampleRerun(const DumpSample& sample, const PretrainedModel& model, const Job& job)
      : sample_(&sample),
        model_(&model),
        job_(job),
        input_(modelInputIn(sample, model)),
        pass_(passFor(sample, model, job)),
        undefined_(tokensWithoutContext(pass_.attentionMask, input_.shape[1])),
        dataset_{.tensors = {input_}} {}

  bool hasUndefinedTokens() const { return !undefined_.empty(); }

  Dataset run(NetworkContext& net, StagedNetwork& network, Pass::Kind kind) {
    Compute& compute = net.compute();
    pass_.kind = kind;
    pass_.onInput = [&](std::size_t site, const SiteInput& input) {
      const SiteId& id = net.sites().ids()[site];
      if (id.name == SiteId::of(id.layer, Role::Activation).name) {
        keep(id.name, shapeOf(input.values.extents), compute.read(net.write(input, kFloatSize)));
      }
    };
    net.sites().begin(pass_);
    const Array given = modelInputOf(input_, *model_, compute, job_);
    Array stream;
    for (std::size_t stage = 0; stage < network.stageCount(); ++stage) {
      job_.check();
      stream = network.stage(stage).forward(given, std::move(stream));
    }
    net.sites().begin({.kind = kind});

    const Shape& shape = input_.shape;
    const std::size_t width = stream.extents.columns;
    if (model_->forecasts()) {
      keep("output.prediction_outputs", {shape[0], width, shape[2]},
           transposedValues(compute.read(stream), width, shape[2]));
    } else {
      keep("output.logits", shapeOf(stream.extents), compute.read(stream));
    }
    return std::move(dataset_);
  }

private:
  Shape shapeOf(const Extents& extents) const {
    return model_->forecasts() ? Shape{extents.allRows(), extents.columns}
                               : Shape{input_.shape[0], input_.shape[1], extents.columns};
  }

  void keep(const std::string& name, const Shape& shape, std::vector<float> values) {
    const Tensor* theirs = counterpartIn(*sample_, name, shape);
    if (theirs != nullptr && theirs->count() < values.size()) {
      values = lastTokensOf(values, theirs->shape);
    } else if (theirs != nullptr && hasUndefinedTokens()) {
      const std::vector<float> recorded = floatsOf(*theirs, job_);
      for (const std::size_t token : undefined_) {
        std::copy_n(&recorded[token * shape.back()], shape.back(), &values[token * shape.back()]);
      }
    }
    dataset_.tensors.push_back(tensorOfFloats(theirs != nullptr ? theirs->name : name,
                                              theirs != nullptr ? theirs->shape : shape,
                                              std::move(values)));
  }

  const DumpSample* sample_;
  const PretrainedModel* model_;
  Job job_;
  Tensor input_;
  Pass pass_;
  std::vector<std::size_t> undefined_;
  Dataset dataset_;
};

}  // namespace

Rerun rerun(const RerunRequest& request, const OutputGuard& guard, Device& device, const Job& job) {
  const PretrainedModel model = openPretrained(request.model, request.gelu, job.quiet());
  if (model.task() == ModelTask::Classes) {
    refuse(model.folder,
           "is a classifier, and rerun takes language models and forecasters; 'taper eval "
           "--record' records a classifier's layers");
  }
  const Dump recording = openDump(request.recording, {}, 30, job);
  const bool isOneFile = request.output.has_extension() && recording.samples.size() == 1;
  const auto pathOf = [&](const DumpSample& sample) {
    return isOneFile
               ? request.output
               : request.output / ((sample.key.empty() ? "sample" : sample.key) + ".safetensors");
  };
  if (!isOneFile && suffixOf(request.output) == ".safetensors") {
    refuse(request.output, "names one file, and the recording has several samples; name a folder");
  }
  std::set<Path> places;
  for (const DumpSample& sample : recording.samples) {
    modelInputIn(sample, model);
    passFor(sample, model, job.quiet());
    places.insert(pathOf(sample).parent_path());
  }
  std::optional<DumpFolder> folder;
  if (!isOneFile) {
    folder.emplace((request.output / "").parent_path(), places, OutputKind::Rerun, guard);
  }
  for (const DumpSample& sample : recording.samples) {
    if (std::error_code missing; isOneFile || std::filesystem::exists(pathOf(sample), missing)) {
      guard.check({pathOf(sample), OutputKind::Rerun});
    }
  }

  NetworkContext net(device.compute(), 0);
  const std::unique_ptr<StagedNetwork> network =
      model.network(net, Pretraining::Mode::Streamed, 0, job.quiet());
  net.sites().setRecipe(request.recipe, RecipeUse::Inference);
  const Pass::Kind kind = isFp32(request.recipe) ? Pass::Kind::Validation : Pass::Kind::Inference;
  Rerun result{.notes = model.notes};
  for (const DumpSample& sample : recording.samples) {
    job.report(static_cast<double>(result.samples++) /
               static_cast<double>(recording.samples.size()));
    SampleRerun again(sample, model, job.quiet());
    Dataset dataset = again.run(net, *network, kind);
    if (again.hasUndefinedTokens() && result.notes.size() == model.notes.size()) {
      result.notes.emplace_back(
          "Padding before a sequence's first token has no defined values, so "
          "the recording's own are kept there.");
    }
    for (Tensor& tensor : dataset.tensors) {
      tensor.role = Role::Activation;
      tensor.step = sample.step;
    }
    if (folder) {
      folder->makeRoomFor(pathOf(sample));
    }
    saveDump(dataset, pathOf(sample), {writerOf(OutputKind::Rerun)}, device.description());
    result.input = dataset.tensors.front().name;
    result.tensors = dataset.tensors.size();
  }
  return result;
}

}  // namespace taper
