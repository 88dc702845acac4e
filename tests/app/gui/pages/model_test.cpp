#include <QPushButton>
#include <QSlider>

#include <gmock/gmock.h>

#include "engine/evaluation/evaluation.h"
#include "engine/recipe/presets.h"
#include "tests/support/window_test.h"
#include "widgets/charts/chart_view.h"

namespace taper {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Counts the presses of the mouse, and the keys that are typed outside file dialogs.
class InputCounter : public QObject {
public:
  InputCounter() { qApp->installEventFilter(this); }

  int clicks = 0;
  int keys = 0;

protected:
  bool eventFilter(QObject* /*watched*/, QEvent* event) override {
    const bool isInDialog =
        qobject_cast<QFileDialog*>(QApplication::activeModalWidget()) != nullptr;
    clicks += event->type() == QEvent::MouseButtonPress && event->spontaneous() ? 1 : 0;
    keys += event->type() == QEvent::KeyPress && !isInDialog ? 1 : 0;
    return false;
  }
};

class ModelWindow : public WindowTest {
protected:
  void dropModel() {
    drop(tiny / "gpt2");
    drop(tiny / "ids.npy");
    settle();
  }

  void clickCell(double layer, double row) const {
    auto* view = find<ChartView>("Harm map");
    QTest::mouseClick(view, Qt::LeftButton, {}, view->positionOf(layer, row));
  }

  CellGrid cells() const { return *find<ChartView>("Harm map")->chart().cells; }
  Point mixturePoint() const {
    const Chart chart = find<ChartView>("Frontier")->chart();
    return std::ranges::find(chart.series, "≈ Now", &Series::name)->points.at(0);
  }

