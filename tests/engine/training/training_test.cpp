#include "engine/training/checkpoint.h"
#include "engine/training/diagnosis.h"
#include "engine/training/train_charts.h"
#include "tests/support/small_training.h"

namespace taper {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Trainer : public testing::Test, public SmallTraining {
protected:
  /// Everything that a later step depends on, or that a chart shows, but for times.
  static void expectSame(Training& found, Training& expected) {
    for (std::size_t index = 0; index < expected.runs().size(); ++index) {
      auto& one = found.runs()[index];
      auto& other = expected.runs()[index];
      EXPECT_EQ(lossesOf(one.record()), lossesOf(other.record()));
      EXPECT_EQ(one.record().result->loss, other.record().result->loss);
      EXPECT_EQ(one.record().marks.size(), other.record().marks.size());
      for (std::size_t array = 0; array < other.arrays().size(); ++array) {
        EXPECT_EQ(one.compute().read<std::uint8_t>(*one.arrays()[array].array),
                  other.compute().read<std::uint8_t>(*other.arrays()[array].array))
            << other.arrays()[array].name;
      }
    }
    for (const TrainChartKind kind :
         {TrainChartKind::Loss, TrainChartKind::Validation, TrainChartKind::Scales}) {
      EXPECT_EQ(chartCsv(trainChart(found.record(), kind, "*")),
                chartCsv(trainChart(expected.record(), kind, "*")));
    }
  }

