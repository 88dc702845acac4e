#pragma once

#include "app/gui/pages/page.h"

namespace taper {

/// A page that runs the session's model in the background. Each job loads the model again, so that
/// it takes no memory between jobs and reflects any change to its files.
class ModelJobPage : public Page {
public:
  /// Stops the job, and keeps the results that have arrived.
  void cancel() override { jobs_.cancel(); }
  bool isBusy() const override { return jobs_.isBusy(); }
  QString activity() const override { return jobs_.isBusy() ? activity_ : QString(); }
  double progress() const override { return jobs_.progress(); }
  bool confirmClose() override;
  std::vector<Path> inputs() const override;

protected:
  using Work = std::function<void(LoadedModel&, const Job&, const JobTracker::Deliver&)>;

  /// How a job loads the model.
  struct Load {
    ModelSetup setup;
    LoadedModel::Purpose purpose = LoadedModel::Purpose::Running;
    std::shared_ptr<FittedWeights> fitted;
  };

  explicit ModelJobPage(Session& session);

  /// Starts a job that has no model, and one that has.
  void start(const QString& activity, JobTracker::Work work);
  void start(const Load& load, const QString& activity, const Work& work);

  /// Asks for a path, then starts a job that writes there. Closing the window would lose its work.
  void startWriting(Load load, const FileActions::SaveQuestion& question,
                    const std::function<Work(const Path&)>& workFor);

  void setActivity(const QString& activity);

  /// Trains a tiny model, makes it the session's, and then calls `next`.
  void tryExample(const std::function<void()>& next);

  /// Works out what each target would run of the recipe that `make` makes in the job, then asks for
  /// one and for a folder, and writes the model.
  void askToExport(Load load, const std::function<Recipe()>& make);

  JobTracker jobs_;

private:
  void writeModel(Load load, const Recipe& recipe, const std::string& target);

  QString activity_;
  bool isWriting_ = false;  ///< Whether the last job that started writes a file.
};

}  // namespace taper
