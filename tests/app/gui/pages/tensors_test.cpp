#include <QAbstractItemModelTester>
#include <QSlider>
#include <QTabWidget>

#include "tests/support/window_test.h"
#include "widgets/tensors/tensor_tree_model.h"

namespace taper {
namespace {

using testing::HasSubstr;

TEST_F(WindowTest, TheSampleOpensFromTheFirstPageAndIsLabelledSynthetic) {
  goTo("Tensors");
  click("Try the sample");
  settle();
  EXPECT_THAT(find<ChartView>("Worst tensors")->chart().subtitle,
              HasSubstr("a training step on synthetic text"));
  EXPECT_EQ(cell("Whole-model figures", "HiF8", "Bits"), "8.00");
}

TEST_F(WindowTest, ADroppedFileIsRankedWorstFirstWithExactFigures) {
  const QAbstractItemModelTester tester(find<QTreeView>("Tensors")->model(),
                                        QAbstractItemModelTester::FailureReportingMode::Fatal);
  openModel();
  EXPECT_EQ(find<ChartView>("Worst tensors")->chart().y.categories.at(0), "spiky");
  EXPECT_EQ(cell("Whole-model figures", "HiF8", "Worst (dB)"), sqnr(spiky, "hif8", 15.0F / 8));
  EXPECT_EQ(cell("Whole-model figures", "HiF8", "NaN/Inf"), "2");
  EXPECT_EQ(treeRow("spiky")
                .siblingAtColumn(TensorTreeModel::ErrorColumn)
                .data()
                .toString()
                .toStdString(),
            sqnr(spiky, "hif8", 15.0F / 8));

  select("spiky");
  settle();
  EXPECT_EQ(shownSqnr("HiF8"), sqnr(spiky, "hif8", 15.0F / 8));
  EXPECT_EQ(shownSqnr("E4M3"), sqnr(spiky, "e4m3", 448.0F / 8));
  EXPECT_EQ(cell("Tensor figures", "HiF8", "Size"), "60.0 kB");
}

TEST_F(WindowTest, BestScaleStoresTheNumberThatItFound) {
  openModel();
  select("plain");
  settle();
  const double before = std::stod(shownSqnr("HiF8"));
  click("All");
  settle();
  const Tensor& tensor =
      (*window.explorer().document().workspace)[*window.explorer().selected()].tensor();
  const float scale = window.explorer().study().recipe.settingsFor(tensor).scale.value_or(0);
  EXPECT_EQ(shownSqnr("HiF8"), sqnr(plain, "hif8", scale));
  EXPECT_GT(std::stod(shownSqnr("HiF8")), before);
  press(Qt::Key_Z, Qt::ControlModifier);
  settle();
  EXPECT_EQ(std::stod(shownSqnr("HiF8")), before);
}

TEST_F(WindowTest, DraggingTheHistogramMovesTheScaleAndOneUndoTakesItBack) {
  openModel();
  select("spiky");
  settle();
  auto* picture = find<ChartView>("Precision");
  QTest::mousePress(picture, Qt::LeftButton, {}, picture->positionOf(1, 1));
  for (const double magnitude : {2, 4, 8}) {
    QTest::mouseMove(picture, picture->positionOf(magnitude, 1));
    settle();
  }
  QTest::mouseRelease(picture, Qt::LeftButton, {}, picture->positionOf(8, 1));

  const float scale = window.explorer().study().recipe.overrides.at(0).settings.scale.value_or(0);
  EXPECT_NEAR(scale, 8 * 15.0 / 8, 1);
  EXPECT_EQ(shownSqnr("HiF8"), sqnr(spiky, "hif8", scale));
  EXPECT_EQ(shownSqnr("E4M3"), sqnr(spiky, "e4m3", 448.0F / 8));

  press(Qt::Key_Z, Qt::ControlModifier);
  settle();
  EXPECT_EQ(shownSqnr("HiF8"), sqnr(spiky, "hif8", 15.0F / 8));
  press(Qt::Key_Y, Qt::ControlModifier);
  settle();
  EXPECT_EQ(shownSqnr("HiF8"), sqnr(spiky, "hif8", scale));
}

TEST_F(WindowTest, OneClickFindsABetterScale) {
  openModel();
  select("spiky");
  click("This tensor");
  settle();
  EXPECT_GT(std::stod(shownSqnr("HiF8")), std::stod(sqnr(spiky, "hif8", 15.0F / 8)) + 3);
  const std::string tuned = shownSqnr("HiF8");
  press(Qt::Key_Z, Qt::ControlModifier);
  click("All");
  settle();
  EXPECT_EQ(shownSqnr("HiF8"), tuned);
}

TEST_F(WindowTest, SettingsReachTheirScopeAndBadOnesAreExplained) {
  openModel();
  select("spiky");
  type("Format", "e3m4");
  settle();
  EXPECT_EQ(shownSqnr("E3M4"), sqnr(spiky, "e3m4", 15.5F / 8));

  choose("Scope", "Selected");
  find<QSlider>("Target slider")->setValue(0);
  settle();
  EXPECT_EQ(shownSqnr("E3M4"), sqnr(spiky, "e3m4", 1.0F / 8));
  select("scalar");
  settle();
  EXPECT_EQ(cell("Tensor figures", "E3M4", "Scale"), "5.167");

  type("Scaling", "blocky");
  EXPECT_THAT(message(), HasSubstr("scaling cannot be 'blocky'"));
}

TEST_F(WindowTest, VeryManyTensorsStartFoldedUntilAFilterNarrowsThem) {
  std::vector<Tensor> tensors;
  for (int index = 10'099; index >= 0; --index) {
    tensors.push_back(
        floatTensor(fmt::format("layers.{}.w{}", index / 100, index % 100), {1}, {1}));
  }
  writeFile(model, tensors);
  drop(model);
  const auto* tree = find<QTreeView>("Tensors");
  const auto group = [tree](int row) { return tree->model()->index(row, 0); };
  ASSERT_TRUE(QTest::qWaitFor([&] { return group(10).isValid(); }, 60'000));
  EXPECT_EQ(group(10).data(), "layers.10");
  EXPECT_TRUE(tree->isExpanded(group(0)));
  EXPECT_FALSE(tree->isExpanded(group(10)));

  press(Qt::Key_F, Qt::ControlModifier);
  QTest::keyClicks(QApplication::focusWidget(), "w7");
  EXPECT_EQ(tree->model()->rowCount(group(10)), 11);
  EXPECT_TRUE(tree->isExpanded(group(10)));
}

TEST_F(WindowTest, TheFilterNarrowsTheTreeAndTheFigures) {
  openModel();
  QTest::keyClicks(find<QLineEdit>("Filter"), "pik");
  settle();
  EXPECT_FALSE(treeRow("plain").isValid());
  EXPECT_EQ(cell("Whole-model figures", "E4M3", "Mean (dB)"), sqnr(spiky, "e4m3", 448.0F / 8));
  QTest::keyClicks(find<QLineEdit>("Filter"), "nothing");
  settle();
  EXPECT_EQ(find<ChartView>("Worst tensors")->chart().message, "There is no tensor to show.");
}

TEST_F(WindowTest, TheHeatMapJumpsToTheWorstElement) {
  spiky[45'678] = 4.25F * 8 / 7.5F;  // Halfway between two of the largest values.
  writeFile(model, {floatTensor("spiky", {3, 100, 200}, spiky)});
  openModel();
  select("spiky");
  find<QTabWidget>("Tensor charts")->setCurrentIndex(3);
  settle();
  click("Worst element");
  settle();
  const Chart map = find<ChartView>("Heat map")->chart();
  EXPECT_THAT(map.subtitle, HasSubstr("spiky[2, :, :]"));
  ASSERT_TRUE(map.cells);
  const float error = map.cells->values.at((28 - map.cells->firstRow) * map.cells->width + 78 -
                                           map.cells->firstColumn);
  EXPECT_NEAR(std::fabs(error), 0.5 / (15.0 / 8), 1e-5);
}

TEST_F(WindowTest, OddTensorsAreCountedAndEveryChartDraws) {
  openModel();
  for (const auto& [name, figure] : {std::pair{"zeros", "no signal"},
                                     {"empty", "no signal"},
                                     {"scalar", "lossless"},
                                     {"⚠ <b>odd</b>", "lossless"}}) {
    select(name);
    for (int tab = 0; tab < 4; ++tab) {
      find<QTabWidget>("Tensor charts")->setCurrentIndex(tab);
      settle();
      window.repaint();
    }
    EXPECT_EQ(shownSqnr("HiF8"), figure) << name;
    EXPECT_EQ(message(), "");
  }
  EXPECT_EQ(cell("Tensor figures", "HiF8", "NaN/Inf"), "2");
}

TEST_F(WindowTest, ATensorsChartsFitALaptopsScreen) {
  openModel();
  select("spiky");
  settle();
  EXPECT_LE(window.minimumSizeHint().height(), 700);
}

}  // namespace
}  // namespace taper