  /// With all that has a state.
  TrainRequest eventful(const std::string& model) const {
    TrainRequest result =
        request({"fp32", "hif8-delayed,protection=4", "hif8-paper", "fp16,loss-scale=dynamic:3",
                 "fp8,timing=momentum,scaling=block:8,rounding=stochastic",
                 "hif8-lean,store-block=32", "nvfp4", "hif4,store-weights=e4m3"},
                {{"model", model},
                 {"ema", "0.9"},
                 {"accumulate", "2"},
                 {"after-change", model == "ffn" ? "continue" : "restart"}});
    result.seeds = {4, 5};
    result.spikes = {{11}};
    result.changes = {{7, "margin=1"}, {14, "store-momentum=bf16"}, {20, "mode=pure"}};
    return result;
  }
};

TEST_F(Trainer, TheSameSeedGivesTheSameRunWhateverRunsBesideIt) {
  TrainRequest several = request({"fp32", "hif8,rounding=stochastic"});
  several.seeds = {1, 0};
  const TrainingRecord beside = recordOf(several);
  const TrainingRecord alone = recordOf(request({"hif8,rounding=stochastic"}));
  EXPECT_EQ(lossesOf(beside.runs[3]), lossesOf(alone.runs[0]));
  EXPECT_NE(lossesOf(beside.runs[2]), lossesOf(alone.runs[0]));
  // The same weights and batches, in another format.
  EXPECT_THAT(lossesOf(beside.runs[3]),
              testing::Pointwise(testing::FloatNear(0.01), lossesOf(beside.runs[1])));
}

TEST_F(Trainer, AResumedRunEqualsAnUnbrokenOne) {
  for (const auto& [model, name] : {std::pair("transformer", "saved.safetensors"),
                                    {"conv", "saved.npz"},
                                    {"ffn", "saved.h5"}}) {
    SCOPED_TRACE(model);
    Training unbroken(eventful(model), cpuDevice(), {});
    advanceTo(unbroken, 30);
    auto broken = std::make_unique<Training>(eventful(model), cpuDevice(), Job());
    // Before any step, just before a change, under protection, as it ends, and after the last step.
    for (const std::size_t step : {0, 7, 13, 16, 30}) {
      advanceTo(*broken, step);
      saveCheckpoint(*broken, folder / name);
      broken = resumeTraining(folder / name, checkpointRequest(folder / name), cpuDevice(), {});
    }
    expectSame(*broken, unbroken);
    EXPECT_GT(unbroken.runs()[2].record().count(Mark::Kind::Protection), 0);
  }
}

TEST_F(Trainer, DumpsAndCancellationsLeaveNoTrace) {
  Training untouched(eventful("conv"), cpuDevice(), {});
  advanceTo(untouched, 30);
  Training watched(eventful("conv"), cpuDevice(), {});
  std::stop_source stop;
  stop.request_stop();
  while (!watched.isOver()) {
    for (std::size_t run = 0; run < watched.runs().size(); ++run) {
      watched.dump(run);
    }
    EXPECT_THROW(watched.advance({stop.get_token()}), Cancelled);
    watched.advance({});
  }
  expectSame(watched, untouched);
}

TEST_F(Trainer, AccumulatedBatchesGiveTheStepOfOneLargeBatch) {
  const TrainingRecord large = recordOf(request({"fp32"}, {{"batch", "8"}}));
  const TrainingRecord small = recordOf(request({"fp32"}, {{"batch", "2"}, {"accumulate", "4"}}));
  EXPECT_THAT(lossesOf(small.runs[0]),
              testing::Pointwise(testing::FloatNear(1e-4), lossesOf(large.runs[0])));
  EXPECT_EQ(4 * small.runs[0].memory.savedActivations(), large.runs[0].memory.savedActivations());
}

TEST_F(Trainer, ProtectionSurvivesASpikeThatHarmsDelayedScaling) {
  TrainRequest wanted = request({"fp32", "hif8-delayed,protection=off", "hif8-delayed"},
                                {{"steps", "300"}, {"lr", "0.01"}});
  wanted.spikes = {{15, 1e12F}};
  const TrainingRecord record = recordOf(wanted);
  const float expected = record.runs[0].result->loss;
  EXPECT_GT(record.runs[1].result->loss, 1.05 * expected);
  EXPECT_NEAR(record.runs[2].result->loss, expected, 0.01 * expected);
  EXPECT_THAT(diagnosisTexts(record),
              ElementsAre(AllOf(HasSubstr("protection=off lags"), HasSubstr("earlier amax"))));
}

TEST_F(Trainer, ANanStopsItsRunAloneAndNamesTheFirstTensor) {
  TrainRequest wanted = request({"hif8", "e4m3-cast,overflow=ieee"});
  wanted.spikes = {{6}};
  const TrainingRecord record = recordOf(wanted);
  EXPECT_TRUE(record.runs[0].result);
  EXPECT_EQ(record.runs[1].steps.size(), 6);
  EXPECT_THAT(diagnosisTexts(record).back(),
              HasSubstr("NaN or Inf is blocks.0.ffn.down.grad_output, where"));

  Training training(request({"fp32"}), cpuDevice(), {});
  const std::vector<NamedArray> arrays = training.runs()[0].arrays();
  std::ranges::fill(
      std::ranges::find(arrays, "blocks.0.ffn_norm.weight", &NamedArray::name)->array->floats(),
      kFloatMax);
  training.advance({});
  EXPECT_TRUE(training.isOver());
  EXPECT_THAT(diagnosisTexts(training.record()),
              ElementsAre(HasSubstr("the forward pass has values that are not finite. The first "
                                    "tensor with NaN or Inf is blocks.0.ffn.up.input.")));
}

TEST_F(Trainer, ANanStopsARunWhoseFormatWouldHideIt) {
  TrainRequest wanted =
      request({"hif8,format=int8,mode=pure", "hif8,format=int8,loss-scale=static:1e9"});
  wanted.spikes = {{6, kInfinity}};
  const TrainingRecord record = recordOf(wanted);
  EXPECT_TRUE(record.runs[0].hasStopped());
  EXPECT_EQ(record.runs[1].count(Mark::Kind::Skipped), 1);
}

TEST_F(Trainer, ANewLossScaleDoesNotMeetScalesFromUnderTheOld) {
  TrainRequest wanted = request({"hif8-delayed,protection=off,loss-scale=static:1e15"});
  wanted.changes = {{5, "loss-scale=none"}};
  const TrainingRecord changed = recordOf(wanted);
  EXPECT_NEAR(changed.runs[0].result->loss, recordOf(request({"hif8"})).runs[0].result->loss, 0.01);
}

// AdamW's first update moves a weight by the learning rate, whatever its gradient.
TEST_F(Trainer, AfterAChangeTheOptimizerCanStartAfreshWithAWarmUp) {
  const auto greatestMove = [this](const std::string& afterChange) {
    TrainRequest wanted = request({"hif8"}, {{"after-change", afterChange}, {"weight-decay", "0"}});
    wanted.changes = {{8, "scaling=channel"}};
    Training training(wanted, cpuDevice(), {});
    advanceTo(training, 8);
    auto& run = training.runs()[0];
    const std::vector<float> before = run.compute().read(*run.arrays()[0].array);
    advanceTo(training, 9);
    const std::vector<float> after = run.compute().read(*run.arrays()[0].array);
    float greatest = 0;
    for (std::size_t index = 0; index < after.size(); ++index) {
      greatest = std::max(greatest, std::abs(after[index] - before[index]));
    }
    return greatest;
  };
  EXPECT_NEAR(greatestMove("restart"), 2e-3 / 5, 1e-7);
  EXPECT_GT(greatestMove("continue"), 1e-3);
}

TEST_F(Trainer, ProtectionEndsAtTheStepAtWhichItIsTurnedOff) {
  TrainRequest wanted = request({"hif8-delayed"});
  wanted.spikes = {{12}};
  wanted.changes = {{15, "protection=off"}};
  const TrainingRecord record = recordOf(wanted);
  const std::size_t site = sitesNamed(record.sites, "blocks.0.ffn.up.weight").at(0);
  EXPECT_EQ(record.runs[0].sites[14]->bySite[site].encoded, 0);
  EXPECT_GT(record.runs[0].sites[15]->bySite[site].encoded, 0);
}

TEST_F(Trainer, SkippingUnderRememberedScalesCallsForAMarginAndNotALossScale) {
  EXPECT_THAT(diagnosisTexts(recordOf(request({"fp8,timing=delayed:1,loss-scale=static:8"}))),
              ElementsAre(AllOf(HasSubstr("skipped"), HasSubstr("a larger margin"))));
}

TEST_F(Trainer, TheChartOfNormsShowsASingleSpike) {
  TrainRequest wanted = request({"fp32"}, {{"steps", "500"}});
  wanted.spikes = {{7, 1e6F}};
  Training training(wanted, cpuDevice(), {});
  advanceTo(training, 10);
  const TrainingRecord record = training.record();
  EXPECT_EQ(trainChart(record, TrainChartKind::GradientNorm, "").series[0].points.at(1).y,
            record.runs[0].steps[7].gradientNorm);
}

TEST_F(Trainer, ASkippedStepChangesNoWeightAndSaturationCounts) {
  Training training(request({"e4m3-cast,loss-scale=static:1e9", "mxfp8,loss-scale=static:1e9"}),
                    cpuDevice(), {});
  auto& run = training.runs()[0];
  const std::vector<float> before = run.compute().read(*run.arrays()[0].array);
  advanceTo(training, 3);
  EXPECT_EQ(run.record().count(Mark::Kind::Skipped), 3);
  EXPECT_EQ(run.compute().read(*run.arrays()[0].array), before);
  // MX clips the top of its blocks at any loss scale.
  EXPECT_EQ(training.runs()[1].record().count(Mark::Kind::Skipped), 0);
}

TEST_F(Trainer, TheMemoryModelIsWithinFivePercentOfTheMeasuredPeak) {
  const FieldTexts byDefault{
      {"layers", "4"}, {"width", "128"}, {"heads", "4"}, {"context", "64"}, {"batch", "16"}};
  for (FieldTexts choices : std::vector<FieldTexts>{
           {},
           {{"ffn", "recompute"}, {"optimizer", "sgd"}},
           {{"ffn", "unfused"}, {"activation", "swiglu"}, {"layers", "2"}, {"ema", "0.9"}},
           {{"context", "256"}, {"width", "32"}, {"batch", "4"}, {"layers", "2"}},
           {{"model", "conv"}, {"layers", "2"}, {"width", "32"}, {"batch", "32"}},
           {{"model", "ffn"}, {"block", "64x256"}, {"batch", "512"}}}) {
    choices.insert(byDefault.begin(), byDefault.end());
    std::vector<std::string> recipes{"fp32", "bf16", "hif8", "mxfp8", "hif8-delayed,mode=pure",
                                     "nvfp4"};
    // Reading BF16 weights takes a buffer of fixed size, which the smallest models would feel.
    if (!choices.contains("model")) {
      recipes.emplace_back("hif8-lean");
    }
    Training training(request(recipes, choices), cpuDevice(), {});
    training.advance({});
    const TrainingRecord record = training.record();
    for (const RunRecord& run : record.runs) {
      EXPECT_NEAR(record.recipes[run.recipe].predictedPeak / static_cast<double>(run.memory.peak),
                  1, 0.05)
          << record.recipes[run.recipe].name << " " << testing::PrintToString(choices);
    }
    if (choices.at("batch") == "32" || choices == byDefault) {
      EXPECT_LE(100 * record.runs[2].memory.savedActivations(),
                45 * record.runs[0].memory.savedActivations());
    }
  }
}

TEST(LossScaler, HalvesOnOverflowAndDoublesAfterAWindow) {
  const LossScaling rule = LossScaling::dynamic(2);
  LossScaler scaler = LossScaler::start(rule);
  std::vector<float> scales;
  for (const bool overflowed : {false, true, false, false, false, true}) {
    scaler.afterStep(rule, overflowed);
    scales.push_back(scaler.scale / 0x1p15F);
  }
  EXPECT_THAT(scales, ElementsAre(2, 1, 1, 2, 2, 1));
}

TEST(LossScaler, AdaptsItsWindowAfterThreeIncreasesOrThreeDecreasesInARow) {
  const LossScaling rule = LossScaling::adaptive();
  LossScaler scaler = LossScaler::start(rule);
  const auto windowAfter = [&](int steps, bool overflowed) {
    for (int step = 0; step < steps; ++step) {
      scaler.afterStep(rule, overflowed);
    }
    return scaler.window(rule);
  };
  EXPECT_EQ(windowAfter(59, false), 20);
  EXPECT_EQ(windowAfter(1, false), 50);
  EXPECT_EQ(scaler.scale, 0x1p35F);
  EXPECT_EQ(windowAfter(2, true), 50);
  EXPECT_EQ(windowAfter(50, false), 50);
  EXPECT_EQ(windowAfter(2, true), 50);
  EXPECT_EQ(windowAfter(1, true), 20);
  EXPECT_EQ(windowAfter(30, true), 1);
}

TEST(LayerGuard, StartsOnAJumpOfAmaxOrNormAndEndsAfterItsSteps) {
  const TrainingRules rules{.protectedSteps = 2};
  LayerGuard guard;
  for (int step = 0; step < 8; ++step) {
    EXPECT_EQ(guard.afterStep(rules, step < 3 ? 0.01F : 1, 1), 0);
  }
  EXPECT_EQ(LayerGuard(guard).afterStep(rules, 7, 7), 0);
  EXPECT_EQ(LayerGuard(guard).afterStep(rules, 1, 9), 9);
  EXPECT_EQ(LayerGuard(guard).afterStep({}, 100, 100), 0);
  EXPECT_EQ(guard.afterStep(rules, 100, 1), 100);
  guard.afterStep(rules, 1, 1);
  EXPECT_EQ(guard.stepsLeft, 1);
  guard.afterStep(rules, 1, 1);
  EXPECT_EQ(guard.stepsLeft, 0);
  EXPECT_EQ(guard.afterStep(rules, 50, 1), 50);
}

}  // namespace
}  // namespace taper
