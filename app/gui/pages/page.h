#pragma once

#include <QKeySequence>

#include "app/gui/jobs/activity.h"
#include "app/gui/session/session.h"
#include "engine/present/report.h"

namespace taper {

class ChartDeck;
class RecipeSetPanel;

/// Where a page appears in the window. The window owns the three widgets once it has placed them.
struct PageLayout {
  QString name;
  QString question;             ///< Stands above the page until it has an answer.
  QWidget* controls = nullptr;  ///< On the left, if it has any.
  QWidget* results = nullptr;   ///< In the middle.
  QWidget* side = nullptr;  ///< On the right: its recipes or findings. Pages may share this widget.
  /// Whether the page works on the explorer's tensors, which the window's title then names.
  bool usesExplorer = false;
  /// Whether the page's work is long-running, so that the status bar shows any other work first.
  bool isLongRunning = false;
  /// Whether its results follow every edit, so that they become a run only when the user says so.
  bool isLive = false;
  bool controlsScroll = true;  ///< False for controls that have scroll bars of their own.
};

/// An entry in the window's menus. Choosing it first switches to its page.
struct PageCommand {
  enum class Group : std::uint8_t { Edit, Pages, Views, Work };

  Group group;
  QString text;
  QKeySequence keys;
  bool needsTensors = false;
  std::function<void()> run;
};

/// One page of the window. A page makes and connects its own widgets, and owns its jobs and state.
class Page : public Activity {
  Q_OBJECT

public:
  const PageLayout& layout() const { return layout_; }
  const std::vector<PageCommand>& commands() const { return commands_; }

  /// Returns the sentence that the page opens on.
  QString headline() const { return answer_.isEmpty() ? layout_.question : answer_; }

  /// The window calls this when the page has been selected.
  virtual void shown() {}
  /// Takes paths that were dropped on the page. Returns false if the explorer should open them.
  virtual bool takeDropped(const std::vector<Path>& /*paths*/) { return false; }
  /// Returns the files and folders that the page reads, which no output of the window may replace.
  virtual std::vector<Path> inputs() const = 0;
  /// Returns functions that make sections of the results that are no run. They run on any thread.
  virtual std::vector<SectionMaker> sections() const { return sections_; }
  /// Exports the visible chart. By default it comes from the deck that `connectDeck` was given.
  virtual void exportChart();
  /// Returns whether the window may close. It asks the user first if the page would lose work.
  virtual bool confirmClose() { return true; }

signals:
  void raiseRequested();
  void headlineChanged();

protected:
  explicit Page(Session& session) : session_(&session) {}

  Session& session() const { return *session_; }
  Explorer& explorer() const { return session_->explorer; }
  FileActions& files() const { return session_->files; }

  /// Returns whether the page is selected, even if a welcome still covers it.
  bool isCurrent() const { return !layout().results->isHidden(); }
  /// Lets the page's charts be exported.
  void connectDeck(ChartDeck& deck);
  /// Lets the page's recipes be saved, and added to.
  void connectRecipes(RecipeSetPanel& recipes);

  /// Sets the headline. Empty text brings the question back.
  void answer(const std::string& text);

  /// Notes that the work of the next run starts to read its sources now.
  void noteStart() { started_ = FileTime::clock::now(); }

  /// Adds a finished run to the study.
  void keep(const SectionMaker& make) { session_->runs.add(make, started_); }

  /// Moves `sections_` into the study, as finished runs.
  void keepSections();

  // Each page's constructor fills these in.
  PageLayout layout_;
  std::vector<PageCommand> commands_;

  std::vector<SectionMaker> sections_;

private:
  Session* session_;
  QString answer_;
  FileTime started_;
  ChartDeck* deck_ = nullptr;
};

using Pages = std::vector<std::unique_ptr<Page>>;

/// Makes all the pages, in the order of the navigation.
Pages makePages(Session& session);

}  // namespace taper
