#pragma once

#include "app/gui/pages/page.h"
#include "engine/evaluation/result_tables.h"

namespace taper {

class ModelView;
class ModelPanel;

/// Runs the panel's model in the background, and shows results as they come in. Each job loads the
/// model again, so that it takes no memory between jobs and reflects any change to its files.
class ModelPage : public Page {
public:
  explicit ModelPage(Session& session);

  /// Stops the job, and keeps the results that have arrived.
  void cancel() override { jobs_.cancel(); }

  bool isBusy() const override { return jobs_.isBusy(); }
  QString activity() const override { return isBusy() ? activity_ : QString(); }
  double progress() const override { return jobs_.progress(); }
  bool confirmClose() override;
  bool takeDropped(const std::vector<Path>& paths) override;
  std::vector<Path> inputs() const override;
  std::vector<SectionMaker> sections() const override;

private:
  using Work = std::function<void(LoadedModel&, const Job&, const JobTracker::Deliver&)>;
  /// Writes a file or a folder, and returns notes for the user.
  using Write =
      std::function<std::vector<std::string>(LoadedModel&, const Recipe&, const Path&, const Job&)>;

  /// Returns the panel's setup. If that is incomplete, it reports why and returns nothing.
  std::optional<ModelSetup> chosenSetup();
  void start(const ModelSetup& setup, const QString& activity, const Work& work,
             LoadedModel::Purpose purpose = LoadedModel::Purpose::Running);
  /// Returns a callback with which a job passes its results to `show` on the GUI thread.
  OnResults showing(const ModelRun& run, const JobTracker::Deliver& deliver);
  void show(const ModelRun& run, const std::shared_ptr<const ModelResults>& results);
  void setActivity(const QString& activity);
  void showWhetherOutdated();

  /// Shows the results in a file, and returns whether it is one that has some.
  bool openEvaluation(const Path& path);
  bool showsSavedResults() const;

  void tryExample();
  void evaluate();
  void rank();
  void tune();
  /// Works out what each target would run, and then asks for one.
  void askToExport();
  void explore(const std::string& layer);
  /// Asks for a path, then runs `write` in a job with the model and the selected recipe.
  void save(FileActions::SaveQuestion question, const Write& write);

  ModelPanel* panel_;
  RecipeSetPanel* recipes_;
  ModelView* view_;
  std::optional<ModelSetup> shown_;
  SectionMaker scoresSection_;
  SectionMaker layersSection_;  ///< Empty if `scoresSection_` already has the layers.
  bool scoresHaveLayers_ = false;
  std::optional<Recipe> tuned_;  ///< A tuned recipe, which joins the list when its job ends.
  std::optional<Recipe> rankedUnder_;
  bool isWriting_ = false;  ///< Whether the last job that started writes a file.
  QString activity_;
  JobTracker jobs_;
};

}  // namespace taper
