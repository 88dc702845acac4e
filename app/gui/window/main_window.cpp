#include "app/gui/window/main_window.h"

#include <QComboBox>
#include <QDropEvent>
#include <QLineEdit>
#include <QMimeData>
#include <QScreen>
#include <QScrollArea>
#include <QScrollBar>
#include <QSplitter>
#include <QStackedWidget>
#include <QStatusBar>
#include <QVBoxLayout>

#include "app/gui/window/activity_bar.h"
#include "app/gui/window/navigation.h"
#include "widgets/controls/banner.h"
#include "widgets/controls/headline.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/metrics.h"
#include "widgets/style/preferences.h"
#include "widgets/style/qt_text.h"
#include "widgets/welcome/welcome_view.h"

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

QStringList namesOfPages(const Pages& pages) {
  QStringList names;
  for (const auto& page : pages) {
    names << page->layout().name;
  }
  return names;
}

/// Puts a panel in a frame that scrolls up and down, and is always wide enough for it.
QWidget* scrolling(QWidget* panel) {
  class Frame : public QScrollArea {
  public:
    QSize minimumSizeHint() const override {
      return {widget()->minimumSizeHint().width() + verticalScrollBar()->sizeHint().width(), 0};
    }
  };
  auto* area = new Frame;
  area->setWidget(panel);
  area->setWidgetResizable(true);
  area->setFrameShape(QFrame::NoFrame);
  return area;
}

/// A stack is as large as its largest widget needs, unless the hidden ones ask for nothing.
void showAlone(QStackedWidget& stack, QWidget* shown) {
  for (int index = 0; index < stack.count(); ++index) {
    const auto policy =
        stack.widget(index) == shown ? QSizePolicy::Preferred : QSizePolicy::Ignored;
    stack.widget(index)->setSizePolicy(policy, policy);
  }
  stack.setCurrentWidget(shown);
}

}  // namespace

MainWindow::MainWindow(const std::string& device)
    : banner_(new Banner),
      stack_(new QStackedWidget),
      splitter_(new QSplitter),
      controls_(new QStackedWidget),
      results_(new QStackedWidget),
      sides_(new QStackedWidget),
      headline_(new Headline("Headline", headlineFont())),
      keep_(pushButton("Keep as a run", "Add these results to the study (Ctrl+K)")),
      session_(*this),
      pages_(makePages(session_)),
      navigation_(new Navigation(namesOfPages(pages_))) {
  setAcceptDrops(true);
  buildLayout();
  buildStatusBar();
  buildMenus(*this, menuTargets());
  session_.files.setInputsOfWindow([this] {
    std::vector<Path> inputs;
    for (const auto& page : pages_) {
      std::ranges::copy(page->inputs(), std::back_inserter(inputs));
    }
    return inputs;
  });
  connectActivity(session_.files);
  for (const auto& page : pages_) {
    connectActivity(*page);
    connect(page.get(), &Page::raiseRequested, this, [this, &page] { showPage(*page); });
    connect(page.get(), &Page::headlineChanged, this,
            [this] { headline_->setText(currentPage().headline()); });
  }
  connect(&session_, &Session::reportWanted, this,
          [this] { session_.exports.exportReport(reportSections()); });
  connect(&flipper_, &BaselineFlipper::remark, this,
          [this](const QString& message) { statusBar()->showMessage(message, 5000); });
  connect(&session_.runs, &RunKeeper::pathChanged, this, &MainWindow::showTitle);
  connect(&session_.files, &FileActions::openedByUser, this, [this] {
    const auto usesExplorer = [](const auto& page) { return page->layout().usesExplorer; };
    if (!currentPage().layout().usesExplorer) {
      showPage(**std::ranges::find_if(pages_, usesExplorer));
    }
  });
  connect(session_.devices, &QComboBox::activated, banner_, &QWidget::hide);
  connect(session_.devices, &DeviceSelector::warning, banner_, &Banner::setMessage);
  connect(&session_.drafts, &DraftKeeper::failed, banner_, &Banner::setMessage);
  connect(&session_.files, &FileActions::opened, this, &MainWindow::showOpened);
  connect(&session_.history, &QUndoStack::cleanChanged, this, &MainWindow::showTitle);
  showCurrentPage();
  session_.devices->start(device);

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
  restoreGeometry(preference("geometry").toByteArray());
  splitter_->setSizes({350, 600, 250});
  splitter_->restoreState(preference("columns").toByteArray());
}

