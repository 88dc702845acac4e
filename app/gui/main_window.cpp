#include "app/gui/main_window.h"

#include <QComboBox>
#include <QDropEvent>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QProgressBar>
#include <QPushButton>
#include <QScreen>
#include <QScrollArea>
#include <QSettings>
#include <QSplitter>
#include <QStackedWidget>
#include <QStatusBar>
#include <QVBoxLayout>

#include "widgets/banner.h"
#include "widgets/chart_deck.h"
#include "widgets/ffn_page.h"
#include "widgets/ffn_panel.h"
#include "widgets/heat_map_panel.h"
#include "widgets/memory_page.h"
#include "widgets/memory_panel.h"
#include "widgets/model_page.h"
#include "widgets/model_panel.h"
#include "widgets/qt_text.h"
#include "widgets/recipe_panel.h"
#include "widgets/recipe_set_panel.h"
#include "widgets/tensor_tree.h"
#include "widgets/tensors_page.h"
#include "widgets/train_page.h"
#include "widgets/welcome_page.h"

namespace taper {
namespace {

std::vector<Path> localPaths(const QMimeData& data) {
  std::vector<Path> paths;
  for (const QUrl& url : data.urls()) {
    if (url.isLocalFile()) {
      paths.push_back(pathOf(url.toLocalFile()));
    }
  }
  return paths;
}

/// A text may lie in a model's folder too.
bool isModelPath(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) || path.filename() == "config.json" ||
         (suffixOf(path) == ".safetensors" && modelFolderAt(path));
}

QWidget* scrolling(QWidget* panel) {
  auto* area = new QScrollArea;
  area->setWidget(panel);
  area->setWidgetResizable(true);
  area->setFrameShape(QFrame::NoFrame);
  return area;
}

}  // namespace

MainWindow::MainWindow(const std::string& device)
    : banner_(new Banner),
      stack_(new QStackedWidget),
      splitter_(new QSplitter),
      sides_(new QTabWidget),
      tree_(new TensorTree),
      page_(new TensorsPage),
      ffnPanel_(new FfnPanel),
      ffnPage_(new FfnPage),
      recipePanel_(new RecipePanel),
      trainPanel_(new TrainPanel),
      trainPage_(new TrainPage),
      trainRecipes_(new RecipeSetPanel("Run", {"fp32", "hif8", "e4m3-cast"}, recipeFormFields())),
      memoryPanel_(new MemoryPanel),
      memoryPage_(new MemoryPage),
      memoryRecipes_(new RecipeSetPanel("Plan", {"fp32", "bf16", "hif8"}, memoryRecipeFields())),
      modelPanel_(new ModelPanel),
      modelPage_(new ModelPage),
      modelRecipes_(new RecipeSetPanel("Quality", {"hif8", "fp8", "mxfp8", "int8"},
                                       inferenceRecipeFields(), RecipeUse::Inference)),
      activity_(new QLabel),
      progress_(new QProgressBar),
      stop_(new QPushButton),
      devices_(new DeviceSelector),
      history_(explorer_),
      editor_(explorer_, history_, *recipePanel_, *page_->viewOf(ChartKind::Precision)),
      files_(*this, explorer_, history_, *page_),
      ffn_(explorer_, *ffnPanel_, *ffnPage_),
      train_(explorer_, files_, *trainPanel_, *trainRecipes_, *trainPage_),
      memory_(*memoryPanel_, *memoryRecipes_, *memoryPage_),
      model_(explorer_, files_, *modelPanel_, *modelRecipes_, *modelPage_) {
  setAcceptDrops(true);
  buildLayout();
  buildStatusBar();
  buildMenus(*this, menuTargets());
  connectParts();
  connectTraining();
  connectModel();
  showActivity();
  showTitle();
  devices_->start(device);

  for (QWidget* child : splitter_->findChildren<QWidget*>()) {
    if (child->inherits("QLineEdit") || child->inherits("QComboBox")) {
      child->installEventFilter(this);
    }
  }

  const QSize wanted(1400, 860);
  resize(wanted.boundedTo(screen()->availableSize()));
  if (size() != wanted) {
    setWindowState(Qt::WindowMaximized);
  }
  const QSettings settings;
  restoreGeometry(settings.value("geometry").toByteArray());
  splitter_->restoreState(settings.value("splitter").toByteArray());
}

