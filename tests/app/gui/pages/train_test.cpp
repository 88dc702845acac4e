#include <QComboBox>
#include <QListWidget>
#include <QSpinBox>
#include <QTabWidget>

#include "tests/support/window_test.h"
#include "widgets/charts/chart_view.h"
#include "widgets/tensors/tensor_tree.h"

namespace taper {
namespace {

using testing::HasSubstr;

class TrainWindow : public WindowTest {
protected:
  TrainWindow() {
    goTo("Train");
    settle();
    for (const auto& [field, text] : {std::pair("Train Layers", "1"),
                                      {"Train Width", "32"},
                                      {"Train Context", "16"},
                                      {"Train Steps", "400"},
                                      {"Train Batch", "32"}}) {
      type(field, text);
    }
  }

  void trainUntil(int step) {
    find<QSpinBox>("Pause at")->setValue(step);
    click(find<QAbstractButton>("Pause")->isEnabled() ? "Pause" : "Train");
    settle();
  }

  Chart shown(const QString& name) const { return find<ChartView>(name)->chart(); }

  double lossOf(const QString& recipe) const {
    return std::stod(cell("Train figures", recipe, "Loss"));
  }
};

TEST_F(TrainWindow, ItOpensOnRecipesThatPeopleTrainWith) {
  trainUntil(1);
  std::vector<std::string> names;
  for (int row = 0; row < find<QListWidget>("Run recipes")->count(); ++row) {
    names.push_back(find<QListWidget>("Run recipes")->item(row)->text().toStdString());
  }
  EXPECT_THAT(names, testing::ElementsAre("fp32", "bf16", "hif8", "fp8"));
}

TEST_F(TrainWindow, AStalledRunIsExplainedAndRecoversWhenItsScalingChanges) {
  tickOnly("Run recipes", {"fp32", "hif8", "e4m3-cast"});
  // A model this small does better without the second warm-up.
  EXPECT_EQ(find<QComboBox>("Train After a change")->currentText(), "restart");
  choose("Train After a change", "continue");
  trainUntil(150);
  EXPECT_THAT(label("Train caption"), HasSubstr("Step 150 of 400"));
  EXPECT_THAT(label("Diagnosis"), AllOf(HasSubstr("e4m3-cast lags"), HasSubstr("scaling=tensor")));
  const double lag = lossOf("e4m3-cast") - lossOf("fp32");

  find<QListWidget>("Run recipes")->setCurrentRow(2);
  type("Run Scaling", "tensor");
  click("Step");
  settle();
  EXPECT_THAT(label("Train caption"), HasSubstr("Step 151 of 400"));
  EXPECT_EQ(shown("Loss").series.back().points.at(0).note, "e4m3-cast: scaling tensor");
  trainUntil(160);
  EXPECT_EQ(cell("Train figures", "e4m3-cast", "State"), "recovering");
  trainUntil(0);
  EXPECT_LT(lossOf("e4m3-cast") - lossOf("fp32"), lag / 2);
  EXPECT_EQ(find<QAbstractButton>("Train")->text(), "Train");
  EXPECT_LT(shown("Underflow").series.back().points.back().y, 1);
}

TEST_F(TrainWindow, TheTargetOfAllTensorsNamesThatOfGradientsWhereItDiffers) {
  find<QListWidget>("Run recipes")->setCurrentRow(2);
  EXPECT_EQ(find<QComboBox>("Run Target")->currentText(), "15, gradients 224");
  type("Run Target", "100");
  EXPECT_EQ(find<QComboBox>("Run Target")->currentText(), "100");
}

TEST_F(TrainWindow, AStepOpensInTheExplorerAndACheckpointResumes) {
  type("Seed list", "1, 2");
  trainUntil(20);
  EXPECT_TRUE(shown("Loss").series[0].points[0].band);
  willPick(folder / "runs.safetensors");
  trigger("Save a checkpoint…");
  trainUntil(30);
  const double expected = lossOf("hif8");
  click("Explore step");
  settle();
  EXPECT_THAT(shown("Worst tensors").subtitle, HasSubstr("Step 30 of "));

  trigger("Train");
  click("Train");
  willPick(folder / "runs.safetensors");
  trigger("Resume from a checkpoint…");
  settle();
  EXPECT_THAT(label("Train caption"), HasSubstr("Step 20 of 400"));
  trainUntil(30);
  EXPECT_EQ(lossOf("hif8"), expected);
}

TEST_F(TrainWindow, ARefusedCheckpointLeavesTheTrainingToGoOn) {
  trainUntil(5);
  willPick(model);
  trigger("Resume from a checkpoint…");
  settle();
  EXPECT_THAT(message(), HasSubstr("is not a checkpoint"));
  trainUntil(8);
  EXPECT_THAT(label("Train caption"), HasSubstr("Step 8 of 400"));
  EXPECT_EQ(find<QListWidget>("Run recipes")->count(), 4);
}

TEST_F(TrainWindow, ACheckpointIsSavedThoughAnotherTrainingStartsAtOnce) {
  trainUntil(5);
  for (int step = 0; step < 20; ++step) {
    find<QAbstractButton>("Step")->click();
  }
  willPick(folder / "runs.safetensors");
  trigger("Save a checkpoint…");
  find<QAbstractButton>("Train")->click();
  find<QAbstractButton>("Train")->click();
  settle();
  EXPECT_TRUE(std::filesystem::exists(folder / "runs.safetensors"));
}

TEST_F(TrainWindow, RefusedDataLeavesTheLastResultsAndClosingInMidRunIsSafe) {
  trainUntil(5);
  click("Train");
  std::ofstream(folder / "short.txt") << "To be";
  drop(folder / "short.txt");
  click("Train");
  settle();
  EXPECT_THAT(message(), HasSubstr("short.txt: has 5 characters, too few"));
  EXPECT_THAT(label("Train caption"), HasSubstr("Step 5 of 400"));

  find<QLineEdit>("Data")->clear();
  find<QSpinBox>("Pause at")->setValue(0);
  click("Train");
  EXPECT_TRUE(QTest::qWaitFor([this] { return find<QAbstractButton>("Pause")->isEnabled(); }));
  EXPECT_EQ(message(), "");
}

TEST_F(WindowTest, TheMemoryPageFollowsItsChoices) {
  goTo("Memory");
  settle();
  EXPECT_EQ(cell("Memory figures", "hif8", "Fits"), "yes");
  type("Memory ZeRO stage", "0");
  settle();
  // 6,738,415,616 parameters, with two FP32 moments each.
  EXPECT_EQ(cell("Memory figures", "hif8", "Optimizer"), "53.9 GB");
  EXPECT_EQ(cell("Memory figures", "hif8", "Fits"), "no");
  type("Memory Tensor shards", "5");
  settle();
  EXPECT_THAT(find<QLabel>("Memory notes")->text().toStdString(),
              HasSubstr("5 tensor shards do not divide"));
  EXPECT_TRUE(find<ChartView>("By kind")->chart().series.empty());
}

TEST_F(WindowTest, TheMemoryPageCountsTheCacheOfAServedModel) {
  goTo("Memory");
  settle();
  choose("Memory Job", "inference");
  settle();
  // Each of 4,096 tokens has 4,096 keys and as many values in each of 32 layers.
  EXPECT_EQ(cell("Memory figures", "bf16", "KV cache"), "2.1 GB");
  EXPECT_EQ(cell("Memory figures", "bf16", "Weights"), "13.5 GB");
}

TEST_F(WindowTest, AFolderOfDumpsIsReplayedAndItsGapsAreNamed) {
  std::filesystem::create_directory(folder / "dumps");
  for (const int step : {10, 20, 40, 50, 53}) {
    writeFile(folder / "dumps" / fmt::format("step{}.npz", step),
              {floatTensor("x", {2}, {1, static_cast<float>(step)})});
  }
  drop(folder / "dumps");
  settle();
  emit window.findChild<TensorTree*>()->tensorSelected(0);
  find<QTabWidget>("Tensor charts")->setCurrentIndex(4);
  settle();
  const Chart chart = find<ChartView>("Replay")->chart();
  EXPECT_THAT(chart.subtitle, HasSubstr("Missing steps: 30. Dumps are 10 steps apart"));
  EXPECT_EQ(chart.series.at(0).points.at(2).y, 15.0 / 40);
  EXPECT_EQ(chart.series.at(1).points.at(2).y, 15.0 / 20);
  // A period of ten steps is one dump.
  EXPECT_EQ(chart.series.at(3).points.at(2).y, 15.0 / 40);
}

}  // namespace
}  // namespace taper
