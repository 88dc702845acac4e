#include "app/gui/ffn_runner.h"

#include <utility>

#include "engine/report/sections.h"
#include "kernels/cpu/kernels.h"
#include "kernels/input_error.h"
#include "widgets/ffn_page.h"
#include "widgets/ffn_panel.h"
#include "widgets/qt_text.h"

namespace taper {

FfnRunner::FfnRunner(Explorer& explorer, FfnPanel& panel, FfnPage& page)
    : explorer_(&explorer), panel_(&panel), page_(&page) {
  connect(panel_, &FfnPanel::runRequested, this, &FfnRunner::run);
  connect(panel_, &FfnPanel::cancelRequested, this, &FfnRunner::cancel);
  connect(panel_, &FfnPanel::edited, this, &FfnRunner::showWhetherOutdated);
  connect(panel_, &FfnPanel::codePathChosen, this, [this](const std::string& name) {
    selectKernels(name);
    showWhetherOutdated();
    emit codePathChanged();
  });
  connect(explorer_, &Explorer::choicesChanged, this, &FfnRunner::showWhetherOutdated);
  connect(&lane_, &JobLane::changed, this, &FfnRunner::showActivity);
  connect(&lane_, &JobLane::failed, this, &FfnRunner::failed);
}

FfnRunner::Setup FfnRunner::setup() const {
  Setup result{.workspace = explorer_->document().workspace,
               .device = explorer_->device().description()};
  result.request = panel_->request();
  const Block block(result.workspace->dataset(), result.request.block);
  result.request.recipes = explorer_->study().recipesFor(block.tensors()->dataset());
  return result;
}

void FfnRunner::run() {
  Setup wanted;
  try {
    wanted = setup();
  } catch (const InputError& error) {
    emit failed(qtText(error.what()));
    return;
  }
  emit failed("");
  if (!explorer_->isPaused()) {
    pausedExplorer_ = true;
    explorer_->setPaused(true);
  }
  // Earlier figures stay until there are new ones, so that a refused run loses nothing.
  lane_.start([this, wanted, document = explorer_->document(), device = &explorer_->device()](
                  const Job& job, const JobLane::Deliver& deliver) {
    const auto show = [&](const FfnSweep& soFar) {
      deliver([this, wanted, document, sweep = std::make_shared<const FfnSweep>(soFar)] {
        shown_ = wanted;
        sections_ = {[=](const Job&) { return ffnSection(document, wanted.request, *sweep); }};
        page_->setSweep(sweep);
        panel_->setSweep(sweep.get());
        showWhetherOutdated();
      });
    };
    sweepFfn(wanted.workspace->dataset(), wanted.request, *device, show, job);
  });
}

void FfnRunner::cancel() {
  lane_.cancel();
}

void FfnRunner::showActivity() {
  panel_->setRunning(isBusy());
  if (!shown_) {
    page_->setSweep(nullptr, isBusy() ? "Measuring this machine and packing the weights…" : "");
  }
  if (!isBusy() && std::exchange(pausedExplorer_, false)) {
    explorer_->setPaused(false);
  }
  showWhetherOutdated();
  emit activityChanged();
}

void FfnRunner::showWhetherOutdated() {
  try {
    page_->setOutdated(shown_ && !isBusy() && *shown_ != setup());
  } catch (const InputError&) {
    page_->setOutdated(true);
  }
}

}  // namespace taper
