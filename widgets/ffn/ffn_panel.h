#pragma once

#include <QWidget>
#include <memory>
#include <vector>

#include "engine/ffn/ffn_sweep.h"

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPushButton;

namespace taper {

class FieldForm;

/// Lets the user choose what the FFN page runs, and shows the notes on its results.
class FfnPanel : public QWidget {
  Q_OBJECT

public:
  explicit FfnPanel(QWidget* parent = nullptr);

  /// Offers the dataset's blocks and inputs. A choice that is still on offer stays.
  void setDataset(std::shared_ptr<const Workspace> workspace, std::vector<BlockChoice> blocks);
  /// Returns the request, without its recipes. Throws InputError for text that cannot be used.
  FfnRequest request() const;

  void setRunning(bool running);
  /// Shows or hides the choice of code path, which only some devices have.
  void offerCodePaths(bool isOffered);
  /// Shows the notes on a sweep. `sweep` is null before the first result.
  void setSweep(const FfnSweep* sweep);

signals:
  void edited();
  void runRequested();
  void cancelRequested();
  void codePathChosen(const std::string& name);

private:
  void addRow(const QString& label, QWidget* editor, const QString& help);
  void addBlockRows();
  void addRunRows();

  /// Returns the chosen block with its own activation, whichever one the user has selected.
  BlockChoice chosenBlock() const;
  bool picksTensors() const;
  void listMatrices();
  /// Returns the tensor that is selected in one of the lists of matrices, or "" if none is.
  std::string pickedName(const QComboBox& list) const;
  void showBlock();
  void chooseInputFile();

  FieldForm* fields_;
  QFormLayout* form_;
  int nextRow_ = 0;  ///< Where `addRow` inserts.
  QComboBox* block_;
  QLineEdit* shape_;
  QComboBox* up_;
  QComboBox* gate_;
  QComboBox* down_;
  QCheckBox* transposed_;
  QLabel* fit_;
  QComboBox* kind_;
  QComboBox* input_;
  QComboBox* codePath_;
  QPushButton* run_;
  QLabel* notes_;

  std::shared_ptr<const Workspace> workspace_;
  std::vector<BlockChoice> blocks_;
  std::weak_ptr<const Workspace> listed_;
  std::vector<std::string> matrices_;  ///< The matrix names in `listed_`, after an empty one.
  QString inputFile_;
  bool running_ = false;
};

}  // namespace taper
