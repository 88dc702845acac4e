#include "app/gui/pages/compare_page.h"
#include "app/gui/pages/evaluate_page.h"
#include "app/gui/pages/ffn_page.h"
#include "app/gui/pages/memory_page.h"
#include "app/gui/pages/model_page.h"
#include "app/gui/pages/runs_page.h"
#include "app/gui/pages/tensors_page.h"
#include "app/gui/pages/train_page.h"
#include "app/gui/pages/watch_page.h"

namespace taper {

Pages makePages(Session& session) {
  Pages pages;
  pages.push_back(std::make_unique<ModelPage>(session));
  pages.push_back(std::make_unique<EvaluatePage>(session));
  pages.push_back(std::make_unique<TensorsPage>(session));
  pages.push_back(std::make_unique<ComparePage>(session));
  pages.push_back(std::make_unique<TrainPage>(session));
  pages.push_back(std::make_unique<FfnPage>(session));
  pages.push_back(std::make_unique<MemoryPage>(session));
  pages.push_back(std::make_unique<WatchPage>(session));
  pages.push_back(std::make_unique<RunsPage>(session));
  return pages;
}

}  // namespace taper
