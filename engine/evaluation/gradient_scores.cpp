// To second order, a small change d of the logits costs a KL of dᵀ F d / 2, where F is their Fisher
// matrix. A random gradient g whose covariance is F turns that into the mean of (g · d)² / 2, and a
// backward pass carries g to every tensor of the model. Rounding errors of different rows are close
// to independent, so each row's product is squared by itself, which averages over many draws.

#include "engine/evaluation/gradient_scores.h"

#include <numeric>

#include "engine/recipe/presets.h"
#include "kernels/base/parallel.h"
#include "kernels/cpu/matrix_view.h"

namespace taper {
namespace {

/// The errors of one layer's weights are held for as many recipes as fit in this many values.
constexpr std::size_t kHeldErrors = std::size_t{1} << 25;

/// Replaces a row of logits by √p · s - p (√p · s), for random signs s. Labels drawn from p would
/// give the same covariance, but a rare label's gradient is large, and the scores far noisier.
void drawGradient(std::span<float> row, std::uint32_t seed) {
  const float greatest = std::ranges::max(row);
  double total = 0;
  double signedTotal = 0;
  for (std::uint32_t index = 0; index < row.size(); ++index) {
    const float root = std::exp((row[index] - greatest) / 2);
    row[index] = (mixBits(seed + index) & 1) != 0 ? root : -root;
    total += root * root;
    signedTotal += row[index];
  }
  const auto norm = static_cast<float>(1 / std::sqrt(total));
  const auto mean = static_cast<float>(signedTotal / total);
  for (float& value : row) {
    value = norm * (value - value * value * mean);
  }
}

/// A forecast's deviation is the mean of the squares, whose second derivative is 2 / columns.
void drawSigns(std::span<float> row, std::uint32_t seed) {
  const float size = std::sqrt(2 / static_cast<float>(row.size()));
  for (std::uint32_t index = 0; index < row.size(); ++index) {
    row[index] = (mixBits(seed + index) & 1) != 0 ? size : -size;
  }
}

/// Returns the sum over the rows of (gradient · error)².
double squaredRowProducts(std::span<const float> gradient, std::span<const float> errors,
                          std::size_t columns) {
  double total = 0;
  for (std::size_t first = 0; first < errors.size(); first += columns) {
    const float* row = &errors[first];
    const double product = std::transform_reduce(row, row + columns, &gradient[first], 0.0F);
    total += product * product;
  }
  return total;
}

/// Returns `rounded`, taken back through the steps, less the exact values.
std::vector<float> errorsOf(std::vector<float> rounded, std::span<const float> exact,
                            const RecipeSteps& steps, Role role, std::size_t columns) {
  undoSteps(steps, role, rounded, columns);
  std::ranges::transform(rounded, exact, rounded.begin(), std::minus());
  return rounded;
}

double energyOf(std::span<const float> values) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [](double value) { return value * value; });
}

/// Adds one pass's input to the energy of each channel, and to the layer's.
void addInputEnergy(std::span<const float> input, std::span<double> byChannel,
                    LayerEnergy& energy) {
  double strongest = 0;
  for (std::size_t first = 0; first < input.size(); first += byChannel.size()) {
    const std::span<const float> row = input.subspan(first, byChannel.size());
    std::ranges::transform(row, byChannel, byChannel.begin(),
                           [](double value, double sum) { return sum + value * value; });
    const double own = energyOf(row);
    strongest = std::max(strongest, own);
    energy.input += own;
  }
  energy.ofRow += strongest;
}

void nameStrongestChannels(std::vector<double> byChannel, LayerEnergy& energy) {
  energy.inputs = byChannel.size();
  while (energy.channels.size() < std::min(LayerEnergy::kNamedChannels, byChannel.size())) {
    const auto strongest = std::ranges::max_element(byChannel);
    energy.channels.push_back(strongest - byChannel.begin());
    energy.ofChannels += std::exchange(*strongest, -1);
  }
}

class GradientScorer {
public:
  GradientScorer(LoadedModel& model, const Sample& sample, std::span<const Recipe> recipes)
      : model_(&model),
        passes_(model.data().passesOf(sample)),
        recipes_(recipes),
        sums_(model.data()),
        harms_(recipes.size(), std::vector<LayerHarm>(model.layers().size())),
        energies_(model.layers().size()) {}
  GradientScorer(const GradientScorer&) = delete;
  GradientScorer& operator=(const GradientScorer&) = delete;
  ~GradientScorer() {
    model_->useReference();
    model_->net().releaseWeights();
  }