void MainWindow::buildLayout() {
  auto* welcome = new WelcomePage;
  connect(welcome, &WelcomePage::openFilesRequested, &files_, &FileActions::openFiles);
  connect(welcome, &WelcomePage::openFolderRequested, &files_, &FileActions::openFolder);
  connect(welcome, &WelcomePage::sampleRequested, this, [this] { open({.paths = {kSamplePath}}); });

  connect(welcome, &WelcomePage::ffnRequested, this, [this] { showPage(Ffn); });
  connect(welcome, &WelcomePage::trainRequested, this, [this] { showPage(Train); });
  connect(welcome, &WelcomePage::memoryRequested, this, [this] { showPage(Memory); });
  connect(welcome, &WelcomePage::modelRequested, this, [this] { showPage(Model); });

  // Each page has its own controls on the left, whose tabs turn the pages, and recipes on the
  // right.
  auto* pages = new QStackedWidget;
  auto* recipes = new QStackedWidget;
  sides_->setObjectName("Pages");
  sides_->setDocumentMode(true);
  sides_->addTab(tree_, "Tensors");
  sides_->addTab(scrolling(ffnPanel_), "FFN");
  sides_->addTab(scrolling(trainPanel_), "Train");
  sides_->addTab(scrolling(memoryPanel_), "Memory");
  sides_->addTab(scrolling(modelPanel_), "Model");
  for (QWidget* page :
       std::initializer_list<QWidget*>{page_, ffnPage_, trainPage_, memoryPage_, modelPage_}) {
    pages->addWidget(page);
  }
  for (QWidget* panel : std::initializer_list<QWidget*>{recipePanel_, trainRecipes_, memoryRecipes_,
                                                        modelRecipes_}) {
    recipes->addWidget(scrolling(panel));
  }
  connect(sides_, &QTabWidget::currentChanged, this, [=, this](int page) {
    pages->setCurrentIndex(page);
    // The first two pages share the study's recipe.
    recipes->setCurrentIndex(std::max(page - 1, 0));
    if (page == Memory) {
      memory_.refresh();
    }
  });

  splitter_->addWidget(sides_);
  splitter_->addWidget(pages);
  splitter_->addWidget(recipes);
  splitter_->setStretchFactor(1, 1);
  splitter_->setSizes({365, 745, 250});
  stack_->addWidget(welcome);
  stack_->addWidget(splitter_);

  setCentralWidget(new QWidget);
  auto* layout = new QVBoxLayout(centralWidget());
  layout->setContentsMargins({});
  layout->setSpacing(0);
  layout->addWidget(stack_, 1);
  layout->addWidget(banner_);
}

/// By page, after the first.
std::array<ChartDeck*, 4> MainWindow::decks() const {
  return {&ffnPage_->deck(), &trainPage_->deck(), &memoryPage_->deck(), &modelPage_->deck()};
}

MenuTargets MainWindow::menuTargets() {
  const auto on = [this](Page page, const std::function<void()>& action) {
    return [=, this] {
      sides_->setCurrentIndex(page);
      action();
    };
  };
  const auto exportChart = [this] {
    const int page = sides_->currentIndex();
    page == Tensors ? files_.exportChart(page_->currentChart())
                    : decks().at(page - 1)->exportCurrentChart();
  };
  return {.history = &history_,
          .files = &files_,
          .showModel = on(Tensors, [this] { page_->showModel(); }),
          .showTensor = on(Tensors, [this] { page_->showTensor(); }),
          .showFfn = [this] { showPage(Ffn); },
          .runFfn = on(Ffn, [this] { ffn_.run(); }),
          .showTrain = [this] { showPage(Train); },
          .train =
              [this] {
                showPage(Train);
                train_.startOrPause();
              },
          .showMemory = [this] { showPage(Memory); },
          .showPretrained = [this] { showPage(Model); },
          .filterTensors = on(Tensors, [this] { tree_->focusFilter(); }),
          .exportChart = exportChart};
}

