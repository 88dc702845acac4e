#include "app/gui/jobs/job_tracker.h"

#include <future>
#include <utility>

#include <unistd.h>

#include "kernels/device/device.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

/// Lowers this thread's priority, since jobs fill every core and the GUI thread would wait its turn
/// among them. On Linux a thread has its own nice value, which the workers that it starts inherit.
/// The idle scheduling class would starve the jobs beside a training run.
void yieldToTheWindow() {
  constexpr int kNicer = 10;
  [[maybe_unused]] const int niceness = nice(kNicer);
}

}  // namespace

JobTracker::JobTracker() : thread_([this](const std::stop_token& closing) { serve(closing); }) {}

void JobTracker::start(Work work) {
  {
    const std::scoped_lock lock(mutex_);
    stop_.request_stop();
    stop_ = {};
    busy_ = static_cast<bool>(work);
    next_ = std::move(work);
  }
  wake_.notify_one();
  progress_ = -1;
  emit changed();
}

// Only the GUI thread stops a job, so the action cannot be running when the wait is cancelled.
void JobTracker::deliverAndWait(const Job& job, const Deliver& deliver,
                                const std::function<void()>& action) {
  const auto task = std::make_shared<std::packaged_task<void()>>(action);
  std::future<void> result = task->get_future();
  deliver([task] { (*task)(); });
  while (result.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    job.check();
  }
  result.get();
}

void JobTracker::cancel() {
  start(nullptr);
}

void JobTracker::serve(const std::stop_token& closing) {
  yieldToTheWindow();
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, closing, [this] { return static_cast<bool>(next_); })) {
    const Work work = std::exchange(next_, nullptr);
    const std::stop_source source = stop_;
    lock.unlock();
    {
      const std::stop_callback stopOnClosing(closing, [&source] { source.request_stop(); });
      run(work, source.get_token());
    }
    lock.lock();
  }
}

void JobTracker::run(const Work& work, const std::stop_token& stop) {
  const Deliver deliver = [this, stop](std::function<void()> action) {
    QMetaObject::invokeMethod(this, [stop, action = std::move(action)] {
      if (!stop.stop_requested()) {
        action();
      }
    });
  };
  double reported = -1;
  const auto report = [&](double share) {
    if (std::abs(share - reported) >= 0.01) {
      reported = share;
      deliver([this, share] {
        progress_ = share;
        emit changed();
      });
    }
  };

  try {
    work({stop, report}, deliver);
  } catch (const Cancelled&) {
    return;
  } catch (const DeviceError& error) {
    deliver([this, cause = qtText(error.what())] {
      emit failed("Stopped, since " + cause + ". The list below can choose the CPU.");
    });
  } catch (const std::bad_alloc& error) {
    deliver(
        [this, message = qtText("Stopped, " + outOfMemoryText(error))] { emit failed(message); });
  } catch (const std::exception& error) {
    deliver([this, message = qtText(error.what())] { emit failed(message); });
  }
  deliver([this] {
    busy_ = false;
    emit finished();
    emit changed();
  });
}

}  // namespace taper
