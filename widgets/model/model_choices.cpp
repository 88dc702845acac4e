#include "widgets/model/model_choices.h"

#include <QMenu>

#include "datasets/io/short_paths.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/file_dialogs.h"
#include "widgets/controls/small_widgets.h"

namespace taper {

ModelChoices::ModelChoices()
    : model_(pushButton("Map model", "")),
      data_(pushButton("Map data", "")),
      target_(fieldEditor(tuningFields().infoOf("for"),
                          [this](const QString& name) { emit targetChosen(name.toStdString()); })) {
  target_->setObjectName("Map target");
  target_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  auto* menu = new QMenu(data_);
  const auto take = [this](const Path& path) {
    if (!path.empty()) {
      emit dataChosen(path);
    }
  };
  menu->addAction("Data from a file…", this,
                  [=, this] { take(askForFile(*this, "Choose the data")); });
  menu->addAction("Data from a folder…", this,
                  [=, this] { take(askForFolder(*this, "Choose the data", {})); });
  menu->addAction("The built-in text", this, [this] { emit dataChosen({}); });
  data_->setMenu(menu);
  connect(model_, &QPushButton::clicked, this, &ModelChoices::askForModel);

  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins({});
  for (QWidget* widget : std::initializer_list<QWidget*>{model_, new QLabel("on"), data_,
                                                         new QLabel("for"), target_}) {
    layout->addWidget(widget);
  }
  layout->addStretch();
}

void ModelChoices::setSetup(const ModelSetup& setup) {
  const auto show = [this](QPushButton* button, const Path& path, const QString& otherwise) {
    const QString name = path.empty() ? otherwise : qtText(fullPath(path).filename());
    button->setText(fontMetrics()
                        .elidedText(name, Qt::ElideMiddle, 18 * fontMetrics().averageCharWidth())
                        .replace('&', "&&"));
    button->setToolTip(tooltip(qtText(path) + "\nDrop another on this page, or click to choose."));
  };
  show(model_, setup.model, "Choose a model…");
  show(data_, setup.data, "the built-in text");
  target_->setCurrentText(qtText(setup.settings.target));
}

void ModelChoices::askForModel() {
  if (const Path folder = askForFolder(*this, "Choose a model's folder", {}); !folder.empty()) {
    emit modelChosen(folder);
  }
}

}  // namespace taper
