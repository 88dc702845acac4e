#include "widgets/train/train_panel.h"

#include <QFormLayout>
#include <QLineEdit>
#include <QMenu>
#include <QSpinBox>

#include "engine/models/loaded_model.h"
#include "kernels/base/input_error.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/path_row.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/qt_text.h"

namespace taper {

TrainPanel::TrainPanel(QWidget* parent)
    : QWidget(parent),
      train_(pushButton("Train", "Start every ticked recipe from the same weights and batches")),
      pause_(pushButton("Pause", "Hold all runs, or let them go on")),
      step_(pushButton("Step", "Take one step in every run")),
      spike_(pushButton("Inject spike",
                        "Multiply the next step's gradients by a billion, in every run")),
      explore_(pushButton(
          "Explore step",
          "Open the selected recipe's weights, activations and gradients on the Tensors page")),
      pauseStep_(new QSpinBox),
      data_(new QLineEdit),
      seeds_(fieldEditor(trainRequestFields().infoOf("seed"), [](const QString&) {})),
      form_(new FieldForm("Train", trainFields().infos(), FieldForm::Unused::Hidden)),
      notes_(wrappedLabel("Train notes")) {
  form_->rows().insertRow(0, "Data", dataRow());
  form_->rows().insertRow(1, seeds_->objectName(), seeds_);
  form_->showOnly({"model", "pretrained", "lora", "layers", "width", "steps", "batch", "lr"});
  connect(form_, &FieldForm::edited, this, &TrainPanel::edit);

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(8);
  layout->addLayout(steering());
  layout->addWidget(form_);
  layout->addWidget(notes_, 1);
  showSettings();
  setPhase(Phase::None);
}

QLayout* TrainPanel::steering() {
  const auto goesOn = [this] { return phase_ != Phase::None && phase_ != Phase::Over; };
  connect(train_, &QPushButton::clicked, this,
          [=, this] { goesOn() ? emit stopRequested() : emit trainRequested(); });
  connect(pause_, &QPushButton::clicked, this,
          [this] { phase_ == Phase::Paused ? emit resumeRequested() : emit pauseRequested(); });
  connect(step_, &QPushButton::clicked, this, &TrainPanel::stepRequested);
  connect(spike_, &QPushButton::clicked, this, &TrainPanel::spikeRequested);
  connect(explore_, &QPushButton::clicked, this, &TrainPanel::exploreRequested);

  QPushButton* files = pushButton("Files", "Checkpoints and dumps");
  auto* menu = new QMenu(files);
  needTraining_ = {
      menu->addAction("Save a dump of this step…", this, &TrainPanel::saveDumpRequested),
      menu->addAction("Save a checkpoint…", this, &TrainPanel::saveCheckpointRequested)};
  saveModel_ = menu->addAction("Save the fine-tuned model…", this, &TrainPanel::saveModelRequested);
  needTraining_ << saveModel_;
  menu->addAction("Resume from a checkpoint…", this, &TrainPanel::openCheckpointRequested);
  files->setMenu(menu);

  pauseStep_->setObjectName("Pause at");
  pauseStep_->setAccessibleName("Pause at step");
  pauseStep_->setToolTip("Runs repeat exactly, so train again with this to go back to any step.");
  pauseStep_->setRange(0, 10'000'000);
  pauseStep_->setPrefix("Pause at step ");
  pauseStep_->setSpecialValueText("Pause at no step");
  pauseStep_->setKeyboardTracking(false);
  connect(pauseStep_, &QSpinBox::valueChanged, this, &TrainPanel::pauseStepChanged);

  auto* grid = new QGridLayout;
  grid->setSpacing(4);
  int place = 0;
  for (QPushButton* button : {train_, pause_, step_, spike_, explore_, files}) {
    button->setMinimumHeight(place < 3 ? 32 : 0);
    grid->addWidget(button, place / 3, place % 3);
    ++place;
  }
  grid->addWidget(pauseStep_, 2, 0, 1, 3);
  return grid;
}

QWidget* TrainPanel::dataRow() {
  data_->setToolTip(
      "A text; labelled images as .csv or .npz; or a checkpoint whose FFN is to be fitted. You can "
      "drop one on this page.");
  connect(data_, &QLineEdit::textChanged, this, [this] {
    if (!fineTunes()) {
      choices_.erase("model");
      choices_.erase("pretrained");
    }
    showSettings();
  });
  return pathRow(data_, "Data", "Choose the data to train on", PathKind::File);
}

TrainRequest TrainPanel::request() const {
  TrainRequest request{pathOf(data_->text())};
  request.settings = trainSettingsFor(request.data, choices_);
  trainRequestFields().named("seed").set(request, seeds_->currentText().toStdString());
  return request;
}

void TrainPanel::setRequest(const TrainRequest& request) {
  setData(request.data);
  seeds_->setEditText(qtText(trainRequestFields().named("seed").get(request)));
  // Settings at their defaults are dropped, so that other data still gets its own defaults.
  choices_ = trainFields().textsOf(request.settings);
  const FieldTexts byDefault = trainFields().textsOf(trainSettingsFor(
      request.data, {{"model", choices_["model"]}, {"optimizer", choices_["optimizer"]}}));
  std::erase_if(choices_, [&byDefault](const auto& choice) {
    return choice.first != "model" && choice.first != "optimizer" &&
           byDefault.at(choice.first) == choice.second;
  });
  showSettings();
}

void TrainPanel::setData(const Path& path) {
  data_->setText(qtPath(path));
}

void TrainPanel::setPretrained(const Path& folder) {
  choices_["model"] = "pretrained";
  choices_["pretrained"] = folder;
  showSettings();
}

void TrainPanel::setFineTuning(const ModelSetup& setup) {
  for (const char* name : {"range", "columns", "standardize-by"}) {
    choices_[name] = evaluationFields().textsOf(setup.settings).at(name);
  }
  setPretrained(setup.model);
  setData(setup.data);
}

bool TrainPanel::fineTunes() const {
  return trainSettingsFor({}, choices_).model == ModelKind::Pretrained;
}

std::size_t TrainPanel::pauseStep() const {
  return pauseStep_->value();
}

void TrainPanel::edit(const std::string& name, const std::string& text) {
  emit warning(errorOf([&] {
    // An emptied field goes back to its default.
    if (text.empty()) {
      choices_.erase(name);
    } else {
      trainFields().with({}, {{name, text}});
      choices_[name] = text;
    }
  }));
  showSettings();
}

void TrainPanel::showSettings() {
  const TrainSettings settings = trainSettingsFor(pathOf(data_->text()), choices_);
  form_->setValues(trainFields().textsOf(settings), unusedFields(settings));
  saveModel_->setVisible(fineTunes());
  data_->setPlaceholderText(fineTunes() ? "A text, token ids or a time series" : "Generated sums");
}

void TrainPanel::setPhase(Phase phase) {
  phase_ = phase;
  const bool steerable = phase == Phase::Running || phase == Phase::Paused;
  const bool goesOn = steerable || phase == Phase::Preparing;
  train_->setText(goesOn ? "Stop" : "Train");
  pause_->setText(phase == Phase::Paused ? "Resume" : "Pause");
  for (QPushButton* button : {pause_, step_, spike_}) {
    button->setEnabled(steerable);
  }
  explore_->setEnabled(steerable || phase == Phase::Over);
  for (QAction* action : needTraining_) {
    action->setEnabled(explore_->isEnabled());
  }
  form_->setEnabled(!goesOn);
}

void TrainPanel::setNotes(const std::vector<std::string>& notes) {
  notes_->setText(paragraphs(notes));
}

}  // namespace taper
