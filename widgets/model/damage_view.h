#pragma once

#include <QWidget>
#include <memory>

#include "engine/evaluation/model_results.h"

class QComboBox;
class QLabel;
class QListWidget;
class QTextEdit;

namespace taper {

/// Shows where one recipe hurts: a text coloured by each token's KL, or the examples whose answers
/// changed.
class DamageView : public QWidget {
  Q_OBJECT

public:
  DamageView();

  /// Null clears the view. It is filled only while it is shown.
  void setResults(std::shared_ptr<const ModelResults> results);

protected:
  void showEvent(QShowEvent* event) override;
  void changeEvent(QEvent* event) override;

private:
  void fill();
  void showTokens(const RecipeScore& score);
  void showExamples(const RecipeScore& score);

  QComboBox* recipe_;
  QLabel* summary_;
  QLabel* legend_;
  QTextEdit* text_;
  QListWidget* examples_;
  std::shared_ptr<const ModelResults> results_;
};

}  // namespace taper
