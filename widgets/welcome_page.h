#pragma once

#include <QWidget>

namespace taper {

/// What the window shows before anything is open.
class WelcomePage : public QWidget {
  Q_OBJECT

public:
  explicit WelcomePage(QWidget* parent = nullptr);

signals:
  void openFilesRequested();
  void openFolderRequested();
  void sampleRequested();
  void ffnRequested();
  void trainRequested();
  void modelRequested();
  void memoryRequested();
  void compareRequested();
  void watchRequested();
};

}  // namespace taper
