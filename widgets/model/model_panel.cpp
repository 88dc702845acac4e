#include "widgets/model/model_panel.h"

#include <QAbstractItemView>
#include <QFormLayout>
#include <QMenu>

#include "engine/recipe/recipe_form.h"
#include "kernels/base/input_error.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/path_row.h"

namespace taper {
namespace {

/// By default the window takes only so much of the data, to answer within minutes.
constexpr std::size_t kFirstWindows = 16;
constexpr std::size_t kFirstExamples = 500;

/// The reference has a row with a button for browsing instead.
std::vector<FieldInfo> formFields() {
  std::vector<FieldInfo> fields = tuningFields().infos();
  std::erase_if(fields, [](const FieldInfo& field) { return field.name == "reference"; });
  return fields;
}

}  // namespace

ModelPanel::ModelPanel(QWidget* parent)
    : QWidget(parent),
      cancel_(pushButton("Cancel", "Stop, and keep the results that are in")),
      layers_(narrowCombo("Layer to explore")),
      model_(new QLineEdit),
      data_(new QLineEdit),
      reference_(new QLineEdit),
      form_(new FieldForm("Model", formFields(), FieldForm::Unused::Hidden)),
      notes_(wrappedLabel("Model notes")) {
  model_->setPlaceholderText("A Hugging Face model folder");
  model_->setToolTip(
      "A language model, a classifier or a forecaster. You can drop its folder on this page.");
  data_->setPlaceholderText("A short built-in text");
  data_->setToolTip(
      "A text, JSONL or CSV; token ids as .npy; a folder of images, or an .npz; or a time series. "
      "You can drop it on this page. With none, a built-in text is used.");
  form_->rows().insertRow(
      0, "Model", pathRow(model_, "Model folder", "Choose a model's folder", PathKind::Folder));
  form_->rows().insertRow(
      1, "Data", pathRow(data_, "Model data", "Choose the data to run it on", PathKind::Either));
  const FieldInfo& reference = tuningFields().infoOf("reference");
  reference_->setPlaceholderText("If the model is quantized");
  reference_->setToolTip(tooltip(qtText(reference.help)));
  form_->rows().insertRow(2, qtText(reference.label),
                          pathRow(reference_, "Model original",
                                  "Choose the original model's folder", PathKind::Folder));
  form_->showOnly({"context", "windows", "budget", "bits", "for"});
  form_->setPlaceholders({{"context", "the model's, up to 1024"},
                          {"range", "all"},
                          {"columns", "found by their names"},
                          {"standardize-by", "all rows"},
                          {"calibration", "the data's first half"},
                          {"calibration-windows", "about 8,000 tokens"},
                          {"memory-limit", "90% of what is free"},
                          {"bits", "as the budget needs"}});
  connect(reference_, &QLineEdit::textChanged, this, &ModelPanel::showSettings);
  connect(model_, &QLineEdit::textChanged, this, &ModelPanel::showSettings);
  connect(data_, &QLineEdit::textChanged, this, &ModelPanel::edited);
  connect(form_, &FieldForm::edited, this, &ModelPanel::edit);

  layers_->setPlaceholderText("Open a layer in the explorer");
  layers_->setToolTip(
      "Records its weights, its input and their gradients, and opens them on the Tensors page");
  connect(layers_, &QComboBox::textActivated, this, [this](const QString& layer) {
    layers_->setCurrentIndex(-1);
    emit layerChosen(layer.toStdString());
  });

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(8);
  layout->addLayout(actionGrid());
  layout->addWidget(form_);
  layout->addWidget(notes_, 1);
  showSettings();
  setRunning(false);
}

QLayout* ModelPanel::actionGrid() {
  auto* grid = new QGridLayout;
  grid->setSpacing(4);
  const auto add = [&](QPushButton* button) {
    const int place = grid->count();
    button->setMinimumHeight(place < 3 ? 32 : 0);
    grid->addWidget(button, place / 3, place % 3);
    return button;
  };
  const auto addStarter = [&](const QString& label, const QString& help,
                              void (ModelPanel::*signal)()) {
    QPushButton* button = add(pushButton(label, help));
    connect(button, &QPushButton::clicked, this, signal);
    starters_ << button;
  };
  addStarter("Evaluate", "Run FP32 and every ticked recipe on the same windows",
             &ModelPanel::evaluateRequested);
  addStarter("Rank layers", "Rank the selected recipe's layers by the harm that each does",
             &ModelPanel::rankRequested);
  addStarter("Tune",
             "From each ticked recipe, search for the best within the budget or the bits. Each "
             "takes minutes.",
             &ModelPanel::tuneRequested);
  addStarter("Export…", "Write the model under the selected recipe, for your own runtime",
             &ModelPanel::exportRequested);
  addStarter("Fine-tune",
             "Take the model and the data to the Train page. Classifiers cannot be fine-tuned.",
             &ModelPanel::fineTuneRequested);
  fineTune_ = starters_.back();

  QPushButton* save = add(pushButton("Save", "Files of the selected recipe"));
  auto* menu = new QMenu(save);
  menu->addAction("The recipe…", this, &ModelPanel::saveRecipeRequested);
  menu->addAction("Its table of layers…", this, &ModelPanel::saveTableRequested);
  save->setMenu(menu);
  starters_ << save;
  addStarter("Try an example", "Train a tiny GPT-2 on synthetic sums, and evaluate it",
             &ModelPanel::exampleRequested);
  starters_.back()->setObjectName("Example model");
  cancel_->setObjectName("Cancel model");
  connect(cancel_, &QPushButton::clicked, this, &ModelPanel::cancelRequested);
  grid->addWidget(cancel_, 2, 2);
  grid->addWidget(starters_.back(), 2, 0, 1, 2);
  grid->addWidget(layers_, 3, 0, 1, 3);
  return grid;
}

ModelSetup ModelPanel::setup() const {
  return {pathOf(model_->text()), pathOf(data_->text()), settings_};
}

void ModelPanel::setSetup(const ModelSetup& setup) {
  {
    const QSignalBlocker quiet(this);
    const std::size_t windows = settings_.windows;
    model_->setText(qtPath(setup.model));
    data_->setText(qtPath(setup.data));
    reference_->setText(qtPath(setup.settings.reference));
    hasOwnWindows_ |= setup.settings.windows > 0 && setup.settings.windows != windows;
    settings_ = setup.settings;
  }
  showSettings();
}

void ModelPanel::setUsualContext(std::size_t context) {
  form_->setPlaceholders({{"context", std::to_string(context)}});
}

void ModelPanel::setLayers(const std::vector<SiteId>& sites) {
  layers_->clear();
  for (const SiteId& site : listedSites(sites)) {
    if (site.role == Role::Weight) {
      layers_->addItem(qtText(site.layer));
    }
  }
  layers_->setCurrentIndex(-1);
  layers_->view()->setMinimumWidth(layers_->view()->sizeHintForColumn(0) + 30);
}

void ModelPanel::setRunning(bool running) {
  // The panel takes the focus from a button being disabled, or it would select a setting's text.
  const bool hadFocus = cancel_->hasFocus() || std::ranges::any_of(starters_, &QWidget::hasFocus);
  if (hadFocus && running != cancel_->isEnabled()) {
    setFocus();
  }
  for (QWidget* button : starters_) {
    button->setEnabled(!running);
  }
  fineTune_->setEnabled(!running);
  cancel_->setEnabled(running);
  layers_->setEnabled(!running && layers_->count() > 0);
}

void ModelPanel::setNotes(const std::vector<std::string>& notes) {
  notes_->setText(paragraphs(notes));
}

void ModelPanel::edit(const std::string& name, const std::string& text) {
  emit warning(errorOf([&] {
    // An emptied field goes back to its default.
    settings_ = tuningFields().with(
        settings_, {{name, text.empty() ? tuningFields().textsOf({}).at(name) : text}});
    hasOwnWindows_ |= name == "windows";
  }));
  showSettings();
}

void ModelPanel::showSettings() {
  settings_.reference = pathOf(reference_->text());
  if (!hasOwnWindows_) {
    settings_.windows = isClassifierAt(pathOf(model_->text())) ? kFirstExamples : kFirstWindows;
  }
  form_->setValues(tuningFields().textsOf(settings_), unusedModelFields(pathOf(model_->text())));
  emit edited();
}

}  // namespace taper
