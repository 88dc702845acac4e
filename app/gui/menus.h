#pragma once

#include <functional>

class QMainWindow;

namespace taper {

class FileActions;
class StudyHistory;

/// What the menus act on.
struct MenuTargets {
  StudyHistory* history;
  FileActions* files;
  std::function<void()> showModel;
  std::function<void()> showTensor;
  std::function<void()> showFfn;
  std::function<void()> runFfn;
  std::function<void()> showTrain;
  std::function<void()> train;
  std::function<void()> showMemory;
  std::function<void()> showPretrained;
  std::function<void()> showCompare;
  std::function<void()> showWatch;
  std::function<void()> filterTensors;
  std::function<void()> exportChart;
  std::function<void()> exportReport;
  std::function<void()> exportTensors;
};

/// Also applies the colours that were chosen last time.
void buildMenus(QMainWindow& window, const MenuTargets& targets);

}  // namespace taper
