#include "tests/support/gpu_test.h"
#include "tests/support/window_test.h"
#include "widgets/style/preferences.h"

namespace taper {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The machine comes first, since the window looks for GPUs as it starts.
class DeviceWindow : private OnHarness, public WindowTest {
protected:
  explicit DeviceWindow(const harness::Machine& machine = {}) : OnHarness(machine) { settle(); }
  ~DeviceWindow() override { setPreference("device", ""); }

  std::string shownDevice() const { return find<QComboBox>("Device")->currentText().toStdString(); }
  std::string caption(const QString& name) const {
    return find<QLabel>(name)->text().toStdString();
  }

  void runBlock(const QString& shape) {
    press(Qt::Key_6, Qt::ControlModifier);
    choose("Block", "Another");
    find<QLineEdit>("Shape")->selectAll();
    QTest::keyClicks(find<QLineEdit>("Shape"), shape);
    find<QComboBox>("FFN Tokens")->setEditText("2");
    click("Run");
    settle();
  }
};

TEST_F(DeviceWindow, StartsOnTheGpuAndNamesWhereEachResultRan) {
  EXPECT_EQ(shownDevice(), "Test harness (cuda:0)");
  openModel();
  EXPECT_THAT(caption("Model caption"), HasSubstr("Test harness (cuda:0)"));
  select("plain");
  settle();
  const float amax = std::ranges::max(plain, {}, [](float value) { return std::fabs(value); });
  EXPECT_EQ(shownSqnr("HiF8"), sqnr(plain, "hif8", 15 / std::fabs(amax)));
  runBlock("40x96");
  EXPECT_EQ(cell("FFN figures", "HiF8 fused", "Launches"), "1");
  EXPECT_THAT(caption("FFN notes"), HasSubstr("Measured on Test harness"));
  EXPECT_FALSE(find<QComboBox>("Code path")->isVisible());

  choose("Device", "CPU");
  settle();
  EXPECT_THAT(shownDevice(), HasSubstr("CPU"));
  EXPECT_TRUE(find<QLabel>("FFN outdated")->isVisible());
  EXPECT_TRUE(find<QComboBox>("Code path")->isVisible());
  openModel();
  EXPECT_THAT(caption("Model caption"), Not(HasSubstr("Test harness")));

  MainWindow next;
  ASSERT_TRUE(QTest::qWaitFor([&next] { return !next.isBusy(); }));
  EXPECT_TRUE(next.findChild<QComboBox*>("Device")->currentText().startsWith("CPU"));
}

class SmallGpuWindow : public DeviceWindow {
protected:
  SmallGpuWindow() : DeviceWindow({.cards = {{.memoryBytes = 6'000'000}}}) {}
};

TEST_F(SmallGpuWindow, CarriesOnAfterRunningOutOfMemory) {
  EXPECT_THAT(shownDevice(), HasSubstr("CPU"));
  choose("Device", "Test");
  settle();
  openModel();
  runBlock("1024x2048");
  EXPECT_THAT(message(), HasSubstr("too little free memory"));
  runBlock("40x96");
  EXPECT_EQ(message(), "");
  EXPECT_EQ(cell("FFN figures", "HiF8 fused", "Launches"), "1");
}

class OldDriverWindow : public DeviceWindow {
protected:
  OldDriverWindow() : DeviceWindow({.driverVersion = 11'040}) {}
};

TEST_F(OldDriverWindow, SaysWhyItStaysOnTheCpu) {
  openModel();
  EXPECT_THAT(message(), HasSubstr("The CPU is used, since the NVIDIA driver is too old"));
  EXPECT_THAT(shownDevice(), HasSubstr("CPU"));
  EXPECT_EQ(find<QComboBox>("Device")->itemText(1), "No GPU: the NVIDIA driver is too old");
}

}  // namespace
}  // namespace taper
