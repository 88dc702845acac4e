#include "app/gui/session/export_actions.h"

#include "engine/study/study_report.h"
#include "kernels/base/input_error.h"
#include "widgets/charts/chart_export.h"
#include "widgets/report/report_export.h"
#include "widgets/style/qt_text.h"

namespace taper {

void ExportActions::exportReadyChart(const Chart& chart, const QString& name) {
  if (chart.title.empty()) {
    emit files_->failed("There is no chart to export yet.");
    return;
  }
  exportChart(chart.title, name, [chart](const Job&) { return chart; });
}

void ExportActions::exportChart(const std::string& title, const QString& name,
                                const std::function<Chart(const Job&)>& make) {
  const auto write = [=, this, size = chosenChartSize()](const NewFile& file) {
    files_->startWriting(file.path, [=, this](const Job& job, const JobTracker::Deliver& deliver) {
      chartFileType(file.path);
      taper::exportChart(make(job), file.path, size,
                         std::bind_front(JobTracker::deliverAndWait, job, deliver));
      deliver([=, this] { emit files_->done("Exported " + qtText(file.path)); });
    });
  };
  files_->askWhereToSave(
      {"Export: " + qtText(title),
       "PNG image (*.png);;SVG image (*.svg);;PDF (*.pdf);;CSV data (*.csv)", name},
      write);
}

void ExportActions::exportReport(const std::vector<SectionMaker>& makers) {
  if (makers.empty() && runs_->log()->runs.empty()) {
    emit files_->failed("There are no results to report yet.");
    return;
  }
  files_->askWhereToSave({"Export a report", "Web page (*.html);;PDF (*.pdf)", "report"},
                         std::bind_front(&ExportActions::writeReport, this, makers));
}

void ExportActions::writeReport(const std::vector<SectionMaker>& makers, const NewFile& file) {
  const Path path = file.path;
  files_->startWriting(
      path, [=, this, shared = runs_->log()](const Job& job, const JobTracker::Deliver& deliver) {
        reportFileType(path);
        RunLog log = *shared;
        log.checkSources(job);
        std::vector<ReportSection> sections;
        QString omission;
        for (const SectionMaker& make : makers) {
          try {
            sections.push_back(make(job));
          } catch (const InputError& error) {
            if (sections.empty() && log.runs.empty()) {
              throw;
            }
            omission = "A page is left out of the report. " + qtText(error.what());
          }
        }
        taper::exportReport(studyReport(log, std::move(sections), ""), path,
                            std::bind_front(JobTracker::deliverAndWait, job, deliver));
        deliver([=, this] {
          emit files_->done("Exported " + qtText(path));
          if (!omission.isEmpty()) {
            emit files_->failed(omission);
          }
        });
      });
}

void ExportActions::exportTensors() {
  const std::shared_ptr<Workspace> workspace = explorer_->document().workspace;
  const std::vector<std::size_t> tensors =
      tensorsMatching(workspace->dataset(), patternOfFilter(explorer_->filter()));
  const std::string which =
      tensors.size() == workspace->size()
          ? "all " + countText(tensors.size(), "tensor")
          : "only the " + countText(tensors.size(), "tensor") + " that the filter shows";
  files_->askWhereToSave({qtText("Export " + which),
                          "Codes and scales (*.safetensors *.npz *.h5);;Rounded values as float32 "
                          "(*.safetensors *.npz *.h5)",
                          "quantized", OutputKind::Cast},
                         std::bind_front(&ExportActions::writeTensors, this, workspace,
                                         CastRequest{.recipe = explorer_->study().recipe,
                                                     .tensors = tensors,
                                                     .allTensors = explorer_->countsAll()}));
}

void ExportActions::writeTensors(const std::shared_ptr<Workspace>& workspace, CastRequest request,
                                 const NewFile& file) {
  const Path path = request.output = file.path;
  request.asValues = file.filter.startsWith("Rounded");
  files_->startWriting(path, [=, this](const Job& job, const auto& deliver) {
    deliver([=, this, result = castTensors(*workspace, request, job)] {
      emit files_->done(qtText("Exported " + countText(result.tensors.size(), "tensor") + " to " +
                               path.string() + ", with " + countText(result.roundedCount()) +
                               " rounded"));
      if (!result.skipped.empty()) {
        emit files_->failed(qtText("Left out " + countText(result.skipped.size(), "tensor") + ". " +
                                   result.skipped.front().text()));
      }
    });
  });
}

}  // namespace taper
