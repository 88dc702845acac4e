#pragma once

#include <QMainWindow>

#include "app/gui/pages/page.h"
#include "app/gui/window/baseline_flipper.h"
#include "app/gui/window/menus.h"

class QLabel;
class QListWidget;
class QPushButton;
class QSplitter;
class QStackedWidget;

namespace taper {

class Banner;

/// Lays out the pages, and forwards actions such as a drop or an export to the current one.
class MainWindow : public QMainWindow {
  Q_OBJECT

public:
  /// `device` is a name that `--device` accepts.
  explicit MainWindow(const std::string& device = "auto");
  ~MainWindow() override;

  void open(const Sources& sources) { session_.files.open(sources); }
  /// Shows the page with this name, and gives it the path as if that had been dropped on it.
  void openOn(const QString& page, const Path& path);
  /// Offers to restore the unsaved work of a window that crashed. Returns true if the user accepts.
  bool offerRecovery(const Sources& wanted = {}) {
    return session_.drafts.offerRecovery(*this, wanted);
  }

  const Explorer& explorer() const { return session_.explorer; }
  /// Returns whether anything is being opened, computed or written.
  bool isBusy() const;

protected:
  bool eventFilter(QObject* watched, QEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;
  void closeEvent(QCloseEvent* event) override;

private:
  QWidget* makeTensorsWelcome();
  QWidget* makeResultsColumn(QWidget* results);
  void buildLayout();
  void buildStatusBar();
  MenuTargets menuTargets();
  void connectActivity(const Activity& activity);
  Page& currentPage() const;
  std::vector<SectionMaker> reportSections() const;
  void keepCurrentPage();
  void showOpened();
  void showCurrentPage();
  void showPage(const Page& page);
  void showTitle();

  Banner* banner_;
  QStackedWidget* stack_;
  QSplitter* splitter_;
  QStackedWidget* controls_;
  QStackedWidget* results_;
  QStackedWidget* sides_;
  std::map<const QWidget*, QWidget*> frames_;  ///< What holds each page's controls and side.
  QLabel* headline_;
  QPushButton* keep_;
  Session session_;
  Pages pages_;
  QListWidget* navigation_;
  BaselineFlipper flipper_{*this, session_.runs};
};

}  // namespace taper
