#include "widgets/model/damage_view.h"

#include <QEvent>
#include <QListWidget>
#include <QScrollBar>
#include <QStringDecoder>
#include <QTextEdit>

#include <fmt/core.h>

#include "widgets/controls/small_widgets.h"
#include "widgets/style/qt_text.h"
#include "widgets/style/theme.h"

namespace taper {
namespace {

/// The tint rises over these decades of KL. They are fixed, so that recipes can be compared by eye.
constexpr int kFaintestDecade = -3;
constexpr int kStrongestDecade = 0;

QColor tintOf(double divergence, const Theme& theme) {
  const double level = std::isnan(divergence)
                           ? 1
                           : std::clamp((std::log10(divergence) - kFaintestDecade) /
                                            (kStrongestDecade - kFaintestDecade),
                                        0.0, 1.0);
  const auto share = static_cast<float>(0.75 * level * level);
  const auto mixed = [&](float (QColor::*part)() const noexcept) {
    return std::lerp((theme.background.*part)(), (theme.warning.*part)(), share);
  };
  return QColor::fromRgbF(mixed(&QColor::redF), mixed(&QColor::greenF), mixed(&QColor::blueF));
}

QString tintLegend(const Theme& theme) {
  QString html = "KL in nats: ";
  for (int decade = kFaintestDecade; decade <= kStrongestDecade; ++decade) {
    const double divergence = std::pow(10, decade);
    html += QString("<span style='background:%1'>&nbsp;%2&nbsp;</span>")
                .arg(tintOf(divergence, theme).name())
                .arg(divergence);
  }
  return html + " &nbsp; <u>Underlined</u>: another first choice. Point at a token to see both.";
}

/// Keeps line breaks and tabs, and makes everything else printable.
QString shownText(const QString& text) {
  QStringList lines = QString(text).replace('\t', "    ").split('\n');
  for (QString& line : lines) {
    line = qtText(line.toStdString());
  }
  // The mark gives a line break something to colour and to point at.
  return lines.join("↵\n");
}

}  // namespace

DamageView::DamageView()
    : recipe_(narrowCombo("Damage recipe")),
      summary_(wrappedLabel("Damage summary")),
      legend_(new QLabel),
      text_(new QTextEdit),
      examples_(new QListWidget) {
  recipe_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  recipe_->setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
  summary_->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Maximum);
  summary_->setAlignment(Qt::AlignVCenter);
  legend_->setTextFormat(Qt::RichText);
  legend_->setWordWrap(true);
  text_->setObjectName("Scored text");
  text_->setAccessibleName("The text, coloured by KL");
  text_->setReadOnly(true);
  text_->setUndoRedoEnabled(false);
  examples_->setObjectName("Changed answers");
  examples_->setAccessibleName("The examples whose answer changed");
  examples_->setIconSize({72, 72});
  examples_->setWordWrap(true);
  examples_->setAlternatingRowColors(true);
  examples_->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
  connect(recipe_, &QComboBox::activated, this, &DamageView::fill);

  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(6, 6, 6, 6);
  // A `row` would never be lower than the summary is when it wraps narrowly.
  auto* top = new QHBoxLayout;
  top->addWidget(recipe_);
  top->addWidget(summary_, 1);
  layout->addLayout(top);
  layout->addWidget(text_, 1);
  layout->addWidget(examples_, 1);
  layout->addWidget(legend_);
}

void DamageView::setResults(std::shared_ptr<const ModelResults> results) {
  results_ = std::move(results);
  const QString before = recipe_->currentText();
  recipe_->clear();
  for (std::size_t index = 1; results_ && index < results_->scores.size(); ++index) {
    recipe_->addItem(qtText(results_->scores[index].recipe.name));
  }
  recipe_->setCurrentIndex(std::max(0, recipe_->findText(before)));
  fill();
}

void DamageView::showEvent(QShowEvent* /*event*/) {
  fill();
}

void DamageView::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) {
    fill();
  }
}

void DamageView::fill() {
  if (!isVisible()) {
    return;
  }
  const RecipeScore* score =
      recipe_->count() > 0 ? &results_->scores.at(recipe_->currentIndex() + 1) : nullptr;
  const bool hasRows = score != nullptr && !score->damage.rows.empty();
  const bool classifies = score != nullptr && results_->classifies();
  recipe_->setVisible(score != nullptr);
  text_->setVisible(hasRows && !classifies);
  legend_->setVisible(hasRows && !classifies);
  examples_->setVisible(hasRows && classifies);
  if (hasRows || (classifies && score->quality.agreement == 1)) {
    summary_->setText(qtText(damageText(score->damage, score->recipe.name, results_->task)));
    classifies ? showExamples(*score) : showTokens(*score);
  } else {
    summary_->setText(
        "Evaluate a language model or a classifier here, to see which tokens or answers a recipe "
        "changes.");
  }
}

void DamageView::showTokens(const RecipeScore& score) {
  const Theme theme = Theme::of(palette());
  const int scrolled = text_->verticalScrollBar()->value();
  legend_->setText(tintLegend(theme));
  text_->clear();
  QTextCursor cursor(text_->document());
  cursor.beginEditBlock();
  // The decoder carries the bytes of a character that a token leaves unfinished over to the next.
  QStringDecoder decoder(QStringDecoder::Utf8);
  for (const ScoredRow& token : score.damage.rows) {
    QTextCharFormat format;
    format.setBackground(tintOf(token.divergence, theme));
    format.setFontUnderline(token.isChanged);
    format.setToolTip(
        tooltip(paragraphs({fmt::format("Token {}, {}: KL {:.3g}", countText(token.place),
                                        quotedToken(token.text), token.divergence),
                            "FP32 chose " + quotedToken(token.referenceChoice),
                            score.recipe.name + " chose " + quotedToken(token.choice)},
                           "\n")));
    cursor.insertText(shownText(decoder(QByteArrayView(token.text.data(), std::ssize(token.text)))),
                      format);
  }
  cursor.endEditBlock();
  text_->verticalScrollBar()->setValue(scrolled);
}

void DamageView::showExamples(const RecipeScore& score) {
  const int scrolled = examples_->verticalScrollBar()->value();
  examples_->clear();
  for (const ScoredRow& example : score.damage.rows) {
    auto* item = new QListWidgetItem(
        paragraphs({example.text + (example.label.empty() ? "" : " · label: " + example.label),
                    "FP32: " + example.referenceChoice,
                    fmt::format("{}: {} · KL {:.3g}", score.recipe.name, example.choice,
                                example.divergence)},
                   "\n"),
        examples_);
    if (const std::shared_ptr<const Image>& picture = example.thumbnail) {
      const auto width = static_cast<int>(picture->width);
      item->setIcon(
          QPixmap::fromImage(QImage(picture->bytes.data(), width, static_cast<int>(picture->height),
                                    qsizetype{3} * width, QImage::Format_RGB888)));
    }
  }
  examples_->verticalScrollBar()->setValue(scrolled);
}

}  // namespace taper
