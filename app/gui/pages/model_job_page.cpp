#include "app/gui/pages/model_job_page.h"

#include "engine/export/export_section.h"
#include "engine/training/example_model.h"
#include "widgets/model/export_dialog.h"
#include "widgets/style/qt_text.h"

namespace taper {

ModelJobPage::ModelJobPage(Session& session) : Page(session) {
  connect(&jobs_, &JobTracker::failed, this, &Activity::failed);
  connect(&jobs_, &JobTracker::changed, this, [this] { setActivity(activity_); });
}

bool ModelJobPage::confirmClose() {
  return !jobs_.isBusy() || !isWriting_ || files().confirmDroppingWrite();
}

std::vector<Path> ModelJobPage::inputs() const {
  const ModelSetup& setup = session().model();
  return {setup.model, setup.data, setup.settings.reference, setup.settings.calibration};
}

void ModelJobPage::setActivity(const QString& activity) {
  activity_ = activity;
  if (jobs_.isBusy()) {
    emit session().coresWanted(this);
  }
  emit activityChanged();
}

void ModelJobPage::start(const QString& activity, JobTracker::Work work) {
  emit failed("");
  noteStart();
  isWriting_ = false;
  activity_ = activity;
  jobs_.start(std::move(work));
}

void ModelJobPage::start(const Load& load, const QString& activity, const Work& work) {
  start("Loading the model", [=, this, device = &explorer().device()](
                                 const Job& job, const JobTracker::Deliver& deliver) {
    LoadedModel model(load.setup, *device, job.quiet(), load.purpose, load.fitted);
    deliver([=, this] { setActivity(activity); });
    work(model, job, deliver);
  });
}

void ModelJobPage::startWriting(Load load, const FileActions::SaveQuestion& question,
                                const std::function<Work(const Path&)>& workFor) {
  load.purpose = LoadedModel::Purpose::Writing;
  files().askWhereToSave(question, [=, this](const NewFile& file) {
    start(load, "Writing " + qtText(file.path.filename()), workFor(file.path));
    isWriting_ = true;
  });
}

void ModelJobPage::tryExample(const std::function<void()>& next) {
  start("Training a small model",
        [=, this, folder = files().temporaryFolder()](const Job& job, const auto& deliver) {
          deliver([=, this, example = writeExampleModel(folder, job)] {
            session().setModel({example.model, example.data, session().model().settings});
            next();
          });
        });
}

void ModelJobPage::askToExport(Load load, const std::function<Recipe()>& make) {
  load.purpose = LoadedModel::Purpose::Writing;
  start(load, "Checking the targets",
        [=, this](LoadedModel& model, const Job&, const auto& deliver) {
          const Recipe recipe = make();
          std::vector<ExportDialog::Target> targets;
          for (const ExportTarget* target : exportTargets()) {
            const std::string cause = whyNotExportable(model, recipe, *target);
            targets.push_back(
                {target->name, cause.empty() ? target->runtimes : cause + ".", cause.empty()});
          }
          deliver([=, this, summary = exportSummary(model, recipe)] {
            auto* dialog = new ExportDialog(recipe.name, summary, targets,
                                            load.setup.settings.target, layout().results);
            connect(dialog, &QDialog::accepted, this,
                    [=, this] { writeModel(load, recipe, dialog->target()); });
            dialog->open();
          });
        });
}

void ModelJobPage::writeModel(Load load, const Recipe& recipe, const std::string& target) {
  load.setup.settings.target = target;
  const auto workFor = [=, this](const Path& folder) -> Work {
    return [=, this](LoadedModel& model, const Job& job, const JobTracker::Deliver& deliver) {
      const ExportResult result =
          exportModel(model, recipe, exportTargetNamed(target), folder, job);
      deliver([=, this] {
        keep([=](const Job&) { return exportSection({load.setup, recipe, folder}, result); });
        emit done("Saved " + qtText(folder));
      });
    };
  };
  startWriting(load,
               {"Name a folder for the model in " + qtText(recipe.name),
                {},
                "quantized",
                OutputKind::QuantizedModel},
               workFor);
}

}  // namespace taper
