#pragma once

#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QMessageBox>
#include <QMimeData>
#include <QTest>
#include <QTreeView>
#include <stdexcept>

#include "app/gui/window/main_window.h"
#include "widgets/charts/chart_view.h"
#include "widgets/style/qt_text.h"

namespace taper {

/// Works the real window as a user does: by mouse and keyboard, reading what the widgets show.
class WindowDriver {
public:
  WindowDriver() {
    window.show();
    window.activateWindow();
    require(QTest::qWaitForWindowActive(&window), "the window did not appear");
  }

  template <class Widget>
  Widget* find(const QString& name) const {
    auto* widget = window.findChild<Widget*>(name);
    require(widget != nullptr, "there is no widget " + name.toStdString());
    return widget;
  }

  /// Waits until all background work is done.
  void settle() {
    require(QTest::qWaitFor([this] { return !window.isBusy(); }, 60'000), "still busy");
  }

  void drop(const Path& path) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(qtPath(path))});
    QDragEnterEvent enter({9, 9}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent release({9, 9}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(&window, &enter);
    QApplication::sendEvent(&window, &release);
  }

  /// Clicks on a page's name.
  void goTo(const QString& page) const {
    const auto* pages = find<QListWidget>("Pages");
    QTest::mouseClick(
        pages->viewport(), Qt::LeftButton, {},
        pages->visualItemRect(pages->findItems(page, Qt::MatchEndsWith).at(0)).center());
  }

  std::string page() const {
    return find<QListWidget>("Pages")->currentItem()->text().trimmed().toStdString();
  }

  std::string label(const QString& name) const { return find<QLabel>(name)->text().toStdString(); }

  void click(const QString& button) const {
    QTest::mouseClick(find<QAbstractButton>(button), Qt::LeftButton);
  }

  void press(Qt::Key key, Qt::KeyboardModifiers modifiers) {
    window.activateWindow();
    require(QTest::qWaitForWindowActive(&window), "the window is not active");
    QWidget* focused = QApplication::focusWidget();
    QTest::keyClick(focused != nullptr ? focused : &window, key, modifiers);
  }

  /// Types over the text of one of the recipe's settings.
  void type(const QString& setting, const QString& text) const {
    auto* combo = find<QComboBox>(setting);
    combo->setFocus();
    combo->lineEdit()->selectAll();
    QTest::keyClicks(combo, text);
    QTest::keyClick(combo, Qt::Key_Return);
  }

  /// Picks an entry of a list by typing its first letters.
  void choose(const QString& list, const QString& entry) const {
    QTest::keyClicks(find<QComboBox>(list), entry);
  }

  void tickOnly(const QString& list, const QStringList& entries) const {
    for (QListWidgetItem* item : find<QListWidget>(list)->findItems("*", Qt::MatchWildcard)) {
      item->setCheckState(entries.contains(item->text()) ? Qt::Checked : Qt::Unchecked);
    }
  }

  QModelIndex treeRow(const QString& label) const {
    const QAbstractItemModel* model = find<QTreeView>("Tensors")->model();
    return model->match(model->index(0, 0), Qt::DisplayRole, label, 1, Qt::MatchRecursive).value(0);
  }

  void select(const QString& label) const {
    const auto* tree = find<QTreeView>("Tensors");
    QTest::mouseClick(tree->viewport(), Qt::LeftButton, {},
                      tree->visualRect(treeRow(label)).center());
  }

  /// The text in a table, by the start of its row's first cell and the title of its column.
  std::string cell(const QString& table, const QString& row, const QString& title) const {
    const QAbstractItemModel* model = find<QAbstractItemView>(table)->model();
    const QModelIndex first = model->match(model->index(0, 0), Qt::DisplayRole, row).value(0);
    for (int column = 0; column < model->columnCount(); ++column) {
      if (model->headerData(column, Qt::Horizontal) == title) {
        return first.siblingAtColumn(column).data().toString().toStdString();
      }
    }
    return "no such column";
  }

  std::string message() const {
    const auto* label = find<QLabel>("Message");
    return label->isVisible() ? label->text().toStdString() : "";
  }

  /// Answers the next file dialog.
  void willPick(const Path& path) {
    QTimer::singleShot(1, &window, [this, path] {
      auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
      if (dialog == nullptr) {
        willPick(path);
        return;
      }
      auto* name = dialog->findChild<QLineEdit*>("fileNameEdit");
      name->setText(qtPath(path));
      QTest::keyClick(name, Qt::Key_Return);
    });
  }

  /// Answers the next question with a button, and keeps the question's text in `asked`.
  void willAnswer(const QString& button) {
    QTimer::singleShot(1, &window, [this, button] {
      const auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
      if (box == nullptr) {
        willAnswer(button);
        return;
      }
      asked = box->text().toStdString();
      for (QAbstractButton* own : box->buttons()) {
        if (own->text().remove('&') == button) {
          own->click();
        }
      }
    });
  }

  void trigger(const QString& text) const {
    for (QAction* action : window.findChildren<QAction*>()) {
      if (action->text().remove('&') == text) {
        action->trigger();
        return;
      }
    }
    require(false, "there is no action " + text.toStdString());
  }

  MainWindow window;
  std::string asked;

private:
  static void require(bool holds, const std::string& otherwise) {
    if (!holds) {
      throw std::runtime_error(otherwise);
    }
  }
};

}  // namespace taper
