#pragma once

#include <QObject>

#include "app/gui/job_lane.h"

namespace taper {

class MemoryPage;
class MemoryPanel;
class RecipeSetPanel;

/// Works the memory out again at every change of the page's choices.
class MemoryRunner : public QObject {
  Q_OBJECT

public:
  MemoryRunner(MemoryPanel& panel, RecipeSetPanel& recipes, MemoryPage& page);

  void refresh();
  bool isBusy() const { return lane_.isBusy(); }

private:
  void showRefusal(const QString& message);

  MemoryPanel* panel_;
  RecipeSetPanel* recipes_;
  MemoryPage* page_;
  JobLane lane_;
};

}  // namespace taper
