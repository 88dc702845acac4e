#include "engine/models/loaded_model.h"

#include <fmt/core.h>

#include "engine/present/text.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/host.h"

namespace taper {
namespace {

/// The memory pool may keep this share of the limit in freed blocks.
constexpr std::size_t kIdleShare = 10;

std::size_t memoryLimitOf(const ModelSettings& settings, const Device& device) {
  if (settings.memoryLimit > 0) {
    return static_cast<std::size_t>(settings.memoryLimit * 1e9);
  }
  return device.usesHostMemory() ? availableMemory() / 10 * 9 : SIZE_MAX / 2;
}

/// Returns what two models must share to be scored on the same data.
auto interfaceOf(const LoadedModel& model) {
  const auto* transformer = std::get_if<TransformerShape>(&model.model().shape);
  const auto* mixer = std::get_if<MixerShape>(&model.model().shape);
  return std::tuple(model.model().family, model.layers().back().weight->extents.rows,
                    model.layers().front().weight->extents.columns,
                    transformer != nullptr
                        ? std::pair(transformer->vocabulary, transformer->positions)
                        : std::pair(mixer != nullptr ? mixer->context : 0, std::size_t{0}));
}

}  // namespace

bool ModelSetup::predictsAs(const ModelSetup& other) const {
  const auto essentials = [](const ModelSetup& setup) {
    const ModelSettings& own = setup.settings;
    return std::tie(setup.model, setup.data, own.context, own.range, own.columns, own.standardizeBy,
                    own.gelu, own.reference);
  };
  return essentials(*this) == essentials(other);
}

FieldTexts fieldTextsOf(const ModelSetup& setup) {
  FieldTexts texts = tuningFields().textsOf(setup.settings);
  texts.insert({{"model", setup.model}, {"data", setup.data}});
  return texts;
}

ModelSetup modelSetupFrom(FieldTexts texts) {
  ModelSetup setup{texts["model"], texts["data"]};
  std::erase_if(texts, [](const auto& field) { return !tuningFields().has(field.first); });
  setup.settings = tuningFields().with({}, texts);
  return setup;
}

LoadedModel::LoadedModel(const Path& folder, const ModelSettings& settings, Device& device,
                         const Job& job, std::shared_ptr<FittedWeights> fitted)
    : settings_(settings),
      model_(openPretrained(folder, settings_.gelu, job.quiet())),
      weights_(fitted ? std::move(fitted) : std::make_shared<FittedWeights>(model_.weights)),
      net_(device.compute(), 0),
      network_(model_.network(net_, Pretraining::Mode::Streamed, 0, job)),
      device_(device.description()),
      notes_(device.warnings()),
      limit_(memoryLimitOf(settings, device)) {
  net_.startFrom({weights_, Pretraining::Mode::Streamed});
  notes_.insert(notes_.end(), model_.notes.begin(), model_.notes.end());
}

LoadedModel::LoadedModel(const ModelSetup& setup, Device& device, const Job& job, Purpose purpose,
                         std::shared_ptr<FittedWeights> fitted)
    : LoadedModel(setup.settings.reference.empty() ? setup.model : Path(setup.settings.reference),
                  setup.settings, device, job, std::move(fitted)) {
  reserved_ = limit_ / kIdleShare;
  hasNamedData_ = !setup.data.empty();
  if (purpose == Purpose::Writing && !hasNamedData_) {
    needs_ = {net_, *network_, std::nullopt};
    compute().memory().setIdleLimit(0);
    return;
  }
  data_ = openModelData(model_, setup.data, settings_, job);
  data_->windowsOf(ModelData::Part::All);
  notes_.insert(notes_.end(), data_->notes.begin(), data_->notes.end());
  if (!settings_.reference.empty()) {
    // NOLINTNEXTLINE(modernize-make-unique): the constructor is private.
    checkpoint_.reset(new LoadedModel(setup.model, settings_, device, job, nullptr));
    if (interfaceOf(*checkpoint_) != interfaceOf(*this)) {
      refuse(setup.model,
             "differs from " + settings_.reference +
                 " in its family, its inputs or its outputs, so that is not its original");
    }
    // The checkpoint runs once for each window, so holding it would gain little.
    checkpoint_->data_ = data_;
    reserved_ += limit_ / kIdleShare +
                 MemoryNeeds(checkpoint_->net_, *checkpoint_->network_, data_->passExtents())
                     .of({.wholeHead = data_->task != ModelTask::Language});
  }
  allowFor(*data_);
  const std::size_t usual = needs_.of({.wholeHead = true});
  for (const LoadedModel* own : {this, checkpoint_ ? checkpoint_.get() : this}) {
    own->compute().memory().setIdleLimit(std::min(limit_ / kIdleShare, usual));
  }
  if (purpose != Purpose::Running) {
    return;
  }
  if (reserved_ + usual + needs_.allWeights() <= limit_) {
    net_.holdAll(job);
  } else {
    noteStreaming();
  }
}

void LoadedModel::allowFor(const ModelData& data) {
  largestPass_ = std::ranges::max(largestPass_, data.passExtents(), {}, &Extents::count);
  needs_ = {net_, *network_, largestPass_};
}

void LoadedModel::addNote(const std::string& note) {
  addOnce(notes_, note);
}

void LoadedModel::noteStreaming() {
  notes_.push_back("The weights were read a layer at a time, to stay within " + bytesText(limit_) +
                   ".");
}

std::size_t LoadedModel::requireRoom(std::initializer_list<Workload> workloads) {
  std::size_t own = 0;
  for (const Workload& workload : workloads) {
    own = std::max(own, needs_.of(workload));
  }
  if (reserved_ + own > limit_) {
    // What is reserved for the pools grows with the limit.
    const std::size_t shares = checkpoint_ ? 2 : 1;
    const std::size_t rest = reserved_ + own - shares * (limit_ / kIdleShare);
    const std::size_t needed = divideRoundingUp(rest * kIdleShare, kIdleShare - shares);
    refuse(
        model_.folder,
        fmt::format(
            "needs a memory limit of {} GB for this, a layer at a time, and {} {}{}",
            std::ceil(static_cast<double>(needed) / 1e7) / 100,
            settings_.memoryLimit > 0 ? "the limit is" : "what is free allows", bytesText(limit_),
            data_ && data_->task == ModelTask::Language ? "; a shorter context needs less" : ""));
  }
  if (!streams() && reserved_ + own + needs_.allWeights() > limit_) {
    net_.streamAll();
    noteStreaming();
  }
  return (limit_ - reserved_ - own - (streams() ? 0 : needs_.allWeights())) /
         std::max<std::size_t>(needs_.stream(), 1);
}

RecipePlans LoadedModel::plansOf(const Recipe& recipe) const {
  RecipePlans plans = net_.sites().plansOf(recipe, RecipeUse::Inference);
  for (const LayerEntry& layer : layers()) {
    const RecipeSteps& ofWeights = plans.bySite[layer.weightSite].steps;
    if (const RecipeSteps& ofInput = plans.bySite[layer.inputSite].steps; ofWeights != ofInput) {
      const auto [own, other] = std::ranges::mismatch(ofWeights, ofInput);
      throw InputError(fmt::format(
          "recipe {}: the weights and the input of {} must have the same {}; give it to '{}.*'",
          recipe.name, layer.name, (own != ofWeights.end() ? own : other)->kind().key, layer.name));
    }
  }
  return plans;
}

void LoadedModel::use(const RecipePlans& plans) {
  net_.sites().setPlans(plans);
  net_.sites().begin({.kind = Pass::Kind::Inference});
}

Array LoadedModel::runStages(IndexRange stages, const Batch& batch, Array stream, const Job& job,
                             const Pass::OnInput& onInput) {
  net_.sites().begin(
      {.kind = net_.sites().pass().kind, .onInput = onInput, .attentionMask = batch.attentionMask});
  for (std::size_t stage = stages.begin; stage < stages.end; ++stage) {
    job.check();
    stream = network_->stage(stage).forward(batch.input, std::move(stream));
  }
  return stream;
}

std::vector<float> LoadedModel::weightsOf(const LayerEntry& layer) const {
  const Parameter& weight = *layer.weight;
  return weight.values ? compute().read(weight.values)
                       : weights_->load(weight.name, weight.extents, {});
}

Array LoadedModel::copyOf(const Array& stream) const {
  return stream ? net_.write({stream}, kFloatSize) : Array();
}

}  // namespace taper
