#pragma once

#include "app/gui/session/file_actions.h"
#include "engine/present/report.h"
#include "engine/quantize/cast.h"

namespace taper {

/// Exports charts, reports and quantized tensors: asks for a file, then writes it in a job.
class ExportActions : public QObject {
public:
  ExportActions(FileActions& files, Explorer& explorer, const RunKeeper& runs)
      : files_(&files), explorer_(&explorer), runs_(&runs) {}

  /// Exports the chart that `make` builds in the background. `name` is the suggested file name.
  void exportChart(const std::string& title, const QString& name,
                   const std::function<Chart(const Job&)>& make);
  /// Exports a chart that has already been computed.
  void exportReadyChart(const Chart& chart, const QString& name);

  /// Reports the study's runs, and what the pages show that is no run.
  void exportReport(const std::vector<SectionMaker>& makers);
  void exportTensors();

private:
  void writeReport(const std::vector<SectionMaker>& makers, const NewFile& file);
  void writeTensors(const std::shared_ptr<Workspace>& workspace, CastRequest request,
                    const NewFile& file);

  FileActions* files_;
  Explorer* explorer_;
  const RunKeeper* runs_;
};

}  // namespace taper
