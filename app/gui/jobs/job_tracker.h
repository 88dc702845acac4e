#pragma once

#include <QObject>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "kernels/base/job.h"

namespace taper {

/// One background thread on which the newest job wins: starting a job stops the one before it and
/// drops whatever that had still to deliver. The GUI thread never waits for either.
class JobTracker : public QObject {
  Q_OBJECT

public:
  /// Runs a function on the GUI thread, unless the job has been replaced by then.
  using Deliver = std::function<void(std::function<void()>)>;
  using Work = std::function<void(const Job&, const Deliver&)>;

  /// Delivers a function from a job and waits until it has run. Throws Cancelled if it never will.
  static void deliverAndWait(const Job& job, const Deliver& deliver,
                             const std::function<void()>& action);

  JobTracker();

  void start(Work work);
  void cancel();

  bool isBusy() const { return busy_; }
  /// Returns the fraction that is done, from 0 to 1. It is negative until the job reports.
  double progress() const { return progress_; }

signals:
  /// Signals that `isBusy` or `progress` has changed.
  void changed();
  void finished();
  void failed(const QString& message);

private:
  void serve(const std::stop_token& closing);
  void run(const Work& work, const std::stop_token& stop);

  // Only the GUI thread uses these two members, so they need no lock.
  bool busy_ = false;
  double progress_ = -1;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  Work next_;
  std::stop_source stop_;
  std::jthread thread_;
};

}  // namespace taper
