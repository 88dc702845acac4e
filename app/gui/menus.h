#pragma once

class QMainWindow;

namespace taper {

class FileActions;
class StudyHistory;
class TensorsPage;
class TensorTree;

/// What the menus act on.
struct MenuTargets {
  StudyHistory* history;
  FileActions* files;
  TensorsPage* page;
  TensorTree* tree;
};

/// Also applies the colours that were chosen last time.
void buildMenus(QMainWindow& window, const MenuTargets& targets);

}  // namespace taper