void MainWindow::buildStatusBar() {
  activity_->setObjectName("Activity");
  activity_->setTextFormat(Qt::PlainText);
  progress_->setMaximumWidth(160);
  progress_->setTextVisible(false);
  stop_->setObjectName("Stop");

  // The bar keeps its height when the button comes and goes.
  devices_->setMinimumHeight(stop_->sizeHint().height());
  for (QWidget* widget : std::initializer_list<QWidget*>{activity_, progress_, stop_, devices_}) {
    statusBar()->addPermanentWidget(widget);
  }
  connect(stop_, &QPushButton::clicked, this, &MainWindow::stopOrResume);
}

void MainWindow::connectParts() {
  const auto showTensor = [this](std::size_t tensor) {
    explorer_.select(tensor);
    page_->showTensor();
  };
  connect(tree_, &TensorTree::tensorSelected, this, showTensor);
  connect(page_, &TensorsPage::tensorChosen, this, showTensor);
  connect(tree_, &TensorTree::filterEdited, &explorer_, &Explorer::setFilter);
  connect(page_, &TensorsPage::exportRequested, &files_, &FileActions::exportChart);
  connect(page_->heatMap(), &HeatMapPanel::mapWanted, &explorer_, &Explorer::requestHeatMap);
  connect(page_, &TensorsPage::replayShown, &explorer_, &Explorer::setReplayWanted);
  connect(&explorer_, &Explorer::replayChanged, page_, &TensorsPage::setReplay);
  explorer_.setVisibleTensors([this] { return tree_->visibleTensors(); });

  connect(&explorer_, &Explorer::tensorsChanged, this,
          [this] { tree_->setDataset(explorer_.document().workspace, explorer_.filter()); });
  connect(&explorer_, &Explorer::choicesChanged, this,
          [this] { tree_->setSelected(explorer_.selected()); });
  connect(&explorer_, &Explorer::modelChanged, tree_, &TensorTree::setAnalysis);
  connect(&explorer_, &Explorer::modelChanged, page_, &TensorsPage::setAnalysis);
  connect(&explorer_, &Explorer::detailChanged, page_, &TensorsPage::setDetail);
  connect(&explorer_, &Explorer::heatMapChanged, page_->heatMap(), &HeatMapPanel::setHeatMap);
  connect(&explorer_, &Explorer::activityChanged, this, &MainWindow::showActivity);
  connect(&files_, &FileActions::activityChanged, this, &MainWindow::showActivity);

  for (const ChartDeck* deck : decks()) {
    connect(deck, &ChartDeck::exportRequested, &files_, &FileActions::exportReadyChart);
  }
  connect(&ffn_, &FfnRunner::activityChanged, this, &MainWindow::showActivity);
  connect(&ffn_, &FfnRunner::codePathChanged, devices_, &DeviceSelector::refresh);
  connect(devices_, &DeviceSelector::deviceChanged, this, [this] {
    explorer_.setDevice(devices_->device());
    ffnPanel_->setOnCpu(devices_->isOnCpu());
  });
  connect(devices_, &QComboBox::activated, banner_, &QWidget::hide);
  connect(devices_, &DeviceSelector::activityChanged, this, &MainWindow::showActivity);

  connect(devices_, &DeviceSelector::noticed, banner_, &Banner::setMessage);
  connect(&ffn_, &FfnRunner::failed, banner_, &Banner::setMessage);
  connect(&explorer_, &Explorer::failed, banner_, &Banner::setMessage);
  connect(&editor_, &RecipeEditor::noticed, banner_, &Banner::setMessage);
  connect(&files_, &FileActions::failed, banner_, &Banner::setMessage);
  connect(&files_, &FileActions::opened, this, &MainWindow::showOpened);
  connect(&files_, &FileActions::done, this, [this](const QString& message) {
    statusBar()->showMessage(message, 10'000);
    showTitle();
  });
  connect(&history_, &QUndoStack::cleanChanged, this, &MainWindow::showTitle);
}

void MainWindow::connectTraining() {
  for (RecipeSetPanel* recipes : {trainRecipes_, memoryRecipes_, modelRecipes_}) {
    connect(recipes, &RecipeSetPanel::explorerRecipeWanted, this,
            [this, recipes] { recipes->add(explorer_.study().recipe); });
    connect(recipes, &RecipeSetPanel::noticed, banner_, &Banner::setMessage);
  }
  connect(trainPanel_, &TrainPanel::noticed, banner_, &Banner::setMessage);
  connect(memoryPanel_, &MemoryPanel::noticed, banner_, &Banner::setMessage);
  connect(&train_, &TrainRunner::failed, banner_, &Banner::setMessage);
  connect(&train_, &TrainRunner::done, &files_, &FileActions::done);
  connect(&train_, &TrainRunner::activityChanged, this, &MainWindow::showActivity);
  connect(&train_, &TrainRunner::exploring, this, [this] { sides_->setCurrentIndex(Tensors); });
  // Each would spoil the other's times.
  connect(&ffn_, &FfnRunner::activityChanged, this, [this] {
    if (ffn_.isBusy()) {
      train_.pause();
    }
  });
}

void MainWindow::connectModel() {
  connect(modelPanel_, &ModelPanel::noticed, banner_, &Banner::setMessage);
  connect(&model_, &ModelRunner::failed, banner_, &Banner::setMessage);
  connect(&model_, &ModelRunner::done, &files_, &FileActions::done);
  connect(&model_, &ModelRunner::activityChanged, this, [this] {
    if (model_.isBusy()) {
      train_.pause();
    }
    showActivity();
  });
  connect(&model_, &ModelRunner::exploring, this,
          [this](const std::string& tensor) { recordedInput_ = tensor; });
  connect(&model_, &ModelRunner::fineTuning, this, [this](const ModelSetup& setup) {
    trainPanel_->setFineTuning(setup);
    sides_->setCurrentIndex(Train);
  });
  connect(&files_, &FileActions::opened, this, [this] {
    const Document& document = explorer_.document();
    if (const auto input = document.workspace->find(std::exchange(recordedInput_, {}))) {
      sides_->setCurrentIndex(Tensors);
      explorer_.select(*input);
      page_->showHeatMap();
    } else if (const auto folder = modelFolderAt(document.sources.paths.front())) {
      modelPanel_->setModel(*folder);
    }
  });
}

void MainWindow::showOpened() {
  const Document& document = explorer_.document();
  const std::vector<Skipped>& skipped = document.workspace->dataset().skipped;
  std::string message = document.warning;
  if (message.empty() && !skipped.empty()) {
    message = "Not read: " + skipped.front().text();
    if (skipped.size() > 1) {
      message += ". The end of the tree lists all " + countText(skipped.size()) + ".";
    }
  }
  // A file from the command line opens just as the GPUs have been looked for.
  if (!message.empty() || banner_->message() != devices_->lastNotice()) {
    banner_->setMessage(qtText(message));
  }
  ffnPanel_->setDataset(document.workspace);
  if (!explorer_.selected()) {
    page_->showModel();
  }
  if (stack_->currentWidget() != splitter_) {
    stack_->setCurrentWidget(splitter_);
    sides_->currentWidget()->setFocus();
  }
  showTitle();
}

void MainWindow::showPage(Page page) {
  sides_->setCurrentIndex(page);
  // The recipe panel needs tensors to show its settings on.
  if (!explorer_.document().workspace && files_.activity().isEmpty()) {
    open({.paths = {kSamplePath}});
  }
}

void MainWindow::showTitle() {
  const Document& document = explorer_.document();
  QString title = "Taper";
  if (document.workspace) {
    title.prepend(qtText(document.workspace->dataset().title) + " – ");
  }
  if (!document.studyPath.empty()) {
    title.prepend(qtPath(document.studyPath.filename()) + (history_.isClean() ? " – " : "* – "));
  }
  setWindowTitle(title);
}

void MainWindow::showActivity() {
  QString text = files_.activity();
  double share = text.isEmpty() ? explorer_.progress() : files_.progress();
  if (text.isEmpty() && ffn_.isBusy()) {
    text = "Timing the FFN";
    share = ffn_.progress();
  } else if (text.isEmpty() && model_.isBusy()) {
    text = model_.activity();
    share = model_.progress();
  } else if (text.isEmpty() && train_.isBusy()) {
    text = train_.activity();
    share = train_.progress();
  }
  const bool asked = !text.isEmpty();
  // Estimates take a moment and report nothing, so they do not make the bar flicker.
  const bool working = asked || explorer_.isScanning() || share >= 0;
  if (!asked && working) {
    text = explorer_.isScanning() ? "Scanning" : "Reading for exact figures";
  } else if (!asked && explorer_.isPaused()) {
    text = "Stopped: figures with ≈ are estimates";
  } else if (!asked && devices_->isBusy()) {
    text = "Checking the GPU";
  }
  activity_->setText(text);
  progress_->setVisible(working);
  progress_->setRange(0, 100);
  progress_->setValue(static_cast<int>(100 * std::max(share, 0.0)));
  stop_->setText(working ? "Cancel" : "Resume");
  stop_->setVisible(working || explorer_.isPaused());
  devices_->setEnabled(!ffn_.isBusy());
}

void MainWindow::stopOrResume() {
  if (!files_.activity().isEmpty()) {
    files_.cancel();
  } else if (ffn_.isBusy()) {
    ffn_.cancel();
  } else if (model_.isBusy()) {
    model_.cancel();
  } else if (train_.isBusy()) {
    train_.cancel();
  } else {
    explorer_.setPaused(stop_->text() == "Cancel");
  }
}

// Text fields would keep the menus' shortcuts for themselves, even when no text is being edited.
bool MainWindow::eventFilter(QObject* watched, QEvent* event) {
  if (event->type() != QEvent::ShortcutOverride) {
    return false;
  }
  const auto* key = static_cast<QKeyEvent*>(event);
  const auto* combo = qobject_cast<QComboBox*>(watched);
  const QLineEdit* field = combo != nullptr ? combo->lineEdit() : qobject_cast<QLineEdit*>(watched);
  if (key->matches(QKeySequence::Undo) && field != nullptr && field->isModified()) {
    return false;
  }
  return key->modifiers().testFlag(Qt::ControlModifier) &&
         QList<int>{Qt::Key_Z, Qt::Key_Y, Qt::Key_E, Qt::Key_D}.contains(key->key());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (!localPaths(*event->mimeData()).empty()) {
    event->acceptProposedAction();
  }
}

void MainWindow::dropEvent(QDropEvent* event) {
  event->acceptProposedAction();
  const std::vector<Path> paths = localPaths(*event->mimeData());
  if (sides_->currentIndex() == Train) {
    const bool isModel = trainPanel_->fineTunes() && isModelPath(paths.front());
    isModel ? trainPanel_->setPretrained(paths.front()) : trainPanel_->setData(paths.front());
  } else if (sides_->currentIndex() == Model) {
    for (const Path& path : paths) {
      isModelPath(path) ? modelPanel_->setModel(path) : modelPanel_->setData(path);
    }
  } else if (sides_->currentIndex() == Memory) {
    memoryPanel_->setModel(paths.front());
  } else {
    open({paths});
  }
}

void MainWindow::closeEvent(QCloseEvent* event) {
  event->setAccepted(train_.confirmClose() && files_.confirmClose());
  QSettings settings;
  settings.setValue("geometry", saveGeometry());
  settings.setValue("splitter", splitter_->saveState());
}

}  // namespace taper
