#include "kernels/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include <omp.h>

namespace taper {
namespace {

std::atomic<int> chosenThreads = 0;

}  // namespace

void setThreadCount(int count) {
  chosenThreads = count;
}

int threadCount() {
  return chosenThreads > 0 ? chosenThreads.load() : omp_get_max_threads();
}

std::size_t workerCount(std::size_t count) {
  return omp_in_parallel() != 0 ? 1 : std::clamp<std::size_t>(count, 1, threadCount());
}

void parallelFor(std::size_t count, const Job& job,
                 const std::function<void(std::size_t, std::size_t)>& body) {
  std::atomic<std::size_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto work = [&](std::size_t worker) {
    try {
      for (std::size_t item = next++; item < count && !failed.test(); item = next++) {
        job.check();
        body(item, worker);
        if (worker == 0) {
          job.report(static_cast<double>(item + 1) / static_cast<double>(count));
        }
      }
    } catch (...) {
      if (!failed.test_and_set()) {
        failure = std::current_exception();
      }
    }
  };

  const auto workers = static_cast<int>(workerCount(count));
  if (workers == 1) {
    work(0);
  } else {
#pragma omp parallel num_threads(workers)
    work(omp_get_thread_num());
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace taper
