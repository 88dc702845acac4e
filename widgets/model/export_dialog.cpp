#include "widgets/model/export_dialog.h"

#include <QDialogButtonBox>
#include <QFormLayout>

#include "widgets/controls/small_widgets.h"
#include "widgets/controls/table_view.h"

namespace taper {

ExportDialog::ExportDialog(const std::string& recipe, const Table& summary,
                           const std::vector<Target>& targets, const std::string& preferred,
                           QWidget* parent)
    : QDialog(parent), targets_(narrowCombo("Export target")) {
  setObjectName("Export model");
  setWindowTitle("Export " + qtText(recipe));
  setAttribute(Qt::WA_DeleteOnClose);
  QLabel* text = wrappedLabel("Export verdict");
  text->setFixedHeight(3 * fontMetrics().lineSpacing());
  auto* table = new TableView("Export summary", TableView::Kind::List);
  table->setTable([summary] { return summary; });
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  QPushButton* write = pushButton("Choose a folder…", "Name the folder, and write the model");
  buttons->addButton(write, QDialogButtonBox::AcceptRole);
  connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);

  auto* layout = new QFormLayout(this);
  layout->addRow("For", targets_);
  layout->addRow("", text);
  layout->addRow(table);
  layout->addRow(buttons);
  resize(980, 360);

  connect(targets_, &QComboBox::currentIndexChanged, this, [=](int index) {
    text->setText(qtText(targets.at(index).text));
    write->setEnabled(targets.at(index).runsRecipe);
  });
  for (const Target& target : targets) {
    targets_->addItem(qtText(target.name + (target.runsRecipe ? "" : " (cannot run it)")),
                      qtText(target.name));
  }
  const auto best = std::ranges::max_element(targets, {}, [&preferred](const Target& own) {
    return std::pair(own.runsRecipe, own.name == preferred);
  });
  targets_->setCurrentIndex(static_cast<int>(best - targets.begin()));
}

std::string ExportDialog::target() const {
  return targets_->currentData().toString().toStdString();
}

}  // namespace taper
