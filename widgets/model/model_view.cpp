#include "widgets/model/model_view.h"

#include <QTabWidget>

#include "engine/evaluation/quality_charts.h"
#include "engine/evaluation/result_tables.h"
#include "widgets/model/damage_view.h"

namespace taper {

ModelView::ModelView()
    : ResultsView("Quality caption", new ChartDeck("model", kQualityChartNames, "Quality charts",
                                                   "Sensitivity charts")),
      figures_(new TableView("Quality figures", TableView::Kind::Summary)),
      verdict_(wrappedLabel("Verdict")),
      ranking_(new TableView("Layer figures", TableView::Kind::List)),
      damage_(new DamageView) {
  using enum ChartDeck::Half;
  deck_->addChart(Upper, QualityChartKind::Divergence, "Divergence against size");
  deck_->addChart(Upper, QualityChartKind::Frontier, "Quality against size");
  deck_->addChart(Upper, QualityChartKind::Speed, "Measured speed");
  deck_->addChart(Upper, QualityChartKind::Tradeoff, "Divergence against speed");
  deck_->addChart(Upper, QualityChartKind::Forecast, "Forecast");
  deck_->addChart(Lower, QualityChartKind::Layers, "Every layer");
  deck_->addChart(Lower, QualityChartKind::Ranking, "Costliest layers");
  deck_->addTab(Lower, ranking_, "Table of layers");
  deck_->addTab(Lower, damage_, "Where it hurts");
  deck_->setSizes({1300, 1000});
  verdict_->setContentsMargins(8, 4, 8, 4);
  verdict_->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Maximum);

  const auto choose = [this](std::size_t layer) {
    emit layerChosen(layers_->sensitivity->layers.at(layer).name);
  };
  connect(deck_, &ChartDeck::tensorClicked, this, choose);
  connect(ranking_, &TableView::tensorActivated, this, choose);
  ranking_->activateNamesOnClick();

  column({row({caption_, deck_->makeExportButton()}), figures_, verdict_, deck_}, this);
  setScores(nullptr);
}

void ModelView::setScores(std::shared_ptr<const ModelResults> results) {
  scores_ = std::move(results);
  figures_->setVisible(scores_ != nullptr);
  figures_->setTable([shown = scores_] { return shown ? scoresTable(*shown) : Table{}; });
  verdict_->setText(scores_ ? qtText(tuningVerdict(*scores_)) : "");
  verdict_->setVisible(!verdict_->text().isEmpty());
  deck_->tabs(ChartDeck::Half::Upper)
      .setTabVisible(static_cast<int>(QualityChartKind::Forecast), scores_ && scores_->plotted);
  damage_->setResults(scores_);
  if (scores_ && !layers_ && !scores_->scores.back().damage.rows.empty() &&
      !std::exchange(hasShownDamage_, true)) {
    deck_->tabs(ChartDeck::Half::Lower).setCurrentWidget(damage_);
  }
  showCaption();
  showCharts();
}

void ModelView::setLayers(std::shared_ptr<const ModelResults> results) {
  // The first results of each kind bring their tab forward, and then the user's choice stays.
  if (QTabWidget& tabs = deck_->tabs(ChartDeck::Half::Lower);
      results && !layers_ && tabs.currentWidget() == damage_) {
    tabs.setCurrentIndex(0);
  }
  layers_ = std::move(results);
  ranking_->setTable(
      [shown = layers_] { return shown ? sensitivityTable(*shown->sensitivity) : Table{}; });
  showCaption();
  showCharts();
}

void ModelView::setPlaceholder(const std::string& placeholder) {
  if (std::exchange(placeholder_, placeholder) != placeholder) {
    showCharts();
  }
}

void ModelView::setOutdated(bool outdated) {
  outdated_ = outdated;
  showCaption();
}

void ModelView::showCaption() {
  std::string text;
  if (scores_ || layers_) {
    text = outdated_ ? "For earlier choices: " : "";
    text += scores_ ? resultsTitle(*scores_, scores_->sample)
                    : resultsTitle(*layers_, layers_->sensitivity->sample);
  }
  caption_->setText(qtText(text));
}

void ModelView::showCharts() {
  deck_->setCharts([scores = scores_, layers = layers_,
                    placeholder = placeholder_](std::size_t index) {
    const auto kind = static_cast<QualityChartKind>(index);
    if (const auto& results = showsSensitivity(kind) ? layers : scores) {
      return qualityChart(*results, kind);
    }
    if (showsSensitivity(kind)) {
      return Chart{
          .message = "Rank layers shows which to protect. A click then opens one in the explorer."};
    }
    return Chart{.message = placeholder.empty() ? "What does a recipe cost a model? Drop its "
                                                  "folder and data here, or try the example."
                                                : placeholder};
  });
}

}  // namespace taper
