#include <gmock/gmock.h>

#include "engine/study/study_file.h"
#include "tests/support/window_test.h"
#include "widgets/charts/chart_view.h"

namespace taper {
namespace {

using testing::HasSubstr;

class RunsWindow : public WindowTest {
protected:
  RunsWindow() {
    std::filesystem::copy(Path(TAPER_FIXTURES) / "models/ids.npy", folder / "ids.npy");
    goTo("Evaluate");
    drop(Path(TAPER_FIXTURES) / "models/gpt2");
    drop(folder / "ids.npy");
  }

  void evaluateOnly(const QString& recipe) {
    goTo("Evaluate");
    tickOnly("Quality recipes", {recipe});
    click("Evaluate");
    settle();
    goTo("Runs");
    settle();
  }
};

TEST_F(RunsWindow, FiguresShowTheirDifferenceFromTheBaseline) {
  evaluateOnly("fp8");
  QTest::keyClick(find<QAbstractItemView>("Runs"), Qt::Key_Down);
  click("Pin as baseline");
  evaluateOnly("int8");

  const double ratio =
      std::stod(cell("Runs", "int8", "KL")) / std::stod(cell("Runs", "fp8 (baseline)", "KL"));
  const std::string shown = cell("Runs", "int8", "KL");
  EXPECT_NEAR(std::stod(shown.substr(shown.find('(') + 1)), 100 * (ratio - 1), 0.5);
}

TEST_F(RunsWindow, HoldingBShowsTheBaselineAtTheSameZoom) {
  evaluateOnly("fp8");
  click("Pin as baseline");
  evaluateOnly("int8");
  goTo("Evaluate");
  auto* view = find<ChartView>("Divergence against size");
  QTest::keyClick(view, Qt::Key_Plus);
  const Chart own = view->chart();

  QTest::keyPress(view, Qt::Key_B);
  EXPECT_EQ(view->chart().series.at(0).name, "fp8");
  EXPECT_EQ(view->chart().y.range, own.y.range);
  QTest::keyRelease(view, Qt::Key_B);
  EXPECT_EQ(view->chart().series.at(0).name, "int8");
}

TEST_F(RunsWindow, RunsAndRecipesAreOnDiskWithoutSaving) {
  type("Model Context", "8");
  evaluateOnly("fp8");
  goTo("Memory");
  type("Plan Format", "e3m4");
  settle();
  press(Qt::Key_K, Qt::ControlModifier);
  settle();

  // The first window is still open, so this one finds what a crash would leave.
  std::filesystem::last_write_time(folder / "ids.npy", {});
  WindowDriver other;
  other.click("Reopen the last study");
  other.settle();
  EXPECT_EQ(other.page(), "Runs");
  EXPECT_EQ(other.find<QComboBox>("Model Context")->currentText(), "8");
  EXPECT_EQ(pathOf(other.find<QLineEdit>("Model data")->text()), folder / "ids.npy");
  EXPECT_THAT(other.cell("Runs", "fp8", "Run"), HasSubstr("eval (stale)"));
  EXPECT_THAT(other.cell("Runs", "bf16", "Run"), HasSubstr("memory"));
  EXPECT_EQ(other.find<QListWidget>("Watch recipes")->findItems("e3m4", Qt::MatchContains).size(),
            1);
}

TEST_F(RunsWindow, ANamedStudyTakesOverAndKeepsWhatACommandAdds) {
  evaluateOnly("fp8");
  const Path automatic = FileActions::lastStudy();
  willPick(folder / "mine");
  press(Qt::Key_S, Qt::ControlModifier);
  settle();
  EXPECT_FALSE(std::filesystem::exists(automatic));

  updateStudy(folder / "mine.taper",
              [](RunLog& log) { log.runs.emplace_back(log.runs.at(0)).id = "other"; }, {});
  evaluateOnly("int8");
  EXPECT_EQ(StudyFile(folder / "mine.taper").log().runs.size(), 3);

  willAnswer("Yes");
  click("Delete run");
  settle();
  EXPECT_EQ(StudyFile(folder / "mine.taper").log().runs.back().id, "other");
}

TEST_F(RunsWindow, SavingOntoAnEarlierCopyBringsNoDeletedRunBack) {
  evaluateOnly("fp8");
  evaluateOnly("int8");
  willPick(folder / "mine");
  press(Qt::Key_S, Qt::ControlModifier);
  settle();
  const Path copy = folder / "copy.taper";
  std::filesystem::copy(folder / "mine.taper", copy);
  updateStudy(copy, [](RunLog& log) { log.runs.emplace_back(log.runs.at(0)).id = "other"; }, {});

  willAnswer("Yes");
  click("Delete run");
  settle();
  const std::string kept = StudyFile(folder / "mine.taper").log().runs.at(0).id;
  willPick(copy);
  willAnswer("Replace");
  trigger("Save study as…");
  settle();
  using testing::Field;
  EXPECT_THAT(StudyFile(copy).log().runs,
              testing::ElementsAre(Field(&StudyRun::id, kept), Field(&StudyRun::id, "other")));
}

TEST_F(RunsWindow, RunsThatCannotBeWrittenStayAndClosingAsks) {
  evaluateOnly("fp8");
  const Path study = FileActions::lastStudy();
  writeWholeFile(study, "something else");
  evaluateOnly("int8");
  EXPECT_THAT(message(), HasSubstr("only in this window"));
  EXPECT_EQ(contentOf(study), "something else");

  willAnswer("No");
  EXPECT_FALSE(window.close());
  willPick(folder / "rescued");
  trigger("Save study as…");
  settle();
  EXPECT_EQ(StudyFile(folder / "rescued.taper").log().runs.size(), 2);
  EXPECT_TRUE(window.close());
}

}  // namespace
}  // namespace taper
