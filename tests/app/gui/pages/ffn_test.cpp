#include <QTabWidget>

#include "tests/support/window_test.h"

namespace taper {
namespace {

using testing::HasSubstr;

class FfnWindow : public WindowTest {
protected:
  FfnWindow() {
    writeFile(model, {floatTensor("h.0.fc1.weight", {300, 200}, plain),
                      floatTensor("h.0.fc2.weight", {200, 300}, spiky),
                      floatTensor("h.0.input", {300, 200}, normalValues(60'000, 1, 3))});
    openModel();
    press(Qt::Key_6, Qt::ControlModifier);
  }

  void setTokens(const QString& text) const {
    find<QComboBox>("FFN Tokens")->lineEdit()->selectAll();
    QTest::keyClicks(find<QComboBox>("FFN Tokens")->lineEdit(), text);
  }

  void run() {
    click("Run");
    settle();
  }

  double sqnrOf(const char* variant) const {
    return std::stod(cell("FFN figures", variant, "SQNR (dB)"));
  }
};

TEST_F(FfnWindow, RunsTheCheckpointsBlockAndFollowsTheRecipe) {
  EXPECT_EQ(find<QLabel>("Block shape")->text(), "200×300, plain, without biases");
  choose("Input", "h.0.input");
  setTokens("2");
  run();
  EXPECT_THAT(find<QLabel>("FFN caption")->text().toStdString(), HasSubstr("input h.0.input"));
  EXPECT_EQ(find<ChartView>("Speedup")->chart().series.back().name, "E5M2 fused");
  EXPECT_FALSE(find<QLabel>("FFN outdated")->isVisible());
  const double both = sqnrOf("E4M3 fused");

  type("Format", "fp16");
  EXPECT_TRUE(find<QLabel>("FFN outdated")->isVisible());
  choose("FFN Quantize", "Weights only");
  run();
  EXPECT_GT(sqnrOf("E4M3 fused"), both + 1);
  EXPECT_THAT(find<QLabel>("FFN notes")->text().toStdString(),
              HasSubstr("FP16 emulated in FP32 runs on rounded values"));

  willPick(folder / "speedup.csv");
  trigger("Export chart…");
  settle();
  EXPECT_THAT(contentOf(folder / "speedup.csv"), HasSubstr("FP32,2,1,"));
}

TEST_F(FfnWindow, CancelKeepsTheFinishedPointsAndARefusalKeepsThemToo) {
  setTokens("1, 100000");
  click("Run");
  const auto* shown = find<QComboBox>("Shown tokens");
  ASSERT_TRUE(QTest::qWaitFor([shown] { return shown->count() == 1; }, 60'000));
  click("Stop");
  EXPECT_EQ(find<QAbstractButton>("Run")->text(), "Run");
  EXPECT_FALSE(window.explorer().isPaused());

  choose("Block", "Another");
  QTest::keyClicks(find<QLineEdit>("Shape"), "000000");
  run();
  EXPECT_THAT(message(), HasSubstr("of memory"));
  EXPECT_EQ(shown->currentText(), "1 token");
  EXPECT_EQ(cell("FFN figures", "FP32", "vs FP32"), "1.00×");
}

TEST_F(FfnWindow, OffersShapesAfterTheCheckpointsBlocksAndKeepsTheChoice) {
  const auto shapeAfter = [this](Qt::Key key) {
    QTest::keyClick(find<QComboBox>("Block"), key);
    return find<QLabel>("Block shape")->text().toStdString();
  };
  EXPECT_EQ(shapeAfter(Qt::Key_Down), "768×3072, plain, with biases");
  EXPECT_EQ(shapeAfter(Qt::Key_Down), "4096×11008, gated, without biases");
  trigger("Reload");
  settle();
  EXPECT_EQ(find<QComboBox>("Block")->currentText(), "Llama 7B's shape (synthetic)");
  EXPECT_EQ(shapeAfter(Qt::Key_Home), "200×300, plain, without biases");
}

TEST_F(FfnWindow, NamesPickedTensorsThatDoNotFit) {
  choose("Block", "Pick");
  choose("Up", "h.0.fc1");
  choose("Down", "h.0.input");
  run();
  EXPECT_THAT(message(),
              HasSubstr("'h.0.fc1.weight' (300×200) does not fit 'h.0.input' (300×200)"));

  trigger("Reload");
  settle();
  EXPECT_EQ(find<QComboBox>("Up")->currentText(), "h.0.fc1.weight");
  model = folder / "other.safetensors";
  writeFile(model, {floatTensor("plain", {200, 300}, plain)});
  openModel();
  QTest::keyClick(find<QComboBox>("Block"), Qt::Key_End);
  EXPECT_EQ(find<QComboBox>("Up")->currentText(), "Choose");
  EXPECT_EQ(find<QComboBox>("Down")->findText("h.0.input"), -1);
  EXPECT_GT(find<QComboBox>("Down")->findText("plain"), 0);
}

}  // namespace
}  // namespace taper
