#pragma once

#include <atomic>
#include <deque>

#include "app/gui/pages/page.h"
#include "widgets/train/train_panel.h"

namespace taper {

class TrainView;

/// Runs a training in the background. Every action on it is queued, and runs between two steps.
class TrainPage : public Page {
public:
  explicit TrainPage(Session& session);

  /// Pauses the training, or abandons one that is still being prepared.
  void cancel() override;
  bool confirmClose() override;

  bool isBusy() const override { return jobs_.isBusy(); }
  QString activity() const override;
  double progress() const override;
  bool takeDropped(const std::vector<Path>& paths) override;
  std::vector<Path> inputs() const override { return inputsOf(started_); }
  std::vector<SectionMaker> sections() const override;

private:
  using Phase = TrainPanel::Phase;
  using Command = std::function<void(Training&, const JobTracker::Deliver&)>;

  /// The state that the GUI thread shares with the job's thread.
  struct Shared {
    std::unique_ptr<Training> training;  ///< Only the job's thread uses it.
    std::atomic<std::size_t> until = 0;  ///< The step at which the training pauses.
    std::mutex mutex;
    std::deque<Command> commands;
  };

  /// Starts a training, or pauses or resumes the one that is under way.
  /// Adds the training to the study, unless it is there or has taken no step.
  void keepRun();
  void startOrPause();
  void pause();
  void start();
  void openCheckpoint();
  void prepare(const std::function<std::unique_ptr<Training>(Device&, const Job&)>& make,
               bool runs);
  void adopt(const std::shared_ptr<Shared>& shared, const TrainRequest& request,
             const std::shared_ptr<const TrainingRecord>& record, bool runs);
  void runUntil(std::size_t step);
  void resume();
  void stop();
  void goBack();
  void send(Command command);
  void wake();
  /// Runs the next queued command. Returns false if there is none.
  bool runCommand(Shared& shared, const JobTracker::Deliver& deliver);
  void work(Shared& shared, const Job& job, const JobTracker::Deliver& deliver);
  void onJobFinished();
  void setPhase(Phase phase);
  /// Returns the index of the selected recipe in the training, or else that of the last recipe.
  std::size_t dumpedRecipe() const;
  void explore();
  /// Asks for a path, then queues `write` with the index of the selected recipe's first run.
  void save(const FileActions::SaveQuestion& question,
            const std::function<void(Training&, std::size_t, const Path&)>& write);
  void saveDump();
  void saveCheckpoint();
  void saveModel();

  TrainPanel* panel_;
  RecipeSetPanel* recipes_;
  TrainView* view_;
  Phase phase_ = Phase::None;
  Phase phaseIfRefused_ = Phase::None;
  bool hasFailed_ = false;

  std::shared_ptr<Shared> shared_;
  TrainRequest started_;
  std::shared_ptr<const TrainingRecord> record_;
  bool isKept_ = false;
  JobTracker jobs_;
};

}  // namespace taper
