#pragma once

#include <memory>

#include "engine/evaluation/model_results.h"
#include "widgets/charts/results_view.h"

namespace taper {

class DamageView;

/// Shows how much quality each recipe costs a pretrained model, above the cost of each layer.
class ModelView : public ResultsView {
  Q_OBJECT

public:
  ModelView();

  /// These two show the recipes' scores and the layers' ranking. Null clears them.
  void setScores(std::shared_ptr<const ModelResults> results);
  void setLayers(std::shared_ptr<const ModelResults> results);
  /// Sets the text for a chart that has nothing to draw. Empty text brings back the usual advice.
  void setPlaceholder(const std::string& placeholder);
  /// Sets whether the model, the data or the settings have changed since the results came.
  void setOutdated(bool outdated);

signals:
  void layerChosen(const std::string& layer);

private:
  void showCaption();
  void showCharts();

  TableView* figures_;
  QLabel* verdict_;
  TableView* ranking_;
  DamageView* damage_;

  std::shared_ptr<const ModelResults> scores_;
  std::shared_ptr<const ModelResults> layers_;
  std::string placeholder_;
  bool outdated_ = false;
  bool hasShownDamage_ = false;
};

}  // namespace taper
