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
      "<p>Drop a checkpoint or a dump here: safetensors, a model folder, .npy, .npz or HDF5.</p>");
  text->setAlignment(Qt::AlignCenter);

  auto* buttons = new QHBoxLayout;
  buttons->addStretch();
  const auto addButton = [&](const QString& label, void (WelcomePage::*signal)()) {
    auto* button = new QPushButton(label);
    button->setObjectName(label);
    button->setMinimumSize(135, 36);
    buttons->addWidget(button);
    connect(button, &QPushButton::clicked, this, signal);
  };
  addButton("Open files…", &WelcomePage::openFilesRequested);
  addButton("Open a folder…", &WelcomePage::openFolderRequested);
  addButton("Try the sample", &WelcomePage::sampleRequested);
  addButton("Time a fused FFN", &WelcomePage::ffnRequested);
  addButton("Train in 8 bits", &WelcomePage::trainRequested);
  addButton("Evaluate a model", &WelcomePage::modelRequested);
  addButton("Plan memory", &WelcomePage::memoryRequested);
  buttons->addStretch();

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
