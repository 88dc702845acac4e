#pragma once

#include "app/gui/pages/page.h"

namespace taper {

class MemoryView;
class MemoryPanel;

/// Estimates the memory that training or inference takes, and updates it whenever the page's
/// settings change.
class MemoryPage : public Page {
public:
  explicit MemoryPage(Session& session);

  /// Turns to the session's model, if that is new since the page was last shown.
  void shown() override;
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
  Path sessionModel_;
  JobTracker jobs_;
};

}  // namespace taper
