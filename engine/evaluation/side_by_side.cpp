#include "engine/evaluation/side_by_side.h"

#include "engine/network/attention.h"
#include "engine/network/linear.h"
#include "kernels/base/stopwatch.h"

namespace taper {
namespace {

class SideBySide {
public:
  SideBySide(std::span<const Contender> contenders, std::span<const Sample> passes, const Job& job)
      : contenders_(contenders),
        task_(contenders.front().model->data().task),
        job_(&job),
        streams_(contenders.size(), std::vector<Array>(passes.size())),
        scores_(contenders.size(), std::vector<PassScores>(passes.size())) {
    for (const Sample& pass : passes) {
      batches_.push_back(contenders.front().model->batchOf(pass));
    }
  }

  std::vector<std::vector<PassScores>> run() {
    std::vector<LoadedModel*> models;
    for (const Contender& contender : contenders_) {
      steps_.end += contender.model->network().stageCount();
      if (std::ranges::count(models, contender.model) == 0) {
        models.push_back(contender.model);
      }
    }
    for (LoadedModel* model : models) {
      runUpToHead(*model);
      model->net().releaseWeights();
    }
    if (workloadOf(contenders_).wholeHead) {
      scoreWhole();
    } else {
      scoreInPieces();
    }
    for (LoadedModel* model : models) {
      model->net().releaseWeights();
    }
    return std::move(scores_);
  }

private:
  /// The first contender is FP32, whose pass leaves the quantized weights of the others in place.
  LoadedModel& use(std::size_t index) const {
    const Contender& contender = contenders_[index];
    if (index == 0) {
      contender.model->useReference();
    } else {
      contender.model->use(contender.plans);
    }
    return *contender.model;
  }

  template <class Work>
  void timed(std::size_t index, std::size_t pass, const Work& work) {
    job_->check();
    const NetworkContext& net = contenders_[index].model->net();
    const double before = net.weightMilliseconds();
    const Stopwatch stopwatch;
    work();
    net.compute().wait();
    scores_[index][pass].milliseconds +=
        stopwatch.milliseconds() - (net.weightMilliseconds() - before);
  }

  void runUpToHead(LoadedModel& model) {
    for (std::size_t stage = 0; stage + 1 < model.network().stageCount(); ++stage) {
      for (std::size_t index = 0; index < contenders_.size(); ++index) {
        if (contenders_[index].model != &model) {
          continue;
        }
        use(index);
        for (std::size_t pass = 0; pass < batches_.size(); ++pass) {
          Array& stream = streams_[index][pass];
          timed(index, pass, [&] {
            stream = model.runStages({stage, stage + 1}, batches_[pass], std::move(stream), *job_);
          });
        }
        job_->report(steps_.shareUpTo(++step_));
      }
    }
  }

  void scoreWhole() {
    for (std::size_t pass = 0; pass < batches_.size(); ++pass) {
      Array reference;
      for (std::size_t index = 0; index < contenders_.size(); ++index) {
        LoadedModel& model = use(index);
        const std::size_t stages = model.network().stageCount();
        PassScores& own = scores_[index][pass];
        timed(index, pass, [&] {
          const Array outputs = model.runStages({stages - 1, stages}, batches_[pass],
                                                std::move(streams_[index][pass]), *job_);
          own.rows = scoreOutputs(model.compute(), task_, batches_[pass], outputs, reference);
          own.forecasts =
              task_ == ModelTask::Forecast ? model.compute().read(outputs) : own.forecasts;
          reference = index == 0 ? outputs : reference;
        });
      }
    }
  }

  /// Returns each contender's rows of the head's weights. Those of one model share their FP32
  /// values.
  std::vector<Array> headPieces(IndexRange tokens) const {
    std::vector<Array> pieces;
    for (const Contender& contender : contenders_) {
      const NetworkContext& net = contender.model->net();
      const LayerEntry& head = net.layers().back();
      const bool isShared = !pieces.empty() && contender.model == contenders_.front().model;
      const Array values = isShared ? pieces.front() : net.rowsOf(*head.weight, tokens);
      const std::size_t size = contender.plans.bySite[head.weightSite].elementSize;
      pieces.push_back(size == kFloatSize ? values : net.write({values}, size));
    }
    return pieces;
  }

  void scoreInPieces() {
    std::vector<std::vector<Operand>> inputs(contenders_.size());
    std::vector<std::vector<LogitScorer>> scorers(contenders_.size());
    for (std::size_t index = 0; index < contenders_.size(); ++index) {
      LoadedModel& model = use(index);
      for (std::size_t pass = 0; pass < batches_.size(); ++pass) {
        inputs[index].push_back(
            model.net()
                .sites()
                .quantize(model.layers().back().inputSite, {std::move(streams_[index][pass])})
                .byColumns);
        scorers[index].emplace_back(batches_[pass], task_);
      }
    }
    const std::size_t vocabulary = contenders_.front().model->layers().back().weight->extents.rows;
    IndexRange{0, vocabulary}.forEachPiece(kVocabularyPiece, [&](IndexRange tokens) {
      const std::vector<Array> weights = headPieces(tokens);
      for (std::size_t pass = 0; pass < batches_.size(); ++pass) {
        Array reference;
        for (std::size_t index = 0; index < contenders_.size(); ++index) {
          Compute& compute = contenders_[index].model->compute();
          timed(index, pass, [&] {
            const Array logits = multiply(compute, inputs[index][pass], {weights[index]});
            scorers[index][pass].add(compute, logits, tokens.begin, reference, &scorers[0][pass]);
            reference = index == 0 ? logits : reference;
          });
        }
      }
    });
    for (std::size_t index = 0; index < contenders_.size(); ++index) {
      for (std::size_t pass = 0; pass < batches_.size(); ++pass) {
        scores_[index][pass].rows =
            scorers[index][pass].scores(contenders_.front().model->compute());
      }
    }
  }

  std::span<const Contender> contenders_;
  ModelTask task_;
  const Job* job_;
  std::vector<Batch> batches_;
  std::vector<std::vector<Array>> streams_;
  std::vector<std::vector<PassScores>> scores_;
  IndexRange steps_;
  std::size_t step_ = 0;
};

}  // namespace

Workload workloadOf(std::span<const Contender> contenders) {
  Workload workload{.streams = contenders.size()};
  for (const auto& [model, plans] : contenders) {
    const auto isQuantized = [&own = plans.bySite](std::size_t site) {
      return own[site] != OperandPlan::plain(own[site].elementSize);
    };
    workload.wholeHead |=
        model->data().task != ModelTask::Language || isQuantized(model->layers().back().weightSite);
    for (std::size_t site = 0; site < plans.bySite.size(); ++site) {
      workload.wholeAttention |= isAttentionSite(model->site(site)) && isQuantized(site);
    }
  }
  return workload;
}

std::vector<std::vector<PassScores>> runSideBySide(std::span<const Contender> contenders,
                                                   std::span<const Sample> passes, const Job& job) {
  return SideBySide(contenders, passes, job).run();
}

}  // namespace taper
