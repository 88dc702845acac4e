#pragma once

#include "app/gui/pages/page.h"

class QMainWindow;

namespace taper {

/// The objects and actions that the menus act on.
struct MenuTargets {
  Session* session;
  std::vector<PageCommand> commands;  ///< The menu entries of all the pages.
  std::function<void()> exportChart;
  std::function<void()> keepRun;
};

/// Builds the window's menus, and applies the colour scheme that was chosen last time.
void buildMenus(QMainWindow& window, const MenuTargets& targets);

}  // namespace taper
