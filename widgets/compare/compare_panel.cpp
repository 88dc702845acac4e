#include "widgets/compare/compare_panel.h"

#include <QFormLayout>

#include "engine/compare/example.h"
#include "kernels/base/input_error.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/path_row.h"

namespace taper {

ComparePanel::ComparePanel(QWidget* parent)
    : QWidget(parent),
      paths_{new QLineEdit, new QLineEdit, new QLineEdit},
      form_(new FieldForm("Compare", compareFields().infos(), FieldForm::Unused::Disabled)) {
  const std::array<std::array<QString, 2>, 3> texts{{{"Reference", "The run that you trust"},
                                                     {"Other run", "The run to check"},
                                                     {"After a fix", "Optional: that run again"}}};
  for (std::size_t index = 0; index < paths_.size(); ++index) {
    const auto& [label, hint] = texts[index];
    QLineEdit* field = paths_[index];
    field->setPlaceholderText(hint);
    field->setToolTip("A dump, or a folder of samples. You can drop it on this page.");
    form_->rows().insertRow(static_cast<int>(index), label,
                            pathRow(field, label, hint, PathKind::Either));
    connectPath(field, this, [this, field] { choosePath(*field); });
  }
  form_->showOnly({"atol", "rtol"});
  connect(form_, &FieldForm::edited, this, &ComparePanel::edit);

  QPushButton* compare = pushButton("Compare", "Read the dumps again, and compare them");
  QPushButton* example =
      pushButton("Try an example", "Run a small synthetic network with each of GELU's two forms");
  QPushButton* swap = pushButton("Swap", "Make the other run the reference");
  connect(compare, &QPushButton::clicked, this, &ComparePanel::compareRequested);
  connect(example, &QPushButton::clicked, this, [this] {
    settings_ = {};
    showSettings();
    takePaths({kExampleReference, kExamplePort, kExampleFixed});
  });
  connect(swap, &QPushButton::clicked, this,
          [this] { takePaths({request().other, request().reference}); });

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(8);
  layout->addWidget(row({compare, swap, example}));
  layout->addWidget(form_);
  layout->addStretch();
  showSettings();
}

CompareRequest ComparePanel::request() const {
  CompareRequest request = settings_;
  request.reference = pathOf(paths_[0]->text());
  request.other = pathOf(paths_[1]->text());
  return request;
}

Path ComparePanel::fixedPath() const {
  return pathOf(paths_[2]->text());
}

void ComparePanel::takePaths(const std::vector<Path>& paths) {
  {
    const QSignalBlocker quiet(this);
    const bool replaces = paths.size() > 1 || isExample(request().reference);
    for (std::size_t index = 0; replaces && index < paths_.size(); ++index) {
      paths_[index]->setText(index < paths.size() ? qtPath(paths[index]) : "");
    }
    if (!replaces) {
      const auto isEmpty = [](const QLineEdit* field) { return field->text().isEmpty(); };
      (*std::find_if(paths_.begin(), paths_.end() - 1, isEmpty))->setText(qtPath(paths.front()));
    }
  }
  emit compareRequested();
}

// The example's runs belong together, so choosing a path of the user's own clears them.
void ComparePanel::choosePath(const QLineEdit& field) {
  for (QLineEdit* other : paths_) {
    if (!field.text().isEmpty() && !isExample(pathOf(field.text())) &&
        isExample(pathOf(other->text()))) {
      const QSignalBlocker quiet(this);
      other->clear();
    }
  }
  emit compareRequested();
}

void ComparePanel::edit(const std::string& name, const std::string& text) {
  try {
    // An emptied field goes back to its default.
    settings_ = compareFields().with(
        settings_, {{name, text.empty() ? compareFields().textsOf({}).at(name) : text}});
    emit compareRequested();
  } catch (const InputError& error) {
    emit warning(qtText(error.what()));
  }
  showSettings();
}

void ComparePanel::showSettings() {
  form_->setValues(compareFields().textsOf(settings_));
}

}  // namespace taper
