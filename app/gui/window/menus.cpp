#include "app/gui/window/menus.h"

#include <QActionGroup>
#include <QApplication>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QMainWindow>
#include <QMenuBar>
#include <QMessageBox>

#include "kernels/formats/catalog.h"
#include "widgets/charts/chart_export.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/preferences.h"
#include "widgets/style/qt_text.h"
#include "widgets/style/style.h"
#include "widgets/style/theme.h"

namespace taper {
namespace {

/// Disables an action until there are tensors to act on.
void needsTensors(QAction* action, const MenuTargets& targets) {
  action->setEnabled(false);
  QObject::connect(&targets.session->files, &FileActions::opened, action,
                   [action] { action->setEnabled(true); });
}

void addCommands(QMenu& menu, const MenuTargets& targets, PageCommand::Group group) {
  for (const PageCommand& command : targets.commands) {
    if (command.group == group) {
      QAction* action = menu.addAction(command.text, command.keys, &menu, command.run);
      if (command.needsTensors) {
        needsTensors(action, targets);
      }
    }
  }
}

void addRecentMenu(QMenu& parent, FileActions* files) {
  QMenu* menu = parent.addMenu("Open &recent");
  QObject::connect(&parent, &QMenu::aboutToShow, menu, [menu, files] {
    menu->clear();
    for (const QString& path : FileActions::recentPaths()) {
      menu->addAction(QString(path).replace('&', "&&"), files,
                      [files, path] { files->open({.paths = {pathOf(path)}}); });
    }
    menu->setEnabled(!menu->isEmpty());
  });
}

void addReadAsMenu(QMenu& parent, FileActions* files) {
  const auto readAs = [files](const Format* format) {
    return [=] { files->reopen([=](ReadOptions& reading) { reading.codes = format; }); };
  };
  QMenu* menu = parent.addMenu("Read &untyped codes as");
  menu->addAction("What the file says", files, readAs(nullptr));
  for (const Format& format : builtInFormats()) {
    if (canReadAs(format)) {
      menu->addAction(qtText(format.label), files, readAs(&format));
    }
  }
}

void addStoredAction(QMenu& menu, FileActions* files) {
  QAction* action = menu.addAction("Show codes and scales as stored");
  action->setCheckable(true);
  QObject::connect(action, &QAction::triggered, files, [files](bool isOn) {
    files->reopen([isOn](ReadOptions& reading) { reading.asStored = isOn; });
  });
  QObject::connect(&menu, &QMenu::aboutToShow, action,
                   [=] { action->setChecked(files->showsStored()); });
}

void addChartSizeMenu(QMenu& parent) {
  QMenu* menu = parent.addMenu("Chart si&ze");
  auto* group = new QActionGroup(menu);
  for (const ChartSize& size : kChartSizes) {
    QAction* action =
        menu->addAction(QString::fromUtf8(size.label), menu, [&size] { chooseChartSize(size); });
    action->setCheckable(true);
    action->setChecked(size.name == chosenChartSize().name);
    group->addAction(action);
  }
}

void addFileMenu(QMainWindow& window, const MenuTargets& targets) {
  FileActions* files = &targets.session->files;
  QMenu& menu = *window.menuBar()->addMenu("&File");
  const auto add = [&](const char* text, const QKeySequence& keys, const auto& slot) {
    return menu.addAction(text, keys, files, slot);
  };
  add("&Open files…", QKeySequence::Open, &FileActions::openFiles);
  add("Open a &folder…", {"Ctrl+Shift+O"}, &FileActions::openFolder);
  add("Open ra&w bytes…", {"Ctrl+Alt+O"}, &FileActions::openRaw);
  add("Open the sa&mple", {}, [files] { files->open({.paths = {kSamplePath}}); });
  addRecentMenu(menu, files);
  addReadAsMenu(menu, files);
  addStoredAction(menu, files);
  needsTensors(add("Reloa&d", {"F5"}, &FileActions::reload), targets);
  menu.addSeparator();
  add("&New study", QKeySequence::New, &FileActions::startNewStudy);
  add("&Save study", QKeySequence::Save, &FileActions::saveStudy);
  add("Save study &as…", {"Ctrl+Shift+S"}, &FileActions::saveStudyAs);
  add("&Keep as a run", {"Ctrl+K"}, targets.keepRun);
  needsTensors(add("&Load recipe…", {}, &FileActions::loadRecipe), targets);
  needsTensors(add("Save re&cipe…", {}, &FileActions::saveRecipe), targets);
  menu.addSeparator();
  add("&Export chart…", {"Ctrl+E"}, targets.exportChart);
  addChartSizeMenu(menu);
  menu.addAction("Export re&port…", {"Ctrl+P"}, targets.session, &Session::reportWanted);
  needsTensors(add("Export quantized &tensors…", {},
                   [exports = &targets.session->exports] { exports->exportTensors(); }),
               targets);
  menu.addSeparator();
  menu.addAction("&Quit", QKeySequence("Ctrl+Q"), &window, &QWidget::close);
}

void addEditMenu(QMainWindow& window, const MenuTargets& targets) {
  QMenu& menu = *window.menuBar()->addMenu("&Edit");
  QAction* undo = targets.session->history.createUndoAction(&menu);
  QAction* redo = targets.session->history.createRedoAction(&menu);
  undo->setShortcut(QKeySequence::Undo);
  redo->setShortcuts({QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")});
  menu.addActions({undo, redo});
  menu.addSeparator();
  addCommands(menu, targets, PageCommand::Group::Edit);
}

void addViewMenu(QMainWindow& window, const MenuTargets& targets) {
  QMenu& menu = *window.menuBar()->addMenu("&View");
  addCommands(menu, targets, PageCommand::Group::Pages);
  menu.addSeparator();
  addCommands(menu, targets, PageCommand::Group::Views);
  addCommands(menu, targets, PageCommand::Group::Work);
  menu.addSeparator();

  const bool darkDesktop = Theme::of(QApplication::palette()).dark;
  const bool dark = preference("dark", darkDesktop).toBool();
  const auto paint = [](bool on) { QApplication::setPalette(on ? darkPalette() : lightPalette()); };
  // The window uses its own style, because native styles ignore parts of a palette.
  QApplication::setStyle(makeStyle());
  paint(dark);
  QAction* action =
      menu.addAction("&Dark colours", QKeySequence("Ctrl+D"), &window, [paint](bool on) {
        setPreference("dark", on);
        paint(on);
      });
  action->setCheckable(true);
  action->setChecked(dark);
}

void showShortcuts(QMainWindow& window) {
  QDialog dialog(&window);
  dialog.setWindowTitle("Shortcuts");
  auto* rows = new QFormLayout(&dialog);
  rows->setHorizontalSpacing(16);
  rows->setVerticalSpacing(2);
  const auto add = [rows](const QString& keys, QString what) {
    auto* label = new QLabel(keys);
    makeBold(label);
    rows->addRow(label, new QLabel(what.remove('&')));
  };
  for (const QAction* action : window.menuBar()->findChildren<QAction*>()) {
    if (!action->shortcut().isEmpty()) {
      add(action->shortcut().toString(QKeySequence::NativeText), action->text());
    }
  }
  add("Hold B", "Show the baseline's charts, at the same zoom");
  add("Arrows, Space", "Move over the model's map, and paint");
  add("↑ ↓", "Step through the tensors");
  add("Drag, ← →", "Move the histogram, and so the scale; with Shift, keys move an octave");
  add("Wheel, + −", "Zoom a chart");
  add("Drag", "Pan a chart; the histogram pans with Shift");
  add("Double click, 0", "Show all of a chart");
  add("Ctrl+C", "Copy a chart or a table");
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
  QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
  rows->addRow(buttons);
  dialog.exec();
}

void addHelpMenu(QMainWindow& window) {
  QMenu& menu = *window.menuBar()->addMenu("&Help");
  menu.addAction("&Shortcuts", QKeySequence("?"), &window, [&window] { showShortcuts(window); });
  menu.addAction("&About Taper", &window, [&window] {
    QMessageBox::about(&window, "About Taper",
                       "<b>Taper " TAPER_VERSION
                       "</b><p>Explores numerical precision in neural networks.</p>"
                       "<p>The source is under Apache-2.0. This program uses Qt and QCustomPlot, "
                       "and as a whole falls under GPL-3.</p>");
  });
}

}  // namespace

void buildMenus(QMainWindow& window, const MenuTargets& targets) {
  addFileMenu(window, targets);
  addEditMenu(window, targets);
  addViewMenu(window, targets);
  addHelpMenu(window);
}

}  // namespace taper
