#include "engine/models/loaded_model.h"

#include <fmt/core.h>

#include "engine/present/text.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/host.h"

namespace taper {
namespace {

/// Calibration takes about this many thousand tokens in one pass.
constexpr std::size_t kThousandsInTrial = 4;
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

LoadedModel::LoadedModel(const Path& folder, const ModelSettings& settings, Device& device,
                         const Job& job)
    : settings_(settings),
      model_(openPretrained(folder, settings_.gelu, job.quiet())),
      net_(device.compute(), 0),
      network_(model_.network(net_, Pretraining::Mode::Streamed, 0, job)),
      device_(device.description()),
      notes_(device.warnings()),
      limit_(memoryLimitOf(settings, device)) {
  notes_.insert(notes_.end(), model_.notes.begin(), model_.notes.end());
}

LoadedModel::LoadedModel(const ModelSetup& setup, Device& device, const Job& job)
    : LoadedModel(setup.settings.reference.empty() ? setup.model : Path(setup.settings.reference),
                  setup.settings, device, job) {
  data_ = openModelData(model_, setup.data, settings_, job);
  data_->windowsOf(ModelData::Part::All);
  notes_.insert(notes_.end(), data_->notes.begin(), data_->notes.end());
  reserved_ = limit_ / kIdleShare;
  if (!settings_.reference.empty()) {
    // NOLINTNEXTLINE(modernize-make-unique): the constructor is private.
    checkpoint_.reset(new LoadedModel(setup.model, settings_, device, job));
    if (interfaceOf(*checkpoint_) != interfaceOf(*this)) {
      refuse(setup.model,
             "differs from " + settings_.reference +
                 " in its family, its inputs or its outputs, so that is not its original");
    }
    // The checkpoint runs once for each window, so holding it would gain little.
    checkpoint_->data_ = data_;
    checkpoint_->load(0, job);
    reserved_ += limit_ / kIdleShare + checkpoint_->needs_.streamed(Workload::Scoring);
  }
  load(limit_ - std::min(limit_, reserved_), job);
  requireRoom(Workload::Scoring);
}

void LoadedModel::load(std::size_t room, const Job& job) {
  needs_ = {net_, *network_, data_->passExtents(),
            data_->isSeries() ? kThousandsInTrial : data_->windowsFor(kThousandsInTrial)};
  compute().memory().setIdleLimit(std::min(limit_ / kIdleShare, needs_.streamed(Workload::Trials)));
  if (needs_.held() <= room) {
    net_.holdAll(job);
  } else if (room > 0) {
    notes_.push_back("The weights were read a layer at a time, to stay within " +
                     bytesText(limit_) + ".");
  }
}

std::size_t LoadedModel::requireRoom(Workload workload, std::size_t streams) const {
  const std::size_t fixed =
      reserved_ + (net_.streams() ? needs_.streamed(workload)
                                  : needs_.held() - needs_.streamed(Workload::Trials) +
                                        needs_.streamed(workload));
  const std::size_t each = streams * needs_.stream();
  if (net_.streams() && fixed + each > limit_) {
    const std::size_t shares = checkpoint_ ? 2 : 1;
    const double needed = static_cast<double>(fixed + each - shares * (limit_ / kIdleShare)) *
                          kIdleShare / static_cast<double>(kIdleShare - shares);
    refuse(model_.folder,
           fmt::format("needs a memory limit of {} GB for this, a layer at a time, and {} {}; a "
                       "shorter context needs less",
                       std::ceil(needed / 1e7) / 100,
                       settings_.memoryLimit > 0 ? "the limit is" : "what is free allows",
                       bytesText(limit_)));
  }
  return std::max<std::size_t>((limit_ - std::min(limit_, fixed)) / each, 1);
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

Array LoadedModel::copyOf(const Array& stream) const {
  return stream ? net_.write({stream}, kFloatSize) : Array();
}

}  // namespace taper
