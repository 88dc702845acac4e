#pragma once

#include <QWidget>
#include <set>

#include "engine/present/fields.h"

class QComboBox;
class QFormLayout;
class QToolButton;

namespace taper {

/// Makes a combo box for a field, which is editable if the field takes free text. `onEdited` gets
/// the text when the user has chosen or typed one.
QComboBox* fieldEditor(const FieldInfo& field, const std::function<void(const QString&)>& onEdited);

/// Runs `edit`, and returns the message of its InputError, or no text if it throws none.
QString errorOf(const std::function<void()>& edit);

/// A form with a row for each field. It only signals edits; its owner then calls `setValues`.
class FieldForm : public QWidget {
  Q_OBJECT

public:
  /// How the form shows a field that would have no effect.
  enum class Unused : std::uint8_t { Disabled, Hidden };

  /// Each editor's object name is `prefix` followed by its label.
  FieldForm(const QString& prefix, const std::vector<FieldInfo>& fields, Unused unused);

  /// Returns the layout, so that the owner can add other rows whose labels line up with these.
  QFormLayout& rows() const { return *rows_; }
  QComboBox& editor(const std::string& name) const { return *editors_.at(name); }
  /// Returns the texts that the editors show, whether or not the user has finished typing.
  FieldTexts texts() const;
  void setValues(const FieldTexts& values, const std::set<std::string>& unused = {});

  /// Folds all other fields away, behind a button at the end of the form.
  void showOnly(std::set<std::string> names);

  /// Shows what some fields come to while they are empty.
  void setPlaceholders(const FieldTexts& texts);

signals:
  void edited(const std::string& name, const std::string& text);

private:
  void showRows();

  QString prefix_;
  QFormLayout* rows_;
  QToolButton* more_ = nullptr;
  std::set<std::string> unfolded_;
  std::set<std::string> hidden_;
  Unused unused_;
  std::map<std::string, QComboBox*> editors_;
};

}  // namespace taper
