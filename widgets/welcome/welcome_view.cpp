#include "widgets/welcome/welcome_view.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

#include "engine/analysis/precision_charts.h"
#include "kernels/formats/catalog.h"
#include "widgets/charts/chart_view.h"
#include "widgets/style/metrics.h"

namespace taper {

WelcomeView::WelcomeView(const QString& html, const std::vector<std::vector<Button>>& rows) {
  auto* text = new QLabel(html);
  text->setAlignment(Qt::AlignCenter);

  auto* buttons = new QVBoxLayout;
  buttons->setSpacing(kSpace);
  for (const std::vector<Button>& entries : rows) {
    auto* line = new QHBoxLayout;
    buttons->addLayout(line);
    line->addStretch();
    for (const auto& [label, onClicked] : entries) {
      auto* button = new QPushButton(label);
      button->setObjectName(label);
      button->setMinimumSize(140, 36);
      line->addWidget(button);
      connect(button, &QPushButton::clicked, this, onClicked);
    }
    line->addStretch();
  }

  auto* chart = new ChartView("Formats");
  chart->setFixedSize(640, 280);
  chart->setContextMenuPolicy(Qt::NoContextMenu);
  chart->setChart([] { return formatsChart(mainFormats()); });

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(kLoose);
  layout->addStretch();
  layout->addWidget(text);
  layout->addLayout(buttons);
  layout->addWidget(chart, 0, Qt::AlignHCenter);
  layout->addStretch();
}

}  // namespace taper
