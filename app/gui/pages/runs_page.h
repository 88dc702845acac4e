#pragma once

#include "app/gui/pages/page.h"

namespace taper {

class RunsView;

/// Shows the study's runs, and the recipe that they speak for.
class RunsPage : public Page {
public:
  explicit RunsPage(Session& session);

  void shown() override { session().runs.refresh(); }
  bool isBusy() const override { return session().runs.isBusy(); }
  std::vector<Path> inputs() const override { return session().runs.log()->sourcePaths(); }
  void exportChart() override;

private:
  void showLog();

  RunsView* view_;
};

}  // namespace taper
