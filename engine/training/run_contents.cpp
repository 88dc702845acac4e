// The methods of Run that serve dumps and checkpoints. Those that train are in run.cpp.

#include <algorithm>

#include "engine/models/saved_model.h"
#include "engine/network/dumped_tensor.h"
#include "engine/training/run.h"

namespace taper {

std::string Run::plan() {
  const Sites& all = net_.sites();
  const auto site = std::ranges::find(all.ids(), Role::Weight, &SiteId::role) - all.ids().begin();
  return all.productPlan(site, site);
}

Dataset Run::dump() {
  const float lossScale = state_.lossScaler.scale;
  Dataset dataset;
  const auto add = [&](const std::string& name, Role role, const Extents& extents,
                       std::vector<float> values) {
    for (float& value : values) {
      value /= isGradient(role) ? lossScale : 1;
    }
    dataset.tensors.push_back(dumpedTensor(name, role, extents, std::move(values)));
    dataset.tensors.back().step = stepsTaken();
  };
  for (Parameter& parameter : net_.parameters()) {
    add(parameter.name, Role::Weight, parameter.extents, compute().read(net_.valuesOf(parameter)));
  }
  Pass pass{.kind = Pass::Kind::DryRun};
  pass.onTensor = [&](std::size_t site, const Extents& extents, std::vector<float> values) {
    const SiteId& id = sites()[site];
    if (id.role == Role::Activation || id.role == Role::OutputGradient) {
      add(id.name, id.role, extents, std::move(values));
    }
  };
  runStep(pass, lossScale, 1);
  net_.sites().takeStatistics();
  for (const Parameter& parameter : net_.parameters()) {
    if (parameter.gradient) {
      add(parameter.name + ".grad", Role::WeightGradient, parameter.gradient.extents,
          compute().read(net_.storage().read(parameter.gradient)));
    }
  }
  return dataset;
}

void Run::saveModel(const Path& folder, const Job& job) {
  if (task_->pretrained() == nullptr) {
    refuse(folder, "cannot be written: only a pretrained model is saved as a folder");
  }
  // The averaged weights are saved, since those are the ones that were validated.
  optimizer_.swapAverages();
  try {
    saveTrainedModel(*task_->pretrained(), net_, recipe_, folder, job);
  } catch (...) {
    optimizer_.swapAverages();
    throw;
  }
  optimizer_.swapAverages();
}

std::vector<NamedArray> Run::arrays() {
  std::vector<NamedArray> result;
  for (Parameter& parameter : net_.parameters()) {
    if (!parameter.frozen) {
      addStored(result, parameter.name, parameter.values);
    }
  }
  std::ranges::move(optimizer_.arrays(), std::back_inserter(result));
  for (std::size_t site = 0; site < sites().size(); ++site) {
    auto& [forward, backward] = net_.sites().historyOf(site).ofScales;
    result.push_back({sites()[site].name + ".history", &forward});
    result.push_back({sites()[site].name + ".row_history", &backward});
  }
  return result;
}

RunState Run::state() {
  RunState result = state_;
  result.seen.clear();
  for (std::size_t site = 0; site < sites().size(); ++site) {
    result.seen.push_back(net_.sites().historyOf(site).seen);
  }
  return result;
}

void Run::restore(RunState state, RunRecord record) {
  state_ = std::move(state);
  record_ = std::move(record);
  followGuards();
  for (std::size_t site = 0; site < sites().size(); ++site) {
    net_.sites().historyOf(site).seen = state_.seen.at(site);
  }
}

}  // namespace taper
