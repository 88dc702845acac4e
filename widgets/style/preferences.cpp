#include "widgets/style/preferences.h"

#include <QCoreApplication>
#include <QSettings>
#include <QThreadPool>
#include <utility>

namespace taper {
namespace {

struct Preferences {
  Preferences() {
    writer.setMaxThreadCount(1);
    qAddPostRoutine([] { instance().writer.waitForDone(); });
  }

  static Preferences& instance() {
    static Preferences preferences;
    return preferences;
  }

  /// Returns the values. They are reread for other windows' changes, unless a write is pending.
  QVariantHash& current() {
    if (writer.waitForDone(0)) {
      const QSettings stored;
      values.clear();
      for (const QString& key : stored.allKeys()) {
        values.insert(key, stored.value(key));
      }
    }
    return values;
  }

  QVariantHash values;
  QThreadPool writer;
};

}  // namespace

QVariant preference(const QString& key, const QVariant& fallback) {
  return Preferences::instance().current().value(key, fallback);
}

void setPreference(const QString& key, const QVariant& value) {
  Preferences& preferences = Preferences::instance();
  if (std::exchange(preferences.current()[key], value) == value) {
    return;
  }
  preferences.writer.start([key, value] { QSettings().setValue(key, value); });
}

}  // namespace taper
