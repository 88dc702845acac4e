#include "widgets/memory/memory_panel.h"

#include <QFormLayout>

#include "engine/memory/model_catalog.h"
#include "kernels/base/input_error.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/file_dialogs.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/qt_text.h"

namespace taper {

MemoryPanel::MemoryPanel(QWidget* parent)
    : QWidget(parent),
      model_(narrowCombo("Memory model")),
      form_(new FieldForm("Memory", memoryFields().infos(), FieldForm::Unused::Disabled)),
      notes_(wrappedLabel("Memory notes")) {
  for (const std::string& name : modelNames()) {
    model_->addItem(qtText(name), qtText(name));
  }
  model_->setToolTip(
      "A known model, or a Hugging Face config.json, which you can drop on this page");
  auto* browse = new QToolButton;
  browse->setText("…");
  browse->setAccessibleName("Choose a config.json");
  form_->rows().insertRow(0, "Model", row({model_, browse}));

  connect(browse, &QToolButton::clicked, this, [this] {
    if (const Path path = askForFile(*this, "A model's config", {}, "JSON (*.json)");
        !path.empty()) {
      setModel(path);
    }
  });
  connect(model_, &QComboBox::activated, this, &MemoryPanel::showSettings);
  form_->showOnly({"job", "lora", "context", "batch", "capacity", "zero"});
  form_->setPlaceholders({{"batch", "up to what fits"}});
  connect(form_, &FieldForm::edited, this, &MemoryPanel::edit);

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(10);
  layout->addWidget(form_);
  layout->addWidget(notes_, 1);
  showSettings();
}

MemoryRequest MemoryPanel::request() const {
  MemoryRequest request{.model = pathOf(model_->currentData().toString()), .settings = settings_};
  request.settings.shards = unusedMemoryFields(request.model, settings_).contains("tensor-parallel")
                                ? 1
                                : settings_.shards;
  return request;
}

void MemoryPanel::setModel(const Path& path) {
  if (model_->findData(qtPath(path)) < 0) {
    model_->addItem(qtPath(path.parent_path().filename() / path.filename()), qtPath(path));
  }
  model_->setCurrentIndex(model_->findData(qtPath(path)));
  showSettings();
}

void MemoryPanel::edit(const std::string& name, const std::string& text) {
  emit warning(errorOf([&] { settings_ = memoryFields().with(settings_, {{name, text}}); }));
  showSettings();
}

void MemoryPanel::showSettings() {
  form_->setValues(memoryFields().textsOf(settings_),
                   unusedMemoryFields(model_->currentData().toString().toStdString(), settings_));
  emit edited();
}

void MemoryPanel::setNotes(const std::vector<std::string>& notes) {
  notes_->setText(paragraphs(notes));
}

}  // namespace taper