// The history emits signals while it is destroyed, and by then the pages are gone.
MainWindow::~MainWindow() {
  session_.history.disconnect(this);
}

void MainWindow::openOn(const QString& page, const Path& path) {
  const auto nameOf = [](const auto& own) { return own->layout().name; };
  showPage(*pages_.at(std::ranges::find(pages_, page, nameOf) - pages_.begin()));
  currentPage().takeDropped({path});
}

bool MainWindow::isBusy() const {
  return session_.devices->isBusy() || session_.files.isBusy() ||
         std::ranges::any_of(pages_, &Page::isBusy);
}

QWidget* MainWindow::makeTensorsWelcome() {
  return new WelcomeView(
      "<h2>Drop tensors here</h2><p>A checkpoint or a dump: safetensors, PyTorch, NumPy, HDF5, "
      "GGUF, "
      "CSV, or a folder of them.</p>",
      {{{"Open files…", [this] { session_.files.openFiles(); }},
        {"Open a folder…", [this] { session_.files.openFolder(); }},
        {"Try the sample", [this] { open({.paths = {kSamplePath}}); }}}});
}

QWidget* MainWindow::makeResultsColumn(QWidget* results) {
  connect(keep_, &QPushButton::clicked, this, &MainWindow::keepCurrentPage);
  QWidget* heading = row({headline_, keep_});
  heading->layout()->setContentsMargins(0, kTight, kSpace, 0);
  return column({heading, results});
}

void MainWindow::buildLayout() {
  for (const auto& page : pages_) {
    const PageLayout& layout = page->layout();
    results_->addWidget(layout.results);
    if (layout.controls != nullptr) {
      frames_[layout.controls] =
          layout.controlsScroll ? scrolling(layout.controls) : layout.controls;
      controls_->addWidget(frames_[layout.controls]);
    }
    if (!frames_.contains(layout.side)) {
      frames_[layout.side] = scrolling(layout.side);
      sides_->addWidget(frames_[layout.side]);
    }
  }
  navigation_->setCurrentRow(0);
  connect(navigation_, &QListWidget::currentRowChanged, this, &MainWindow::showCurrentPage);

  splitter_->addWidget(controls_);
  splitter_->addWidget(makeResultsColumn(results_));
  splitter_->addWidget(sides_);
  splitter_->setStretchFactor(1, 1);
  stack_->addWidget(splitter_);
  stack_->addWidget(makeTensorsWelcome());

  auto* divider = new QFrame;
  divider->setFrameStyle(QFrame::VLine | QFrame::Sunken);
  auto* body = new QHBoxLayout;
  body->addWidget(navigation_);
  body->addWidget(divider);
  body->addWidget(stack_, 1);
  setCentralWidget(new QWidget);
  auto* layout = new QVBoxLayout(centralWidget());
  layout->setContentsMargins({});
  layout->setSpacing(0);
  layout->addLayout(body, 1);
  layout->addWidget(banner_);
}

void MainWindow::buildStatusBar() {
  std::vector<Activity*> activities{&session_.files};
  for (const bool isLongRunning : {false, true}) {
    for (const auto& page : pages_) {
      if (page->layout().isLongRunning == isLongRunning) {
        activities.push_back(page.get());
      }
    }
  }
  statusBar()->addPermanentWidget(
      new ActivityBar(activities, session_.explorer, *session_.devices));
  statusBar()->addPermanentWidget(session_.devices);
}

MenuTargets MainWindow::menuTargets() {
  MenuTargets targets{.session = &session_,
                      .exportChart = [this] { currentPage().exportChart(); },
                      .keepRun = [this] { keepCurrentPage(); }};
  for (const auto& page : pages_) {
    const QKeySequence keys(QString("Ctrl+%1").arg(&page - pages_.data() + 1));
    targets.commands.push_back({PageCommand::Group::Pages, page->layout().name, keys, false,
                                [this, &page] { showPage(*page); }});
    for (const PageCommand& command : page->commands()) {
      targets.commands.emplace_back(command).run = [this, &page, run = command.run] {
        showPage(*page);
        run();
      };
    }
  }
  return targets;
}

