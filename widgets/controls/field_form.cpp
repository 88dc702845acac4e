#include "widgets/controls/field_form.h"

#include <QFormLayout>
#include <QLineEdit>
#include <QToolButton>

#include "kernels/base/input_error.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/metrics.h"
#include "widgets/style/qt_text.h"

namespace taper {

QComboBox* fieldEditor(const FieldInfo& field,
                       const std::function<void(const QString&)>& onEdited) {
  QComboBox* combo = narrowCombo(qtText(field.label));
  for (const std::string& choice : field.choices) {
    combo->addItem(qtText(choice));
  }
  combo->setToolTip(tooltip(qtText(field.help) + ".\nTakes " + qtText(field.accepted()) + "."));
  if (!field.values.empty()) {
    combo->setEditable(true);
    combo->setInsertPolicy(QComboBox::NoInsert);
    combo->setCompleter(nullptr);
    QObject::connect(combo->lineEdit(), &QLineEdit::editingFinished, combo, [combo, onEdited] {
      if (combo->lineEdit()->isModified()) {
        combo->lineEdit()->setModified(false);
        onEdited(combo->currentText().trimmed());
      }
    });
  }
  QObject::connect(combo, &QComboBox::textActivated, combo, onEdited);
  return combo;
}

QString errorOf(const std::function<void()>& edit) {
  try {
    edit();
    return {};
  } catch (const InputError& error) {
    return qtText(error.what());
  }
}

FieldForm::FieldForm(const QString& prefix, const std::vector<FieldInfo>& fields, Unused unused)
    : prefix_(prefix), rows_(new QFormLayout(this)), unused_(unused) {
  rows_->setContentsMargins({});
  rows_->setVerticalSpacing(kTight);
  rows_->setFieldGrowthPolicy(QFormLayout::AllNonFixedFieldsGrow);
  for (const FieldInfo& field : fields) {
    QComboBox* combo = editors_[field.name] = fieldEditor(
        field,
        [this, name = field.name](const QString& text) { emit edited(name, text.toStdString()); });
    combo->setObjectName(prefix + " " + combo->objectName());
    rows_->addRow(qtText(field.label), combo);
  }
}

FieldTexts FieldForm::texts() const {
  FieldTexts texts;
  for (const auto& [name, combo] : editors_) {
    texts[name] = combo->currentText().trimmed().toStdString();
  }
  return texts;
}

void FieldForm::setValues(const FieldTexts& values, const std::set<std::string>& unused) {
  for (const auto& [name, combo] : editors_) {
    const QString text = qtText(values.at(name));
    combo->setCurrentIndex(combo->findText(text));
    combo->setEditText(text);
    combo->setEnabled(!unused.contains(name));
  }
  hidden_ = unused_ == Unused::Hidden ? unused : hidden_;
  showRows();
}

void FieldForm::showOnly(std::set<std::string> names) {
  unfolded_ = std::move(names);
  if (std::ranges::all_of(editors_,
                          [this](const auto& own) { return unfolded_.contains(own.first); })) {
    return;
  }
  more_ = moreButton(prefix_ + " More");
  rows_->addRow(more_);
  connect(more_, &QToolButton::toggled, this, &FieldForm::showRows);
  showRows();
}

void FieldForm::setPlaceholders(const FieldTexts& texts) {
  for (const auto& [name, text] : texts) {
    editor(name).lineEdit()->setPlaceholderText(qtText(text));
  }
}

void FieldForm::showRows() {
  const bool isFolded = more_ != nullptr && !more_->isChecked();
  for (const auto& [name, combo] : editors_) {
    rows_->setRowVisible(combo, !hidden_.contains(name) && (!isFolded || unfolded_.contains(name)));
  }
}

}  // namespace taper