  GradientScores run(const Job& job) {
    const IndexRange stages{0, model_->network().stageCount()};
    model_->use(recipeNamed("fp32"));
    // On the way back, the entry of a stage's input is replaced by that of its gradient.
    std::vector streams(stages.end + 1, std::vector<RowStore::Entry>(passes_.size()));
    for (std::size_t stage = 0; stage + 1 < stages.end; ++stage) {
      for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
        streams[stage + 1][pass] =
            keep(streams_, model_->runStages({stage, stage + 1}, model_->batchOf(passes_[pass]),
                                             fetch(streams[stage][pass], stage > 0), job));
      }
      job.report(stages.shareUpTo(stage + 1) / 5);
    }
    for (std::size_t done = 0; done < stages.end; ++done) {
      const std::size_t stage = stages.end - 1 - done;
      for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
        const Array gradient = runAndBack(stage, pass, fetch(streams[stage][pass], stage > 0),
                                          fetch(streams[stage + 1][pass], done > 0), job);
        streams[stage][pass] = stage > 0 ? keep(streams_, gradient) : RowStore::Entry();
      }
      for (std::size_t index = 0; index < model_->layers().size(); ++index) {
        if (seen_.contains(model_->layers()[index].inputSite)) {
          scoreLayer(index, job);
        }
      }
      seen_.clear();
      operands_.clear();
      job.report((1 + 4 * stages.shareUpTo(done + 1)) / 5);
    }
    return {sums_.quality(), harms_, energies_};
  }

