#include "tests/support/monkey.h"

#include <QMenu>
#include <QMenuBar>
#include <QMessageBox>
#include <QPointer>
#include <QSlider>
#include <QTabBar>

namespace taper {

Monkey::Monkey(std::uint32_t seed, std::vector<Path> inputs, Path outputs)
    : random_(seed), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  heart_.callOnTimeout([this] { beat(); });
  reopen();
}

void Monkey::reopen() {
  // Between two windows there is none that could stall.
  heart_.stop();
  driver_.reset();
  driver_.emplace();
  note("reopen", "");
  sinceBeat_.start();
  heart_.start(2);
}

void Monkey::note(const std::string& kind, const QString& detail) {
  ++counts_[kind];
  lastAction_ = kind + " " + detail.toStdString();
}

void Monkey::beat() {
  qint64& stall = stalls_[lastAction_];
  stall = std::max(stall, sinceBeat_.restart());
  QWidget* popup = QApplication::activePopupWidget();
  if (QWidget* top = popup != nullptr ? popup : QApplication::activeModalWidget()) {
    // Later, since an answer can open the next dialog, and this timer must go on.
    if (!top->property("answered").toBool()) {
      top->setProperty("answered", true);
      QTimer::singleShot(0, top, [this, top] {
        top->setProperty("answered", false);
        answer(*top);
      });
    }
  }
}

void Monkey::answer(QWidget& dialog) {
  auto* files = qobject_cast<QFileDialog*>(&dialog);
  auto* menu = qobject_cast<QMenu*>(&dialog);
  if (!dialog.isVisible()) {
    return;
  }
  if (files != nullptr && files->acceptMode() == QFileDialog::AcceptSave) {
    note("save", files->windowTitle());
    const QString name = qtPath(outputs_ / std::to_string(random_()));
    auto* filters = files->findChild<QComboBox*>("fileTypeCombo");
    for (int step = below(4); step > 0; --step) {
      QTest::keyClick(filters, Qt::Key_Down);
    }
    auto* field = files->findChild<QLineEdit*>("fileNameEdit");
    field->setText(name);
    QTest::keyClick(field, Qt::Key_Return);
  } else if (auto* box = qobject_cast<QMessageBox*>(&dialog)) {
    box->buttons().at(below(box->buttons().size()))->click();
  } else if (menu != nullptr && !menu->isEmpty()) {
    menu->setActiveAction(menu->actions().at(below(menu->actions().size())));
    const QPointer<QMenu> alive(menu);
    QTest::keyClick(menu, Qt::Key_Return);
    if (alive) {
      menu->close();
    }
  } else {
    dialog.close();
  }
}

template <class Widget>
Widget* Monkey::any() {
  QList<Widget*> all = driver_->window.findChildren<Widget*>();
  all.removeIf([](const Widget* widget) { return !widget->isVisible() || !widget->isEnabled(); });
  return all.isEmpty() ? nullptr : all.at(below(all.size()));
}

QPoint Monkey::somewhereIn(const QWidget& widget) {
  return {below(std::max(widget.width(), 1)), below(std::max(widget.height(), 1))};
}

void Monkey::act() {
  constexpr std::array kActions{&Monkey::dropFile,    &Monkey::switchTab,   &Monkey::switchTab,
                                &Monkey::clickButton, &Monkey::clickButton, &Monkey::chooseInList,
                                &Monkey::typeInField, &Monkey::clickRow,    &Monkey::dragChart,
                                &Monkey::pressKey,    &Monkey::useMenu,     &Monkey::switchPage,
                                &Monkey::moveSlider};
  below(150) == 0 ? reopen() : (this->*kActions.at(below(kActions.size())))();
  QTest::qWait(below(25));
  while (QApplication::activePopupWidget() != nullptr) {
    QTest::qWait(2);
  }
}

