#pragma once

#include "engine/training/optimizer.h"
#include "engine/training/run_record.h"
#include "engine/training/safeguards.h"

namespace taper {

/// What a run needs in order to resume, besides its arrays and its record.
struct RunState {
  std::size_t updates = 0;  ///< Steps that were not skipped, since the optimizer started.
  LossScaler lossScaler;
  std::map<std::string, LayerGuard> guards;  ///< Keyed by the layer's name.
  std::vector<std::uint32_t> seen;           ///< Indexed by site: see `Sites::ScaleHistory`.

  static void visitFields(auto& self, const auto& visit) {
    visit("updates", self.updates);
    visit("lossScaler", self.lossScaler);
    visit("guards", self.guards);
    visit("seen", self.seen);
  }
};

/// One network, trained under one recipe. Its initial weights, its batches and its stochastic
/// rounding all follow from the seed and the step.
class Run {
public:
  /// The task and the settings must outlive it.
  Run(const Task& task, const TrainSettings& settings, Device& device, const Start& start,
      RunRecord record);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  const RunRecord& record() const { return record_; }
  std::size_t stepsTaken() const { return record_.steps.size(); }
  const std::vector<SiteId>& sites() const { return net_.sites().ids(); }
  /// Describes how the matrix products with its weights run.
  std::string plan();

  /// Takes a step, with the loss's gradient times `spike`. A NaN stops the run; a mark says why.
  void step(float spike = 1);
  /// Validates if that is due. A cancelled validation stays due, so the next call makes up for it.
  void validate(const Job& job);
  /// Uses `recipe` from the next step on. If it throws InputError, nothing has changed.
  void change(const Recipe& recipe);

  /// Returns the weights, activations and gradients of the next batch, without changing the run.
  Dataset dump();
  /// Writes a fine-tuned model's folder. Throws InputError for any other model.
  void saveModel(const Path& folder, const Job& job);

  // Checkpoints use the functions below.
  Compute& compute() const { return net_.compute(); }
  /// Lists the arrays to save, without frozen ones. Scale histories are absent until first used.
  std::vector<NamedArray> arrays();
  RunState state();
  void restore(RunState state, RunRecord record);

private:
  /// Sums over the rows of some batches.
  struct Score {
    double loss = 0;
    double hits = 0;
    double rows = 0;
  };

  void runBatch(std::span<const std::size_t> examples, float gradientFactor, Score& score);
  /// Returns the seed of all that is random in the next step.
  std::uint32_t stepKey() const;
  float runStep(Pass pass, float gradientFactor, std::size_t batches);
  Validation validateOn(std::size_t mostBatches, const Job& job);
  void update(double gradientNorm);
  void sampleErrorsOf(Pass& pass);
  /// Returns the factor in a site's values: the loss scale for a gradient, or else 1.
  float unitOf(std::size_t site) const;
  bool hadNonfinite(const std::vector<SiteStatistics>& statistics, bool inGradients) const;
  bool overflowed(const std::vector<SiteStatistics>& statistics) const;
  void guardLayers(const std::vector<SiteStatistics>& statistics, const std::vector<double>& norms);
  void followGuards();
  void recordSites(const std::vector<SiteStatistics>& statistics);
  std::string firstNonfinite(const std::vector<SiteStatistics>& statistics, float gradientFactor);
  void mark(Mark::Kind kind, std::string text);

  const Task* task_;
  const TrainSettings* settings_;
  Recipe recipe_;
  NetworkContext net_;
  std::unique_ptr<Network> network_;
  Optimizer optimizer_;
  RunState state_;
  RunRecord record_;
};

}  // namespace taper
