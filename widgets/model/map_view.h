#pragma once

#include <QWidget>

#include "engine/tuning/map_views.h"

class QComboBox;
class QLabel;
class QPushButton;
class QSlider;

namespace taper {

class ChartView;
class TableView;

/// Shows a model's map of harm, and lets the user mix formats on it by slider and brush. Every
/// change is answered from the scores, on the GUI thread.
class MapView : public QWidget {
  Q_OBJECT

public:
  /// `choices` goes at the top, before the view's own controls.
  explicit MapView(QWidget* choices);

  /// Shows a map, with the bits and the paint that were asked of the one before.
  void setMap(std::shared_ptr<const HarmMap> map, const std::string& family);

  /// Forgets the map, the paint and all measurements, and shows why there is nothing.
  void clear(const std::string& reason);

  /// Sets the recipe whose candidates the slider mixes.
  void setFamily(const std::string& name);

  /// Adds the scores of these mixtures of the present map, which follow FP32's in the results.
  void addMeasurement(const std::vector<Mixture>& mixtures, const ModelResults& results);

  void setStaircase(const Chart& chart);
  void setStepsOffered(bool offered);

  const std::shared_ptr<const HarmMap>& map() const { return map_; }

  /// These need a map.
  const MixRequest& request() const { return request_; }
  const Mixture& mixture() const { return mixed_.mixture; }
  std::size_t selectedCell() const { return *cell_; }
  std::string headline() const;

  const std::vector<RecipeScore>& measured() const { return measured_; }

  /// Asks to export the chart that has the focus, or else the map.
  void exportCurrentChart();

signals:
  /// The mixture or the selected cell has changed.
  void changed();
  void stepsRequested();
  void measureRequested();
  void modelExportRequested();
  void reportRequested();
  void chartExportRequested(const taper::Chart& chart, const QString& name);

private:
  ChartView* makeChart(const QString& name, const QString& fileName);
  QWidget* makeTools(QWidget* choices);
  QWidget* makeFooter();

  /// Returns the mixture's latest score, followed by those that were measured beside it.
  std::vector<RecipeScore> measurement() const;
  void offerBrushes();
  void clickCell(std::size_t cell);
  void paint(std::size_t cell, const std::string& candidate);
  void remix();
  void showMixture();

  ChartView* grid_;
  ChartView* frontier_;
  ChartView* staircase_;
  QLabel* diagnosis_;
  TableView* cures_;
  QComboBox* figure_;
  QComboBox* brush_;
  QPushButton* reset_;
  QPushButton* steps_;
  QSlider* bits_;
  QLabel* readout_;
  QWidget* footer_ = nullptr;

  std::shared_ptr<const HarmMap> map_;
  MixRequest request_;
  MixResult mixed_;
  std::optional<std::size_t> cell_;
  std::vector<RecipeScore> measured_;
  /// The present map's measurements: their mixtures, and where their scores start.
  std::vector<std::pair<std::vector<Mixture>, std::size_t>> measuredMixtures_;
  std::map<std::string, decltype(MixRequest::painted)> otherPaint_;  ///< By family.
};

}  // namespace taper
