#include "app/gui/pages/memory_page.h"

#include "engine/memory/memory_views.h"
#include "kernels/base/input_error.h"
#include "widgets/memory/memory_panel.h"
#include "widgets/memory/memory_view.h"
#include "widgets/recipe/recipe_set_panel.h"
#include "widgets/style/qt_text.h"

namespace taper {

MemoryPage::MemoryPage(Session& session)
    : Page(session),
      panel_(new MemoryPanel),
      recipes_(new RecipeSetPanel(session.shelf, "Plan", {"fp32", "bf16", "hif8", "hif8-lean"},
                                  memoryRecipeFields())),
      view_(new MemoryView) {
  layout_ = {"Memory", "On how many devices does it fit?", panel_, view_, recipes_};
  layout_.isLive = true;
  connectDeck(view_->deck());
  connectRecipes(*recipes_);
  connect(panel_, &MemoryPanel::edited, this, &MemoryPage::refresh);
  connect(panel_, &MemoryPanel::warning, this, &Activity::failed);
  connect(recipes_, &RecipeSetPanel::tickedChanged, this, &MemoryPage::refresh);
  connect(&jobs_, &JobTracker::failed, this, &MemoryPage::showRefusal);
}

void MemoryPage::shown() {
  const Path& open = session().model().model;
  if (std::exchange(sessionModel_, open) != open && !open.empty()) {
    panel_->setModel(open);
  } else {
    refresh();
  }
}

bool MemoryPage::takeDropped(const std::vector<Path>& paths) {
  panel_->setModel(paths.front());
  return true;
}

void MemoryPage::refresh() {
  MemoryRequest request;
  try {
    request = panel_->request();
  } catch (const InputError& error) {
    jobs_.cancel();
    showRefusal(qtText(error.what()));
    return;
  }
  request.recipes = recipes_->tickedRecipes();
  model_ = request.model;
  jobs_.start([this, request](const Job& job, const JobTracker::Deliver& deliver) {
    deliver([this, request, plan = std::make_shared<const MemoryPlan>(planMemory(request, job))] {
      sections_ = {[=](const Job&) { return memorySection(request, *plan); }};
      answer(memoryHeadline(*plan));
      view_->setPlan(plan);
      panel_->setNotes(plan->notes);
    });
  });
}

// The old plan is cleared, because numbers for other settings would mislead.
void MemoryPage::showRefusal(const QString& message) {
  sections_.clear();
  answer("");
  view_->setPlan(nullptr, "Nothing to show; the reason is on the left.");
  panel_->setNotes({message.toStdString()});
}

}  // namespace taper
