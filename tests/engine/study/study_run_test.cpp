#include "engine/study/study_run.h"

#include <gtest/gtest.h>

#include "datasets/io/atomic_file.h"
#include "tests/support/test_data.h"

namespace taper {
namespace {

TEST(StudyRun, IsStaleIfASourceChangedWhileItRan) {
  using namespace std::chrono_literals;
  const ScratchFolder folder;
  writeWholeFile(folder / "data.txt", "text");
  const ReportSection section{.findings = {"A finding."}, .inputs = {folder / "data.txt"}};
  const FileTime written = std::filesystem::last_write_time(folder / "data.txt");

  RunLog log;
  log.runs = {runOf(section, written + 1ms, {}), runOf(section, written - 1s, {})};
  log.checkSources({});
  EXPECT_EQ(log.runs[0].freshness, Freshness::Current);
  EXPECT_EQ(log.runs[1].freshness, Freshness::Stale);
}

}  // namespace
}  // namespace taper
