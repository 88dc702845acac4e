#include <QAccessible>
#include <QClipboard>
#include <QListWidget>
#include <QMessageBox>
#include <QSettings>
#include <QTabWidget>

#include "datasets/io/atomic_file.h"
#include "tests/support/monkey.h"
#include "tests/support/window_test.h"

namespace taper {
namespace {

using testing::HasSubstr;

QDir draftsOfWindows() {
  return {QFileInfo(QSettings().fileName()).path() + "/drafts", "*.json"};
}

void willClick(const QString& text) {
  QTimer::singleShot(0, [text] {
    for (auto* button : QApplication::activeModalWidget()->findChildren<QAbstractButton*>()) {
      if (button->text().contains(text)) {
        button->click();
      }
    }
  });
}

std::string reportOfTheComparingExample(WindowDriver& driver, const Path& stem) {
  driver.goTo("Compare");
  driver.click("Try an example");
  driver.settle();
  driver.willPick(stem);
  driver.press(Qt::Key_P, Qt::ControlModifier);
  driver.settle();
  return contentOf(stem.string() + ".html");
}

TEST_F(WindowTest, OneActionReportsEveryPageThatHasResults) {
  openModel();
  const std::string html = reportOfTheComparingExample(*this, folder / "findings");
  EXPECT_THAT(html, HasSubstr("Cause: gelu"));
  EXPECT_THAT(html, HasSubstr("is spiky (" + sqnr(spiky, "hif8", 15.0F / 8) + " dB"));
  EXPECT_THAT(html, HasSubstr("<h2>Run 1: Where two runs part"));
  EXPECT_THAT(html, HasSubstr("<h2>The tensors of"));
  EXPECT_THAT(html, HasSubstr("&lt;b&gt;odd&lt;/b&gt;"));
  EXPECT_THAT(html, testing::Not(HasSubstr("<h2>Training")));
}

TEST_F(WindowTest, TheChosenSizeIsThatOfExportsAndCopies) {
  openModel();
  trigger("Slide: 16:9, with large text");
  willPick(folder / "slide");
  press(Qt::Key_E, Qt::ControlModifier);
  settle();
  QTest::keyClick(find<ChartView>("Worst tensors"), Qt::Key_C, Qt::ControlModifier);
  trigger("Screen: 1800×1080");
  EXPECT_EQ(QImage(qtPath(folder / "slide.png")).size(), QSize(1920, 1080));
  EXPECT_EQ(QApplication::clipboard()->image().size(), QSize(1920, 1080));
}

TEST_F(WindowTest, UnsavedRecipesOutlastACrash) {
  openModel();
  type("Target", "100");
  const auto draft = [] { return draftsOfWindows().entryInfoList().value(0).filePath(); };
  ASSERT_TRUE(QTest::qWaitFor(
      [&] { return contentOf(pathOf(draft())).find("\"target\":100") != std::string::npos; }));

  WindowDriver other;
  EXPECT_FALSE(other.window.offerRecovery()) << "its window is alive";
  QFile::copy(draft(), draftsOfWindows().filePath("crashed.json"));
  willClick("Restore");
  ASSERT_TRUE(other.window.offerRecovery());
  other.settle();
  other.select("spiky");
  other.settle();
  EXPECT_EQ(other.cell("Tensor figures", "HiF8", "SQNR (dB)"), sqnr(spiky, "hif8", 100.0F / 8));
  EXPECT_FALSE(other.window.offerRecovery());
}

TEST_F(WindowTest, AFilterThatMatchesNothingDoesNotStopAnotherPagesReport) {
  openModel();
  press(Qt::Key_F, Qt::ControlModifier);
  QTest::keyClicks(QApplication::focusWidget(), "nothing");
  EXPECT_THAT(reportOfTheComparingExample(*this, folder / "findings"), HasSubstr("Cause: gelu"));
  EXPECT_THAT(message(), HasSubstr("left out"));
}

TEST(Drafts, AreGoneWithTheirWindowOrOnceDiscarded) {
  draftsOfWindows().mkpath(".");
  QFile::copy(TAPER_FIXTURES "/v4/draft.json", draftsOfWindows().filePath("crashed.json"));
  {
    WindowDriver driver;
    willClick("Restore");
    ASSERT_TRUE(driver.window.offerRecovery());
    driver.settle();
    EXPECT_EQ(driver.window.explorer().study().recipe.all.target, 100);
  }
  EXPECT_TRUE(draftsOfWindows().entryList().isEmpty());
  QFile::copy(TAPER_FIXTURES "/v4/draft.json", draftsOfWindows().filePath("crashed.json"));
  WindowDriver driver;
  willClick("Discard");
  EXPECT_FALSE(driver.window.offerRecovery());
  EXPECT_TRUE(draftsOfWindows().entryList().isEmpty());
}

TEST(Drafts, PutAReleasedPagesRecipesOnTheShelf) {
  draftsOfWindows().mkpath(".");
  QFile::copy(TAPER_FIXTURES "/v4/draft-pages.json", draftsOfWindows().filePath("crashed.json"));
  WindowDriver driver;
  willClick("Restore");
  ASSERT_TRUE(driver.window.offerRecovery());
  driver.settle();
  EXPECT_EQ(driver.find<QListWidget>("Run recipes")->findItems("e3m4", Qt::MatchContains).size(),
            1);
}

TEST_F(WindowTest, TheModelAndWatchPagesHaveExamplesThatRun) {
  openModel();
  goTo("Evaluate");
  click("Example model");
  settle();
  // Guessing among the 13 characters would give 13.
  EXPECT_LT(std::stod(cell("Quality figures", "fp32", "Perplexity")), 7);
  press(Qt::Key_8, Qt::ControlModifier);
  click("Example job");
  EXPECT_TRUE(QTest::qWaitFor(
      [&] { return find<QLabel>("Shown step")->text().startsWith("Step 300"); }, 60'000));
  EXPECT_EQ(message(), "");
}

TEST_F(WindowTest, EveryControlHasAnAccessibleName) {
  openModel();
  std::vector<std::string> nameless;
  for (QWidget* widget : window.findChildren<QWidget*>()) {
    const QWidget* parent = widget->parentWidget();
    const bool isPart = parent->inherits("QComboBox") || parent->inherits("QAbstractSpinBox") ||
                        widget->window() != &window || widget->focusProxy() != nullptr ||
                        widget->inherits("QTabBar") || widget->inherits("QScrollArea");
    const bool takesKeys = (widget->focusPolicy() & Qt::TabFocus) != 0;
    if (takesKeys && !isPart && widget->accessibleName().isEmpty() &&
        QAccessible::queryAccessibleInterface(widget)->text(QAccessible::Name).isEmpty()) {
      nameless.push_back(fmt::format("{} '{}' in {}", widget->metaObject()->className(),
                                     widget->objectName().toStdString(),
                                     parent->metaObject()->className()));
    }
  }
  EXPECT_THAT(nameless, testing::IsEmpty());
}

TEST_F(WindowTest, AfterRandomActionsTheFiguresAreStillRight) {
  writeWholeFile(folder / "cut.safetensors", contentOf(model).substr(0, 5000));
  const Path models = TAPER_FIXTURES "/models";
  Monkey monkey(1, {model, folder / "cut.safetensors", models / "gpt2", models / "ids.npy"},
                folder / "");
  for (int action = 0; action < 400; ++action) {
    monkey.act();
  }
  monkey.reopen();
  WindowDriver& last = monkey.driver();
  last.drop(model);
  last.settle();
  EXPECT_EQ(last.cell("Whole-model figures", "HiF8", "Worst (dB)"), sqnr(spiky, "hif8", 15.0F / 8));
}

}  // namespace
}  // namespace taper
