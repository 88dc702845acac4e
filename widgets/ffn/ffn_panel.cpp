#include "widgets/ffn/ffn_panel.h"

#include <QCheckBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QStringListModel>
#include <algorithm>

#include "engine/ffn/block_finder.h"
#include "engine/ffn/ffn_tables.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/kernels.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/file_dialogs.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

constexpr const char* kOtherShape = "Another shape (synthetic)";
constexpr const char* kPickTensors = "Pick tensors";
constexpr const char* kInputFile = "From a file…";

/// Adds an entry that keeps the name's exact bytes, which its label may not show.
void addName(QComboBox& list, const QString& label, const std::string& name) {
  list.addItem(label, QByteArray::fromStdString(name));
}

std::string chosenName(const QComboBox& list) {
  return list.currentData().toByteArray().toStdString();
}

/// Fills a list again, and keeps its choice if that is still there.
void refill(QComboBox& list, const QString& none, const std::vector<std::string>& names) {
  const QVariant before = list.currentData();
  list.clear();
  addName(list, none, "");
  for (const std::string& name : names) {
    addName(list, qtText(name), name);
  }
  list.setCurrentIndex(std::max(0, list.findData(before)));
}

/// Returns the fields that have a row of their own. The input's editor lists the open tensors.
std::vector<FieldInfo> labelledFields() {
  std::vector<FieldInfo> fields = ffnFields().infos();
  std::erase_if(fields, [](const FieldInfo& field) { return field.label.empty(); });
  return fields;
}

}  // namespace

FfnPanel::FfnPanel(QWidget* parent)
    : QWidget(parent),
      fields_(new FieldForm("FFN", labelledFields(), FieldForm::Unused::Hidden)),
      form_(&fields_->rows()),
      block_(narrowCombo("Block")),
      shape_(new QLineEdit("2048x8192")),
      up_(narrowCombo("Up")),
      gate_(narrowCombo("Gate")),
      down_(narrowCombo("Down")),
      transposed_(new QCheckBox("Stored as [in, out]")),
      fit_(wrappedLabel("Block shape")),
      kind_(narrowCombo("Activation")),
      input_(narrowCombo("Input")),
      codePath_(narrowCombo("Code path")),
      run_(new QPushButton),
      notes_(wrappedLabel("FFN notes")) {
  addBlockRows();
  addRunRows();
  run_->setObjectName("Run");
  run_->setMinimumHeight(32);
  connect(run_, &QPushButton::clicked, this,
          [this] { running_ ? emit cancelRequested() : emit runRequested(); });

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(10);
  layout->addWidget(fields_);
  layout->addWidget(run_);
  layout->addWidget(notes_, 1);
  setRunning(false);
  setSweep(nullptr);
}

void FfnPanel::addRow(const QString& label, QWidget* editor, const QString& help) {
  if (editor->objectName().isEmpty()) {
    editor->setObjectName(label);
    editor->setAccessibleName(label);
  }
  editor->setToolTip(tooltip(help));
  form_->insertRow(nextRow_++, label, editor);
}

void FfnPanel::addBlockRows() {
  addRow("Block", block_,
         "A block of the open checkpoint, or synthetic weights in a model's shape");
  addRow("Shape", shape_, "The width and the hidden width");
  addRow("Up", up_, "The first matrix. At twice the hidden width, its first half is the gate");
  addRow("Gate", gate_, "The matrix whose activated output multiplies the up matrix's");
  addRow("Down", down_, "The last matrix. Each takes the bias that is named like it");
  addRow("Layout", transposed_, "For matrices whose names do not tell that they are transposed");
  addRow("", fit_, "");
  addRow("Activation", kind_, "The function between the products");
  addRow("Input", input_, "Activations whose last axis is the block's width");

  for (const QComboBox* list : {block_, up_, gate_, down_}) {
    connect(list, &QComboBox::activated, this, &FfnPanel::showBlock);
  }
  connect(transposed_, &QCheckBox::toggled, this, &FfnPanel::showBlock);
  connect(shape_, &QLineEdit::textEdited, this, &FfnPanel::showBlock);
  connect(kind_, &QComboBox::activated, this, &FfnPanel::edited);
  connect(input_, &QComboBox::activated, this, &FfnPanel::chooseInputFile);
}

void FfnPanel::addRunRows() {
  fields_->setValues(ffnFields().textsOf({}));
  fields_->setPlaceholders({{"skip", "nothing"}});
  connect(fields_, &FieldForm::edited, this, &FfnPanel::edited);

  for (const Kernels& set : availableKernels()) {
    const std::string name(set.name);
    addName(*codePath_, qtText(name) + (codePath_->count() == 0 ? " (best here)" : ""), name);
  }
  nextRow_ = form_->rowCount();
  addRow("Code path", codePath_,
         "The instructions of Taper's kernels on the CPU, on every page. The baselines keep their "
         "best");

  fields_->showOnly({"tokens", "backward"});

  for (const QLineEdit* field : {fields_->editor("tokens").lineEdit(), shape_}) {
    connect(field, &QLineEdit::returnPressed, this, &FfnPanel::runRequested);
  }
  connect(codePath_, &QComboBox::activated, this,
          [this] { emit codePathChosen(chosenName(*codePath_)); });
}

void FfnPanel::setDataset(std::shared_ptr<const Workspace> workspace,
                          std::vector<BlockChoice> blocks) {
  const bool sameSource = workspace_ && workspace_->dataset().title == workspace->dataset().title;
  const QString before = block_->currentText();
  workspace_ = std::move(workspace);
  blocks_ = std::move(blocks);
  QStringList labels;
  for (const BlockChoice& block : blocks_) {
    labels << qtText(block.name);
  }
  for (const BlockChoice& preset : shapePresets()) {
    labels << qtText(preset.name) + "'s shape (synthetic)";
  }
  block_->setModel(new QStringListModel(labels << kOtherShape << kPickTensors, block_));
  block_->setCurrentIndex(sameSource ? std::max(0, static_cast<int>(labels.indexOf(before))) : 0);
  showBlock();
}