  const Path tiny = Path(TAPER_FIXTURES) / "models";
};

TEST_F(ModelWindow, AFolderBecomesACheckpointAndAReportInTwelveClicks) {
  const InputCounter input;
  int dialogs = 0;
  const auto pick = [&](const Path& path) {
    willPick(path);
    ++dialogs;
  };
  pick(tiny / "gpt2");
  click("Open a model…");
  drop(tiny / "ids.npy");
  settle();
  clickCell(1, 2);
  auto* slider = find<QSlider>("Bits");
  QTest::mouseClick(slider, Qt::LeftButton, {},
                    slider->rect().center() + QPoint(slider->width() / 3, 0));
  click("Measure");
  settle();
  click("Export mixture");
  settle();
  pick(folder / "small");
  click("Choose a folder…");
  settle();
  pick(folder / "decision");
  click("Report…");
  settle();

  // Each dialog takes a click to confirm, and the drop takes one.
  EXPECT_GE(input.clicks, 7);
  EXPECT_LE(input.clicks + dialogs + 1, 12);
  EXPECT_EQ(input.keys, 0);
  EXPECT_EQ(message(), "");
  const std::string report = contentOf(folder / "decision.html");
  EXPECT_THAT(report, AllOf(HasSubstr("Recommendation"), HasSubstr("taper export")));

  // The checkpoint has the KL that was measured.
  LoadedModel saved(
      {folder / "small", tiny / "ids.npy", {.windows = 16, .reference = tiny / "gpt2"}},
      cpuDevice(), {});
  const double divergence = evaluate(saved, {}, {}, {}).scores.back().quality.divergence;
  EXPECT_THAT(label("Mixture"), HasSubstr(fmt::format("· KL {:.3g}", divergence)));
}

TEST_F(ModelWindow, TheMapsCellsAddUpToTheHeadline) {
  dropModel();
  const CellGrid grid = cells();
  EXPECT_EQ(grid.width, 2);
  EXPECT_EQ(grid.names.at(2 * grid.width + 1), "transformer.h.1.mlp.c_fc");
  const double sum = std::reduce(grid.values.begin(), grid.values.end(), 0.0);
  EXPECT_NEAR(mixturePoint().y, sum, 0.1 * sum);
  EXPECT_THAT(label("Headline"), HasSubstr(fmt::format("KL of ≈{:.3g}", mixturePoint().y)));
}

TEST_F(ModelWindow, MoreBitsNeverPredictMoreHarm) {
  dropModel();
  auto* slider = find<QSlider>("Bits");
  double before = kInfinity;
  for (int step = slider->minimum() + 1; step <= slider->maximum(); step += 100) {
    slider->setValue(step);
    EXPECT_LE(mixturePoint().x, step / 100.0);
    EXPECT_LE(mixturePoint().y, 1.001 * before);
    before = mixturePoint().y;
  }
}

TEST_F(ModelWindow, AClickExplainsALayerAndACureDoesWhatItSays) {
  dropModel();
  clickCell(1, 2);
  settle();
  EXPECT_THAT(label("Layer diagnosis"), HasSubstr("transformer.h.1.mlp.c_fc causes"));
  const Chart staircase = find<ChartView>("Layer staircase")->chart();
  EXPECT_THAT(staircase.subtitle, HasSubstr("transformer.h.1.mlp.c_fc"));
  EXPECT_EQ(staircase.series.at(1).name, "Best scale");

  const double before = mixturePoint().y;
  const double gain = std::stod(cell("Cures", "hif8 in BF16", "Gain").substr(std::strlen("≈")));
  auto* cures = find<QAbstractItemView>("Cures");
  cures->setCurrentIndex(cures->model()->index(0, 0));
  QTest::keyClick(cures, Qt::Key_Return);
  EXPECT_NEAR(100 * (1 - mixturePoint().y / before), gain, 0.01);
}

TEST_F(ModelWindow, TheKeysPaintAndMeasuringTakesTheEstimatesMarkAway) {
  dropModel();
  const Point before = mixturePoint();
  find<QComboBox>("Brush")->setCurrentText("hif8 in BF16");
  clickCell(0, 0);
  QTest::keyClick(find<ChartView>("Harm map"), Qt::Key_Right);
  QTest::keyClick(find<ChartView>("Harm map"), Qt::Key_Space);
  EXPECT_EQ(find<ChartView>("Harm map")->chart().series.at(0).points.size(), 2);
  EXPECT_GT(mixturePoint().x, before.x);
  EXPECT_THAT(label("Mixture"), HasSubstr("≈"));

  press(Qt::Key_M, Qt::ControlModifier);
  settle();
  EXPECT_THAT(label("Mixture"), Not(HasSubstr("≈")));
  EXPECT_EQ(find<QListWidget>("Run recipes")->findItems("hif8 mixed", Qt::MatchStartsWith).size(),
            1);
  click("Reset mixture");
  EXPECT_EQ(mixturePoint().y, before.y);
}

TEST_F(ModelWindow, StepsJoinTheCuresAndCanBeMeasured) {
  goTo("Evaluate");
  type("Model Context", "8");
  goTo("Model");
  tickOnly("Quality recipes", {"hif8"});
  dropModel();
  click("Try steps");
  settle();
  find<QComboBox>("Brush")->setCurrentText("hif8 gptq");
  clickCell(0, 0);
  click("Measure");
  settle();
  EXPECT_EQ(message(), "");
  goTo("Evaluate");
  EXPECT_THAT(label("Model notes"), HasSubstr("measured on the second"));
}

TEST_F(ModelWindow, SelectingARivalShowsTheMixtureThatWasMeasured) {
  window.open({{tiny / "llama", tiny / "ids.npy"}});
  settle();
  find<QSlider>("Bits")->setValue(860);
  click("Measure");
  settle();
  auto* recipes = find<QListWidget>("Quality recipes");
  recipes->setCurrentItem(recipes->findItems("int8", Qt::MatchExactly).at(0));
  settle();
  EXPECT_THAT(label("Headline"), AllOf(HasSubstr("llama, int8"), Not(HasSubstr("≈"))));
}

TEST_F(ModelWindow, AStrokePaintsEveryCellOnItsWayAndTheEraserTakesItOff) {
  dropModel();
  const double before = mixturePoint().x;
  auto* view = find<ChartView>("Harm map");
  const auto stroke = [&](const QString& brush) {
    find<QComboBox>("Brush")->setCurrentText(brush);
    const QPoint end = view->positionOf(0, 3.3);
    QTest::mousePress(view, Qt::LeftButton, {}, view->positionOf(0, -0.3));
    QMouseEvent move(QEvent::MouseMove, end, view->mapToGlobal(end), Qt::NoButton, Qt::LeftButton,
                     {});
    QApplication::sendEvent(view, &move);
    QTest::mouseRelease(view, Qt::LeftButton, {}, end);
  };
  stroke("hif8 in BF16");
  EXPECT_EQ(view->chart().series.at(0).points.size(), 4);
  stroke("Eraser");
  EXPECT_EQ(mixturePoint().x, before);
}

TEST_F(ModelWindow, ARecipeThatTheTargetCannotRunStartsFromItsNearest) {
  drop(tiny / "llama");
  drop(tiny / "ids.npy");
  auto* recipes = find<QListWidget>("Quality recipes");
  recipes->setCurrentItem(recipes->findItems("int8", Qt::MatchExactly).at(0));
  choose("Map target", "compressed");
  settle();
  EXPECT_THAT(label("Headline"), HasSubstr("int8 channel costs"));
}

TEST_F(ModelWindow, AnotherModelIsNeverMeasuredWithTheMapsWeights) {
  dropModel();
  goTo("Evaluate");
  drop(tiny / "llama");
  trigger("Measure the mixture");
  EXPECT_THAT(message(), HasSubstr("no map of this model"));
}

TEST_F(ModelWindow, AModelThatCannotRunStillOpensAsTensors) {
  writeWholeFile(folder / "config.json", R"({"model_type": "unheard-of"})");
  drop(folder / "");
  settle();
  EXPECT_EQ(page(), "Tensors");
  EXPECT_TRUE(treeRow("spiky").isValid());
  goTo("Model");
  settle();
  EXPECT_THAT(message(), HasSubstr("unheard-of"));
}

}  // namespace
}  // namespace taper
