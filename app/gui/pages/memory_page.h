#pragma once

#include "app/gui/pages/page.h"

namespace taper {

class MemoryView;
class MemoryPanel;

/// Estimates the memory that training takes, and updates it whenever the page's settings change.
class MemoryPage : public Page {
public:
  explicit MemoryPage(Session& session);

  void shown() override { refresh(); }
  bool isBusy() const override { return jobs_.isBusy(); }
  bool takeDropped(const std::vector<Path>& paths) override;
  std::vector<Path> inputs() const override { return {model_}; }

private:
  void refresh();
  void showRefusal(const QString& message);

  MemoryPanel* panel_;
  RecipeSetPanel* recipes_;
  MemoryView* view_;
  Path model_;
  JobTracker jobs_;
};

}  // namespace taper
