#include <QSemaphore>
#include <QTest>
#include <future>

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "app/gui/jobs/freed_in_background.h"
#include "app/gui/jobs/job_tracker.h"
#include "kernels/base/parallel.h"
#include "kernels/base/pause.h"

namespace taper {
namespace {

TEST(JobTracker, TheNewestJobWins) {
  JobTracker lane;
  QSemaphore started;
  std::vector<int> delivered;
  lane.start([&](const Job& job, const JobTracker::Deliver& deliver) {
    deliver([&] { delivered.push_back(1); });
    started.release();
    pause(job, std::chrono::hours(1));
  });
  started.acquire();
  lane.start([&](const Job&, const JobTracker::Deliver& deliver) {
    deliver([&] { delivered.push_back(2); });
  });
  ASSERT_TRUE(QTest::qWaitFor([&] { return !lane.isBusy(); }));
  EXPECT_THAT(delivered, testing::ElementsAre(2));
}

TEST(JobTracker, AJobsWorkersYieldToTheWindow) {
  const int own = getpriority(PRIO_PROCESS, 0);
  std::vector<int> niceness(64);
  JobTracker lane;
  lane.start([&](const Job&, const JobTracker::Deliver&) {
    parallelForInShares(niceness.size(), [&](std::size_t item, std::size_t) {
      niceness[item] = getpriority(PRIO_PROCESS, 0);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
  });
  ASSERT_TRUE(QTest::qWaitFor([&] { return !lane.isBusy(); }));
  EXPECT_THAT(niceness, testing::Each(std::min(own + 10, 19)));
  EXPECT_EQ(getpriority(PRIO_PROCESS, 0), own);
}

TEST(FreedInBackground, LivesWhileOwnedAndEndsOnAnotherThread) {
  std::promise<std::thread::id> freer;
  std::future<std::thread::id> freed = freer.get_future();
  int number = 7;
  std::shared_ptr<int> first = freedInBackground(std::shared_ptr<int>(
      &number, [&freer](int*) { freer.set_value(std::this_thread::get_id()); }));
  std::shared_ptr<int> second = first;
  first.reset();
  freeingPool().waitForDone();
  EXPECT_EQ(freed.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  EXPECT_EQ(*second, 7);
  second.reset();
  freeingPool().waitForDone();
  EXPECT_NE(freed.get(), std::this_thread::get_id());
}

}  // namespace
}  // namespace taper
