#include <QDialogButtonBox>
#include <QLineEdit>
#include <QMessageBox>
#include <QPushButton>

#include "datasets/io/atomic_file.h"
#include "tests/support/window_test.h"

namespace taper {
namespace {

using testing::HasSubstr;

TEST_F(WindowTest, TheChartOnScreenExportsWithItsFigures) {
  drop(model);
  ASSERT_TRUE(QTest::qWaitFor([&] { return treeRow("spiky").isValid(); }));
  willPick(folder / "chart.csv");
  press(Qt::Key_E, Qt::ControlModifier);
  settle();
  const std::string csv = contentOf(folder / "chart.csv");
  const double first = std::stod(csv.substr(csv.find("\nHiF8,") + 6));
  EXPECT_EQ(fmt::format("{:.2f}", first), sqnr(spiky, "hif8", 15.0F / 8));

  select("spiky");
  settle();
  willPick(folder / "picture");
  press(Qt::Key_E, Qt::ControlModifier);
  settle();
  EXPECT_EQ(QImage(qtPath(folder / "picture.png")).width(), 1800);
}

TEST_F(WindowTest, RawBytesOpenOnceTheirLayoutFitsTheFile) {
  writeWholeFile(folder / "device.bin", std::string(24, '\x08'));
  std::vector<bool> couldOpen;
  QTimer answer;
  answer.callOnTimeout([&] {
    QWidget* dialog = QApplication::activeModalWidget();
    if (dialog == nullptr || !dialog->windowTitle().contains("as raw bytes")) {
      return;
    }
    auto* shape = dialog->findChild<QLineEdit*>();
    QPushButton* open = dialog->findChild<QDialogButtonBox*>()->button(QDialogButtonBox::Open);
    for (const char* text : {"5, 5", "-1 x 6"}) {
      shape->setText(text);
      couldOpen.push_back(open->isEnabled());
    }
    open->click();
  });
  answer.start(20);
  willPick(folder / "device.bin");
  press(Qt::Key_O, Qt::ControlModifier | Qt::AltModifier);
  settle();
  EXPECT_EQ(couldOpen, (std::vector{false, true}));
  EXPECT_TRUE(treeRow("device").isValid());
}

TEST_F(WindowTest, AStudyComesBackInAnotherWindow) {
  openModel();
  select("spiky");
  type("Target", "100");
  willPick(folder / "mine");
  press(Qt::Key_S, Qt::ControlModifier);
  settle();

  WindowDriver other;
  other.drop(folder / "mine.taper");
  other.settle();
  other.press(Qt::Key_2, Qt::AltModifier);
  EXPECT_EQ(other.cell("Tensor figures", "HiF8", "SQNR (dB)"), sqnr(spiky, "hif8", 100.0F / 8));
}

TEST_F(WindowTest, ClosingOffersToSaveUnsavedTuning) {
  openModel();
  type("Target", "100");
  QTimer::singleShot(0, &window, [this] {
    willPick(folder / "mine");
    qobject_cast<QMessageBox*>(QApplication::activeModalWidget())
        ->button(QMessageBox::Save)
        ->click();
  });
  EXPECT_FALSE(window.close());
  EXPECT_TRUE(QTest::qWaitFor([&] { return !window.isVisible(); }));
  EXPECT_EQ(openDocument({{folder / "mine.taper"}}, {}).study.recipe.all.target, 100);
}

TEST_F(WindowTest, ExportedTensorsAndRecipesOpenAgain) {
  openModel();
  type("Format", "e5m2");
  willPick(folder / "recipe.json");
  trigger("Save recipe…");
  settle();
  willPick(folder / "codes.h5");
  trigger("Export quantized tensors…");
  settle();
  press(Qt::Key_Z, Qt::ControlModifier);

  drop(folder / "codes.h5");
  settle();
  willPick(folder / "recipe.json");
  trigger("Load recipe…");
  select("spiky");
  settle();
  EXPECT_EQ(shownSqnr("E5M2"), "lossless");
  EXPECT_NE(shownSqnr("HiF8"), "lossless");
}

TEST_F(WindowTest, AnInputIsNeverReplacedAndAnotherFileOnlyOnRequest) {
  writeWholeFile(folder / "config.json", "{}");
  openModel();
  willPick(folder / "config.json");
  trigger("Save recipe…");
  settle();
  EXPECT_THAT(message(), HasSubstr("one of the inputs"));
  EXPECT_EQ(contentOf(folder / "config.json"), "{}");

  const ScratchFolder elsewhere;
  const Path other = elsewhere / "other.json";
  writeWholeFile(other, "{}");
  for (const QString answer : {"Cancel", "Replace"}) {
    willPick(other);
    willAnswer(answer);
    trigger("Save recipe…");
    settle();
    EXPECT_THAT(asked, HasSubstr("is no output of Taper's"));
    EXPECT_EQ(contentOf(other) == "{}", answer == "Cancel");
  }
}

TEST_F(WindowTest, ABadFileGetsAMessageAndTheWindowStaysUsable) {
  openModel();
  writeWholeFile(folder / "cut.safetensors", contentOf(model).substr(0, 5000));
  drop(folder / "cut.safetensors");
  settle();
  EXPECT_THAT(message(), HasSubstr("cut.safetensors: is truncated"));
  select("spiky");
  settle();
  EXPECT_EQ(shownSqnr("HiF8"), sqnr(spiky, "hif8", 15.0F / 8));
}

TEST_F(WindowTest, AFileThatChangesOnDiskIsReloaded) {
  openModel();
  select("scalar");
  writeFile(model, {floatTensor("scalar", {}, {5})});
  EXPECT_TRUE(
      QTest::qWaitFor([&] { return cell("Tensor figures", "HiF8", "Scale") == "3"; }, 20'000));
}

TEST_F(WindowTest, CancelStopsTheScanAndResumeFinishesIt) {
  // The first sign of progress is answered at once, before any result can be delivered.
  const auto cancel =
      QObject::connect(&window.explorer(), &Explorer::activityChanged, &window, [&] {
        if (window.explorer().isScanning()) {
          QTimer::singleShot(0, &window, [&] {
            if (!window.explorer().isPaused()) {
              click("Stop");
            }
          });
        }
      });
  openModel();
  QObject::disconnect(cancel);
  EXPECT_THAT(find<QLabel>("Activity")->text().toStdString(), HasSubstr("Stopped"));
  EXPECT_NE(cell("Whole-model figures", "HiF8", "Worst (dB)"), sqnr(spiky, "hif8", 15.0F / 8));
  click("Stop");
  settle();
  EXPECT_EQ(cell("Whole-model figures", "HiF8", "Worst (dB)"), sqnr(spiky, "hif8", 15.0F / 8));
}

}  // namespace
}  // namespace taper