void Monkey::dropFile() {
  const Path& path = inputs_.at(below(std::ssize(inputs_)));
  note("drop", qtPath(path.filename()));
  driver_->drop(path);
  if (patienceMs_ > 0 && below(6) == 0) {
    const bool idle = QTest::qWaitFor([this] { return !driver_->window.isBusy(); }, patienceMs_);
    ++counts_[idle ? "wait until idle" : "wait in vain"];
  }
}

void Monkey::switchTab() {
  if (auto* bar = any<QTabBar>()) {
    const int index = below(bar->count());
    note("tab", bar->tabText(index));
    if (bar->isTabVisible(index)) {
      bar->setCurrentIndex(index);
    }
  }
}

void Monkey::switchPage() {
  const auto* pages = driver_->find<QListWidget>("Pages");
  const QString name = pages->item(below(pages->count()))->text().trimmed();
  note("page", name);
  driver_->goTo(name);
}

void Monkey::moveSlider() {
  if (auto* slider = any<QSlider>()) {
    note("slide", slider->objectName());
    slider->setValue(slider->minimum() + below(slider->maximum() - slider->minimum() + 1));
  }
}

void Monkey::clickButton() {
  if (auto* button = any<QAbstractButton>()) {
    note("click", button->text());
    QTest::mouseClick(button, Qt::LeftButton);
  }
}

void Monkey::chooseInList() {
  if (auto* list = any<QComboBox>()) {
    note("choose", list->objectName());
    QTest::keyClick(list, below(3) == 0 ? Qt::Key_Up : Qt::Key_Down);
  }
}

void Monkey::typeInField() {
  constexpr std::array kTexts{"0",    "1",       "7", "-3",  "1e30", "nan",
                              "e3m4", "block:5", "*", "<b>", ""};
  if (auto* field = any<QLineEdit>()) {
    const QString text = kTexts.at(below(kTexts.size()));
    note("type", text + " in " + field->parent()->objectName() + field->objectName());
    field->selectAll();
    QTest::keyClick(field, Qt::Key_Delete);
    QTest::keyClicks(field, text);
    QTest::keyClick(field, Qt::Key_Return);
  }
}

void Monkey::clickRow() {
  if (auto* view = any<QAbstractItemView>()) {
    note("row", view->objectName());
    const QPoint point = somewhereIn(*view->viewport()) / (1 + below(8));
    QTest::mouseClick(view->viewport(), Qt::LeftButton, {}, point);
    if (below(3) == 0) {
      QTest::mouseDClick(view->viewport(), Qt::LeftButton, {}, point);
    }
  }
}

void Monkey::dragChart() {
  if (auto* chart = any<ChartView>()) {
    note("drag", chart->objectName());
    QPoint point = somewhereIn(*chart);
    QTest::mousePress(chart, Qt::LeftButton, {}, point);
    for (int move = below(3); move > 0; --move) {
      point = somewhereIn(*chart);
      QMouseEvent event(QEvent::MouseMove, point, chart->mapToGlobal(point), Qt::NoButton,
                        Qt::LeftButton, {});
      QApplication::sendEvent(chart, &event);
      QTest::qWait(2);
    }
    QTest::mouseRelease(chart, Qt::LeftButton, {}, point);
  }
}

void Monkey::pressKey() {
  constexpr std::array kKeys{Qt::Key_Left, Qt::Key_Right, Qt::Key_Plus,  Qt::Key_Minus,
                             Qt::Key_0,    Qt::Key_Down,  Qt::Key_Space, Qt::Key_B};
  if (auto* chart = any<ChartView>()) {
    note("key", chart->objectName());
    QTest::keyClick(chart, kKeys.at(below(kKeys.size())));
  }
}

void Monkey::useMenu() {
  QList<QAction*> all = driver_->window.menuBar()->findChildren<QAction*>();
  all.removeIf([](const QAction* action) {
    return !action->isEnabled() || action->menu() != nullptr || action->text().isEmpty() ||
           action->text() == "&Quit";
  });
  QAction* action = all.at(below(all.size()));
  note("menu", action->text());
  action->trigger();
}

}  // namespace taper
