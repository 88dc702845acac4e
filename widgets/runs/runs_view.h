#pragma once

#include <QWidget>

#include "engine/study/study_run.h"

class QComboBox;
class QLabel;
class QPushButton;

namespace taper {

class ChartView;
class TableView;

/// Shows a study's runs in a table, above the charts of the selected one.
class RunsView : public QWidget {
  Q_OBJECT

public:
  RunsView();

  /// Returns a panel with the selected run's findings and command. The caller puts it in place.
  QLabel* details() const { return details_; }
  ChartView& chart() const { return *chart_; }

  /// Shows a log, and selects its last run if that is new.
  void setLog(std::shared_ptr<const RunLog> log);

signals:
  void pinRequested(const std::optional<taper::RunRow>& row);
  void removalRequested(const std::string& run);
  void reportRequested();

private:
  const StudyRun* selectedRun() const;
  void showSelected();
  void showChart();

  TableView* table_;
  QPushButton* pin_;
  QPushButton* remove_;
  QComboBox* figures_;
  ChartView* chart_;
  QLabel* details_;
  std::shared_ptr<const RunLog> log_;
  std::optional<RunRow> selected_;
};

}  // namespace taper
