#pragma once

#include "app/gui/pages/model_job_page.h"
#include "engine/evaluation/result_tables.h"

namespace taper {

class ModelView;
class ModelPanel;

/// Evaluates, ranks and tunes recipes on the session's model, and shows results as they come in.
class EvaluatePage : public ModelJobPage {
public:
  explicit EvaluatePage(Session& session);

  bool takeDropped(const std::vector<Path>& paths) override;
  std::vector<Path> inputs() const override;

private:
  /// Returns the panel's setup. If that is incomplete, it reports why and returns nothing.
  std::optional<ModelSetup> chosenSetup();

  /// Returns a callback with which a job passes its results to the GUI thread. There they are
  /// shown, and once finished, kept as a run.
  OnResults showing(const ModelRun& run, const JobTracker::Deliver& deliver);
  void show(const ModelSetup& setup, const std::shared_ptr<const ModelResults>& results);
  void showWhetherOutdated();

  /// Shows the results in a file, and returns whether it is one that has some.
  bool openEvaluation(const Path& path);
  bool showsSavedResults() const;

  void evaluate();
  void rank();
  void tune();
  void explore(const std::string& layer);
  void saveTable();

  ModelPanel* panel_;
  RecipeSetPanel* recipes_;
  ModelView* view_;
  std::optional<ModelSetup> shown_;
  std::optional<Recipe> tuned_;  ///< A tuned recipe, which joins the shelf when its job ends.
  std::optional<Recipe> rankedUnder_;
};

}  // namespace taper