void MainWindow::connectActivity(const Activity& activity) {
  connect(&activity, &Activity::failed, banner_, &Banner::setMessage);
  connect(&activity, &Activity::done, this, [this](const QString& message) {
    statusBar()->showMessage(message, 10'000);
    showTitle();
  });
}

Page& MainWindow::currentPage() const {
  return *pages_.at(std::max(navigation_->currentRow(), 0));
}

// The current page's sections come first.
std::vector<SectionMaker> MainWindow::reportSections() const {
  std::vector<SectionMaker> sections = currentPage().sections();
  for (const auto& page : pages_) {
    if (page.get() != &currentPage()) {
      std::ranges::copy(page->sections(), std::back_inserter(sections));
    }
  }
  return sections;
}

void MainWindow::keepCurrentPage() {
  const std::vector<SectionMaker> sections = currentPage().sections();
  const bool keeps = currentPage().layout().isLive && !sections.empty();
  if (keeps) {
    session_.runs.add(sections.front());
  }
  statusBar()->showMessage(keeps ? "These results go to the Runs page."
                                 : "This page has no results that the study lacks.",
                           5000);
}

void MainWindow::showOpened() {
  const Document& document = session_.explorer.document();
  const std::vector<Skipped>& skipped = document.workspace->dataset().skipped;
  std::string message = document.warning;
  if (message.empty() && !skipped.empty()) {
    message = "Not read: " + skipped.front().text();
    if (skipped.size() > 1) {
      message += ". The end of the tree lists all " + countText(skipped.size()) + ".";
    }
  }
  // A file from the command line opens just after the search for GPUs, whose notice must stay.
  if (!message.empty() || banner_->message() != session_.devices->lastNotice()) {
    banner_->setMessage(qtText(message));
  }
  stack_->setCurrentWidget(splitter_);
  showTitle();
}

void MainWindow::showCurrentPage() {
  const PageLayout& layout = currentPage().layout();
  controls_->setVisible(layout.controls != nullptr);
  if (layout.controls != nullptr) {
    showAlone(*controls_, frames_.at(layout.controls));
  }
  showAlone(*results_, layout.results);
  showAlone(*sides_, frames_.at(layout.side));
  headline_->setText(currentPage().headline());
  keep_->setVisible(layout.isLive);
  stack_->setCurrentIndex(layout.usesExplorer && !session_.explorer.document().workspace ? 1 : 0);
  currentPage().shown();
  showTitle();
}

void MainWindow::showPage(const Page& page) {
  const auto found = std::ranges::find(pages_, &page, &std::unique_ptr<Page>::get);
  navigation_->setCurrentRow(static_cast<int>(found - pages_.begin()));
}

void MainWindow::showTitle() {
  const Document& document = session_.explorer.document();
  const PageLayout& page = currentPage().layout();
  const bool namesTensors = page.usesExplorer && document.workspace;
  QString title =
      (namesTensors ? qtText(document.workspace->dataset().title) : page.name) + " – Taper";
  if (session_.runs.isNamed()) {
    title.prepend(qtText(session_.runs.path().filename()) +
                  (session_.history.isClean() ? " – " : "* – "));
  }
  setWindowTitle(title);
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
         QList<int>{Qt::Key_Z, Qt::Key_Y, Qt::Key_E, Qt::Key_D, Qt::Key_K}.contains(key->key());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (!localPaths(*event->mimeData()).empty()) {
    event->acceptProposedAction();
  }
}

void MainWindow::dropEvent(QDropEvent* event) {
  event->acceptProposedAction();
  const std::vector<Path> paths = localPaths(*event->mimeData());
  if (suffixOf(paths.front()) == ".taper" || !currentPage().takeDropped(paths)) {
    open({paths});
  }
}

void MainWindow::closeEvent(QCloseEvent* event) {
  event->setAccepted(std::ranges::all_of(pages_, &Page::confirmClose) &&
                     session_.drafts.confirmClose(*this) && session_.files.confirmClose());
  setPreference("geometry", saveGeometry());
  setPreference("columns", splitter_->saveState());
}

}  // namespace taper