private:
  RowStore::Entry keep(RowStore& store, const Array& values) const {
    return store.add(SiteInput{values}.read(model_->compute()), values.extents.columns);
  }

  Array fetch(const RowStore::Entry& entry, bool exists) const {
    return exists ? model_->compute().arrayOf(streams_.read(entry), entry.extents) : Array();
  }

  Array drawnGradientOf(const Batch& batch, const Array& outputs, std::size_t pass) {
    const ModelData& data = model_->data();
    const RowScores scores = scoreOutputs(model_->compute(), data.task, batch, outputs);
    sums_.add(scores, scores);
    std::vector<float> values = model_->compute().read(outputs);
    const MatrixView rows = MatrixView::of(values, outputs.extents.columns);
    parallelFor(rows.rows, {}, [&](std::size_t row, std::size_t) {
      const std::uint32_t seed = mixBits(mixBits(pass + 1) + static_cast<std::uint32_t>(row));
      if (row >= scores.losses.size()) {
        std::ranges::fill(rows.row(row), 0);
      } else {
        (data.isSeries() ? drawSigns : drawGradient)(rows.row(row), seed);
      }
    });
    model_->compute().upload(std::as_bytes(std::span(values)), outputs);
    return outputs;
  }

  Array runAndBack(std::size_t stage, std::size_t pass, Array stream, Array gradient,
                   const Job& job) {
    const auto see = [this](std::size_t site, const SiteInput& input) {
      const std::string& name = model_->site(site).name;
      if (name.ends_with(".input") || name.ends_with(".grad_output")) {
        seen_[site].push_back(
            operands_.add(input.read(model_->compute()), input.values.extents.columns));
      }
    };
    const Batch batch = model_->batchOf(passes_[pass]);
    model_->net().sites().begin({.kind = Pass::Kind::DryRun});
    stream = model_->runStages({stage, stage + 1}, batch, std::move(stream), job, see);
    gradient = gradient ? gradient : drawnGradientOf(batch, stream, pass);
    stream = {};
    return model_->network().stage(stage).backward(std::move(gradient));
  }

  /// Returns each distinct plan of a site, with the recipes that have it.
  std::vector<std::vector<std::size_t>> recipesByPlan(std::size_t site) const {
    std::vector<OperandPlan> plans;
    std::vector<std::vector<std::size_t>> recipes;
    for (std::size_t index = 0; index < recipes_.size(); ++index) {
      const OperandPlan plan = planInference(recipes_[index], model_->site(site));
      const std::size_t place = std::ranges::find(plans, plan) - plans.begin();
      if (place == plans.size()) {
        plans.push_back(plan);
        recipes.emplace_back();
      }
      recipes[place].push_back(index);
    }
    return recipes;
  }

  std::vector<float> errorsAt(const Recipe& recipe, std::size_t site, const Parameter* weight,
                              const std::vector<float>& exact, const Extents& extents) const {
    const SiteId& id = model_->site(site);
    const SitePlan plan = planSite(recipe, id, RecipeUse::Inference);
    const OperandPlan own = planInference(recipe, id);
    std::vector<float> rounded = weight != nullptr && own.simulated
                                     ? model_->weights().loadPrepared(weight->name, extents, own)
                                     : std::vector<float>();
    if (rounded.empty()) {
      rounded = simulatedValues(afterSteps(plan.steps, id.name, id.role, exact, extents.columns),
                                extents, alongRows(plan.forward()));
    }
    return errorsOf(std::move(rounded), exact, plan.steps, id.role, extents.columns);
  }

  void addHarm(std::span<const std::size_t> recipes, std::size_t layer, double LayerHarm::* part,
               double squares) {
    const double harm = squares / 2 / static_cast<double>(sums_.quality().count);
    for (const std::size_t recipe : recipes) {
      harms_[recipe][layer].*part += std::isnan(harm) ? kInfinity : harm;
    }
  }

  void addNoise(std::span<const std::size_t> recipes, std::size_t layer, double LayerHarm::* part,
                std::span<const float> errors) {
    const double noise = energyOf(errors);
    for (const std::size_t recipe : recipes) {
      harms_[recipe][layer].*part += noise;
    }
  }

  void scoreLayer(std::size_t index, const Job& job) {
    const LayerEntry& layer = model_->layers()[index];
    const std::size_t outputs = layer.weight->extents.rows;
    const std::size_t inputs = layer.weight->extents.columns;
    const std::vector<RowStore::Entry>& seen = seen_[layer.inputSite];
    const std::vector<RowStore::Entry>& gradients = seen_[layer.gradientSite];
    std::vector<float> weights = model_->weightsOf(layer);

    energies_[index].weights = energyOf(weights);
    std::vector<double> byChannel(inputs);
    const auto ofInput = recipesByPlan(layer.inputSite);
    for (std::size_t pass = 0; pass < seen.size(); ++pass) {
      job.check();
      std::vector<float> gradient = operands_.read(gradients[pass]);
      gradient = productOf(MatrixView::of(gradient, outputs), MatrixView::of(weights, inputs));
      const std::vector<float> exact = operands_.read(seen[pass]);
      addInputEnergy(exact, byChannel, energies_[index]);
      for (const std::vector<std::size_t>& alike : ofInput) {
        const std::vector<float> errors =
            errorsAt(recipes_[alike.front()], layer.inputSite, nullptr, exact, seen[pass].extents);
        addHarm(alike, index, &LayerHarm::input, squaredRowProducts(gradient, errors, inputs));
        addNoise(alike, index, &LayerHarm::inputNoise, errors);
      }
    }
    nameStrongestChannels(std::move(byChannel), energies_[index]);

    const auto ofWeights = recipesByPlan(layer.weightSite);
    const std::size_t atOnce = divideRoundingUp(kHeldErrors, weights.size());
    IndexRange{0, ofWeights.size()}.forEachPiece(atOnce, [&](IndexRange plans) {
      std::vector<std::vector<float>> errors;
      for (std::size_t plan = plans.begin; plan < plans.end; ++plan) {
        job.check();
        errors.push_back(errorsAt(recipes_[ofWeights[plan].front()], layer.weightSite, layer.weight,
                                  weights, layer.weight->extents));
        addNoise(ofWeights[plan], index, &LayerHarm::weightNoise, errors.back());
      }
      for (std::size_t pass = 0; pass < seen.size(); ++pass) {
        std::vector<float> gradient = operands_.read(gradients[pass]);
        std::vector<float> exact = operands_.read(seen[pass]);
        gradient = productOf(MatrixView::of(gradient, outputs).transposed(),
                             MatrixView::of(exact, inputs));
        for (std::size_t plan = plans.begin; plan < plans.end; ++plan) {
          addHarm(ofWeights[plan], index, &LayerHarm::weights,
                  squaredRowProducts(gradient, errors[plan - plans.begin], inputs));
        }
      }
    });
  }

  LoadedModel* model_;
  std::vector<Sample> passes_;
  std::span<const Recipe> recipes_;
  QualitySums sums_;
  RowStore streams_;
  RowStore operands_;
  /// The inputs and the outputs' gradients of the current stage's layers, by site and pass.
  std::map<std::size_t, std::vector<RowStore::Entry>> seen_;
  std::vector<std::vector<LayerHarm>> harms_;
  std::vector<LayerEnergy> energies_;
};

}  // namespace

Workload gradientWorkload(const LoadedModel& model) {
  std::size_t largest = 0;
  for (const LayerEntry& layer : model.layers()) {
    largest = std::max(largest, layer.weight->extents.count());
  }
  return {.wholeHead = true,
          .goesBack = true,
          .streams = 3,
          .otherBytes = kFloatSize * (std::min(kHeldErrors, 16 * largest) + 3 * largest)};
}

GradientScores scoreByGradients(LoadedModel& model, const Sample& sample,
                                std::span<const Recipe> recipes, const Job& job) {
  model.requireRoom({gradientWorkload(model)});
  return GradientScorer(model, sample, recipes).run(job);
}

}  // namespace taper
