#include "app/gui/window/navigation.h"

#include "widgets/style/metrics.h"

namespace taper {

Navigation::Navigation(const QStringList& pages) {
  setObjectName("Pages");
  setAccessibleName("Pages");
  setFrameShape(QFrame::NoFrame);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  viewport()->setBackgroundRole(QPalette::Window);
  int widest = 0;
  for (const QString& name : pages) {
    auto* item = new QListWidgetItem("  " + name, this);
    item->setData(Qt::AccessibleTextRole, name);
    item->setSizeHint({0, fontMetrics().height() + kLoose + kTight});
    item->setToolTip(QString("Ctrl+%1").arg(count()));
    widest = std::max(widest, fontMetrics().horizontalAdvance(item->text()));
  }
  setFixedWidth(widest + kLoose + kTight);
}

}  // namespace taper
