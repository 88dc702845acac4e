#pragma once

#include <QTabWidget>
#include <array>
#include <memory>
#include <vector>

#include "engine/analysis/chart_catalog.h"
#include "engine/analysis/model_charts.h"

class QComboBox;
class QLabel;

namespace taper {

class ChartView;
class HeatMapPanel;
class TableView;
struct Replay;
struct TensorDetail;

/// Shows the whole model's ranking on one tab, and everything about one tensor on the other.
class TensorsView : public QTabWidget {
  Q_OBJECT

public:
  explicit TensorsView(QWidget* parent = nullptr);

  void setAnalysis(const std::shared_ptr<const ModelAnalysis>& model);
  /// Shows one tensor. While there is nothing to draw, `detail` is null and `placeholder` says why.
  void setDetail(const std::shared_ptr<const TensorDetail>& detail, const std::string& placeholder);

  void setReplay(const std::shared_ptr<const Replay>& replay);

  void showModel() { setCurrentIndex(0); }

  /// Brings the map forward for tensors that lie in numbered layers, and else the worst tensors.
  void chooseFirstChart(const Dataset& dataset);

  void showTensor() { setCurrentIndex(1); }
  void showHeatMap();

  /// Returns the details of the tensor that is drawn, or null if there is none.
  const TensorDetail* detail() const { return detail_.get(); }
  HeatMapPanel* heatMap() const { return heatMap_; }
  ChartView* viewOf(ChartKind kind) const;
  /// Returns the kind of the visible chart that was used last.
  ChartKind currentChart() const;
  TensorFigure mapFigure() const;

signals:
  void allTensorsToggled(bool all);
  void tensorChosen(std::size_t tensor);
  void replayShown(bool shown);
  void exportRequested(taper::ChartKind kind);

private:
  ChartView* addView(ChartKind kind, const QString& name);
  void connectView(ChartView* view, ChartKind kind);
  ChartKind kindShownFor(ChartKind kind) const;
  std::vector<ChartKind> visibleCharts() const;
  void offerExports(const QWidget& button);
  QWidget* modelTab();
  QWidget* mapTab();
  QWidget* tensorTab();
  void drawMap();
  void drawScales();

  std::array<ChartView*, kChartKindNames.size()> views_{};
  QTabWidget* modelCharts_;
  QTabWidget* tensorCharts_;
  TableView* summary_;
  TableView* ranking_;
  TableView* figures_;
  QLabel* modelCaption_;
  QLabel* tensorCaption_;
  HeatMapPanel* heatMap_;
  QComboBox* mapFigure_;
  bool lowerChartUsedLast_ = false;

  std::shared_ptr<const ModelAnalysis> model_;
  std::shared_ptr<const TensorDetail> detail_;
};

}  // namespace taper
