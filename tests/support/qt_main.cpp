#include <QApplication>
#include <QSettings>

#include "tests/support/test_data.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (qEnvironmentVariableIsEmpty("DISPLAY")) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
  }
  QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
  QApplication::setOrganizationName("Taper");
  const taper::ScratchFolder settings;
  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, (settings / "").c_str());
  const QApplication application(argc, argv);
  return RUN_ALL_TESTS();
}
