#include "widgets/welcome_page.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

#include "engine/charts/precision_charts.h"
#include "kernels/formats/catalog.h"
#include "widgets/charts/chart_view.h"

namespace taper {

WelcomePage::WelcomePage(QWidget* parent) : QWidget(parent) {
  auto* text = new QLabel(
      "<h1>What does 8-bit do to your tensors?</h1>"
      "<p>Drop a checkpoint or a dump here: safetensors, PyTorch, NumPy, HDF5, GGUF, CSV, or a "
      "folder.</p>");
  text->setAlignment(Qt::AlignCenter);

  auto* buttons = new QVBoxLayout;
  buttons->setSpacing(6);
  using Button = std::pair<const char*, void (WelcomePage::*)()>;
  const auto addRow = [&](std::initializer_list<Button> entries) {
    auto* line = new QHBoxLayout;
    buttons->addLayout(line);
    line->addStretch();
    for (const auto& [label, signal] : entries) {
      auto* button = new QPushButton(label);
      button->setObjectName(label);
      button->setMinimumSize(140, 36);
      line->addWidget(button);
      connect(button, &QPushButton::clicked, this, signal);
    }
    line->addStretch();
  };
  addRow({{"Open files…", &WelcomePage::openFilesRequested},
          {"Open a folder…", &WelcomePage::openFolderRequested},
          {"Try the sample", &WelcomePage::sampleRequested}});
  addRow({{"Time a fused FFN", &WelcomePage::ffnRequested},
          {"Train in 8 bits", &WelcomePage::trainRequested},
          {"Plan memory", &WelcomePage::memoryRequested},
          {"Evaluate a model", &WelcomePage::modelRequested},
          {"Compare two runs", &WelcomePage::compareRequested},
          {"Watch a job", &WelcomePage::watchRequested}});

  auto* chart = new ChartView("Formats");
  chart->setFixedSize(720, 320);
  chart->setContextMenuPolicy(Qt::NoContextMenu);
  chart->setChart([] { return formatsChart(mainFormats()); });

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(20);
  layout->addStretch();
  layout->addWidget(text);
  layout->addLayout(buttons);
  layout->addWidget(chart, 0, Qt::AlignHCenter);
  layout->addStretch();
}

}  // namespace taper
