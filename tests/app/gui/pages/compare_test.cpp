#include <QListWidget>
#include <QSlider>
#include <QTabWidget>

#include "tests/support/window_test.h"
#include "widgets/controls/table_view.h"

namespace taper {
namespace {

using testing::HasSubstr;

class CompareWindow : public WindowTest {
protected:
  CompareWindow() {
    goTo("Compare");
    settle();
  }

  std::string findings() const {
    return find<QLabel>("Findings")->text().remove(QChar(0x200B)).toStdString();
  }
};

TEST_F(CompareWindow, TheExampleNamesTheTanhFormAndPassesAfterItsFix) {
  click("Try an example");
  settle();
  EXPECT_THAT(findings(), AllOf(HasSubstr("blocks.0.act.output"), HasSubstr("the tanh form"),
                                HasSubstr("After the fix, PASS")));
  // The two forms are furthest apart, by 4.73e-4, at ±2.70.
  const Chart chart = find<ChartView>("Error against input")->chart();
  const Point worst = std::ranges::max(chart.series.at(0).points, {},
                                       [](const Point& own) { return std::fabs(own.y); });
  EXPECT_NEAR(std::fabs(worst.x), 2.70, 0.05);
  EXPECT_NEAR(std::fabs(worst.y), 4.73e-4, 2e-6);

  auto* layers = find<ChartView>("Error by layer");
  const Point last = layers->chart().series.at(2).points.back();
  QTest::mouseClick(layers, Qt::LeftButton, {}, layers->positionOf(last.x, last.y));
  settle();
  EXPECT_EQ(find<ChartView>("Error against input")->chart().subtitle, "head.output");

  type("Compare Absolute tolerance", "0.01");
  settle();
  EXPECT_THAT(findings(), Not(HasSubstr("FAIL")));
}

TEST_F(CompareWindow, DroppedDumpsAreComparedAndTheirNamesStayText) {
  writeFile(folder / "other.npz", {floatTensor("<b>odd</b>", {3}, {kNan, kInfinity, kNan})});
  drop(model);
  drop(folder / "other.npz");
  settle();
  EXPECT_THAT(findings(), AllOf(HasSubstr("&lt;b&gt;odd"), HasSubstr("NaN at [2]")));
  EXPECT_THAT(find<ChartView>("Error by layer")->chart().subtitle, HasSubstr("1 with NaN"));
  find<QTabWidget>("Comparison charts")->setCurrentWidget(find<TableView>("Compare figures"));
  EXPECT_EQ(cell("Compare figures", "<b>odd", "NaN"), "1 / 2");

  writeFile(folder / "other.npz", {floatTensor("stranger", {1}, {1})});
  click("Compare");
  settle();
  EXPECT_THAT(message(), HasSubstr("no tensor in common"));
  EXPECT_THAT(findings(), Not(HasSubstr("odd")));
}

class WatchWindow : public WindowTest {
protected:
  void writeStep(int step) {
    const Path path = folder / fmt::format("run/step-{}.safetensors", step);
    writeFile(path, {floatTensor("x", {2}, {1, static_cast<float>(step)})});
  }

  bool comesToShow(const std::string& text) {
    const bool shown = QTest::qWaitFor(
        [&] { return label("Watch caption").find(text) != std::string::npos; }, 20'000);
    QApplication::processEvents();
    settle();
    return shown;
  }
};

TEST_F(WatchWindow, StepsAppearAsTheyAreWrittenAndTheSliderFollowsUntilItIsMoved) {
  window.openOn("Watch", folder / "run");
  ASSERT_TRUE(comesToShow("0 dumped steps"));
  std::filesystem::create_directory(folder / "run");
  writeStep(10);
  writeStep(20);
  ASSERT_TRUE(comesToShow("2 dumped steps"));
  EXPECT_EQ(label("Shown step"), "Step 20, the newest");
  QTest::keyClick(find<QSlider>("Step"), Qt::Key_Left);

  writeStep(40);
  std::filesystem::rename(folder / "run/step-40.safetensors", folder / "whole");
  const std::string content = contentOf(folder / "whole");
  std::ofstream slow(folder / "run/step-40.safetensors", std::ios::binary);
  slow << content.substr(0, 20) << std::flush;
  ASSERT_TRUE(comesToShow("waiting for 1 file"));
  slow << content.substr(20);
  slow.close();
  ASSERT_TRUE(comesToShow("3 dumped steps"));
  EXPECT_EQ(label("Shown step"), "Step 10");
  EXPECT_EQ(find<ChartView>("Amax over time")->chart().series.at(0).points.at(2).y, 40);
  EXPECT_EQ(message(), "");

  click("Open this step");
  settle();
  EXPECT_EQ(window.explorer().document().workspace->dataset().title, "step-10.safetensors");
}

}  // namespace
}  // namespace taper
