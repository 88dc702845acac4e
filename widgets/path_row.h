#pragma once

#include <QFileDialog>
#include <QLineEdit>

#include "widgets/page_parts.h"

namespace taper {

enum class PathKind : std::uint8_t { File, Folder };

/// A field for a path, with a button that browses for one.
inline QWidget* pathRow(QLineEdit* field, const QString& name, const QString& question,
                        PathKind kind) {
  field->setObjectName(name);
  field->setAccessibleName(name);
  field->setClearButtonEnabled(true);
  auto* browse = new QToolButton;
  browse->setText("…");
  browse->setAccessibleName(question);
  QObject::connect(browse, &QToolButton::clicked, field, [=] {
    const QString chosen = kind == PathKind::File
                               ? QFileDialog::getOpenFileName(field, question, field->text())
                               : QFileDialog::getExistingDirectory(field, question, field->text());
    if (!chosen.isEmpty()) {
      field->setText(chosen);
    }
  });
  return row({field, browse});
}

}  // namespace taper
