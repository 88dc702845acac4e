#include "widgets/controls/field_form.h"

#include <QFormLayout>
#include <QLineEdit>

#include "kernels/base/input_error.h"
#include "widgets/controls/small_widgets.h"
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
    : rows_(new QFormLayout(this)), unused_(unused) {
  rows_->setContentsMargins({});
  rows_->setVerticalSpacing(4);
  rows_->setFieldGrowthPolicy(QFormLayout::AllNonFixedFieldsGrow);
  for (const FieldInfo& field : fields) {
    QComboBox* combo = editors_[field.name] = fieldEditor(
        field,
        [this, name = field.name](const QString& text) { emit edited(name, text.toStdString()); });
    combo->setObjectName(prefix + " " + combo->objectName());
    if (combo->isEditable() && unused == Unused::Hidden) {
      combo->lineEdit()->setPlaceholderText("default");
    }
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
    if (unused_ == Unused::Hidden) {
      rows_->setRowVisible(combo, !unused.contains(name));
    } else {
      combo->setEnabled(!unused.contains(name));
    }
  }
}

}  // namespace taper
