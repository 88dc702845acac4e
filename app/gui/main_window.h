#pragma once

#include <QMainWindow>

#include "app/gui/device_selector.h"
#include "app/gui/ffn_runner.h"
#include "app/gui/file_actions.h"
#include "app/gui/memory_runner.h"
#include "app/gui/menus.h"
#include "app/gui/model_runner.h"
#include "app/gui/recipe_editor.h"
#include "app/gui/train_runner.h"

class QLabel;
class QProgressBar;
class QPushButton;
class QSplitter;
class QStackedWidget;
class QTabWidget;

namespace taper {

class Banner;
class ChartDeck;
class RecipePanel;
class TensorTree;

/// Lays the widgets out, and connects them to the explorer.
class MainWindow : public QMainWindow {
  Q_OBJECT

public:
  /// `device` is as `--device` takes it.
  explicit MainWindow(const std::string& device = "auto");

  void open(const Sources& sources) { files_.open(sources); }

  const Explorer& explorer() const { return explorer_; }
  /// Whether anything is being opened, worked out or written.
  bool isBusy() const {
    return devices_->isBusy() || explorer_.isBusy() || ffn_.isBusy() || train_.isBusy() ||
           model_.isBusy() || memory_.isBusy() || !files_.activity().isEmpty();
  }

protected:
  bool eventFilter(QObject* watched, QEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;
  void closeEvent(QCloseEvent* event) override;

private:
  /// In the order of their tabs.
  enum Page : std::uint8_t { Tensors, Ffn, Train, Memory, Model };

  void buildLayout();
  MenuTargets menuTargets();
  void buildStatusBar();
  void connectParts();
  void connectTraining();
  void connectModel();
  std::array<ChartDeck*, 4> decks() const;
  void showOpened();
  void showPage(Page page);
  void showActivity();
  void showTitle();
  void stopOrResume();

  Banner* banner_;
  QStackedWidget* stack_;
  QSplitter* splitter_;
  QTabWidget* sides_;
  TensorTree* tree_;
  TensorsPage* page_;
  FfnPanel* ffnPanel_;
  FfnPage* ffnPage_;
  RecipePanel* recipePanel_;
  TrainPanel* trainPanel_;
  TrainPage* trainPage_;
  RecipeSetPanel* trainRecipes_;
  MemoryPanel* memoryPanel_;
  MemoryPage* memoryPage_;
  RecipeSetPanel* memoryRecipes_;
  ModelPanel* modelPanel_;
  ModelPage* modelPage_;
  RecipeSetPanel* modelRecipes_;
  QLabel* activity_;
  QProgressBar* progress_;
  QPushButton* stop_;
  DeviceSelector* devices_;

  Explorer explorer_;
  StudyHistory history_;
  RecipeEditor editor_;
  FileActions files_;
  FfnRunner ffn_;
  TrainRunner train_;
  MemoryRunner memory_;
  ModelRunner model_;
  std::string recordedInput_;  ///< To select once its recording is open.
};

}  // namespace taper