// The lists of matrices are filled only when shown, since a model may have 100,000 matrices.
void FfnPanel::listMatrices() {
  if (listed_.lock() == workspace_) {
    return;
  }
  listed_ = workspace_;
  const std::array lists{std::tuple(up_, "Choose", pickedName(*up_)),
                         std::tuple(gate_, "None", pickedName(*gate_)),
                         std::tuple(down_, "Choose", pickedName(*down_))};
  matrices_.assign(1, "");
  QStringList labels{""};
  for (const Tensor& tensor : workspace_->dataset().tensors) {
    if (tensor.shape.size() == 2) {
      matrices_.push_back(tensor.name);
      labels << qtText(tensor.name);
    }
  }
  for (const auto& [list, none, before] : lists) {
    labels.front() = none;
    list->setModel(new QStringListModel(labels, list));
    const auto kept = std::ranges::find(matrices_, before);
    list->setCurrentIndex(kept == matrices_.end() ? 0 : static_cast<int>(kept - matrices_.begin()));
  }
}

std::string FfnPanel::pickedName(const QComboBox& list) const {
  return list.currentIndex() > 0 ? matrices_.at(list.currentIndex()) : "";
}

bool FfnPanel::picksTensors() const {
  return block_->currentIndex() == block_->count() - 1;
}

BlockChoice FfnPanel::chosenBlock() const {
  const auto index = static_cast<std::size_t>(block_->currentIndex());
  if (index < blocks_.size()) {
    return blocks_[index];
  }
  if (index - blocks_.size() < shapePresets().size()) {
    return shapePresets()[index - blocks_.size()];
  }
  if (!picksTensors()) {
    return shapeNamed(shape_->text().remove(' ').toStdString());
  }
  if (pickedName(*up_).empty() || pickedName(*down_).empty()) {
    throw InputError("Choose the up and the down matrix.");
  }
  BlockChoice choice = pickedBlock(workspace_->dataset(), {pickedName(*gate_)}, {pickedName(*up_)},
                                   {pickedName(*down_)});
  choice.transposed = transposed_->isChecked();
  return choice;
}

void FfnPanel::showBlock() {
  if (picksTensors()) {
    listMatrices();
  }
  form_->setRowVisible(shape_, block_->currentIndex() == block_->count() - 2);
  for (QWidget* editor : std::initializer_list<QWidget*>{up_, gate_, down_, transposed_}) {
    form_->setRowVisible(editor, picksTensors());
  }
  try {
    const BlockChoice choice = chosenBlock();
    const Block block(workspace_->dataset(), choice);
    const BlockShape& shape = block.shape();
    fit_->setText(qtText(block.summary()));
    const QString before = kind_->currentText();
    kind_->clear();
    for (const BlockKind& kind : blockKinds()) {
      if (choice.isSynthetic() || kind.gated == shape.kind.gated) {
        addName(*kind_, qtText(std::string(kind.label())), std::string(kind.name()));
      }
    }
    // A named block brings its own activation. Any other block keeps the user's choice.
    kind_->setCurrentText(choice.name.empty() && kind_->findText(before) >= 0
                              ? before
                              : qtText(std::string(shape.kind.label())));
    std::vector<std::string> inputs = inputsOfWidth(workspace_->dataset(), shape.width);
    if (!inputFile_.isEmpty()) {
      inputs.push_back(pathOf(inputFile_));
    }
    refill(*input_, "Synthetic normal values", inputs);
    input_->addItem(kInputFile);
  } catch (const InputError& error) {
    fit_->setText(qtText(error.what()));
  }
  emit edited();
}

void FfnPanel::chooseInputFile() {
  if (input_->currentIndex() == input_->count() - 1) {
    const QString file = qtPath(askForFile(*this, "Choose a file of activations", inputFile_));
    input_->setCurrentIndex(0);
    if (!file.isEmpty()) {
      inputFile_ = file;
      input_->insertItem(input_->count() - 1, file, QFile::encodeName(file));
      input_->setCurrentIndex(input_->count() - 2);
    }
  }
  emit edited();
}

FfnRequest FfnPanel::request() const {
  FieldTexts texts = fields_->texts();
  if (texts.at("skip").empty()) {
    texts.erase("skip");
  }
  FfnRequest request = ffnFields().with({.input = chosenName(*input_)}, texts);
  request.block = chosenBlock();
  if (kind_->count() > 0) {
    const BlockKind kind = blockKindNamed(chosenName(*kind_));
    if (kind.activation != request.block.kind.activation || picksTensors()) {
      request.block.whyGuessed.clear();
    }
    request.block.kind = kind;
  }
  return request;
}

void FfnPanel::setRunning(bool running) {
  running_ = running;
  run_->setText(running ? "Cancel" : "Run");
  run_->setToolTip(running ? "The finished token counts stay" : "Ctrl+R");
  codePath_->setEnabled(!running);
}

void FfnPanel::offerCodePaths(bool isOffered) {
  codePath_->setVisible(isOffered);
  form_->labelForField(codePath_)->setVisible(isOffered);
}

void FfnPanel::setSweep(const FfnSweep* sweep) {
  if (sweep == nullptr) {
    notes_->setText(
        "Run times this block in the recipe on the right, fused and unfused, beside FP32 and BF16 "
        "and the formats that it is compared with.");
    return;
  }
  notes_->setText(paragraphs(sweepNotes(*sweep)));
}

}  // namespace taper
