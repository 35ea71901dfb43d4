#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

#include "base/failure.h"

namespace thetahat {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollInterval(50);

// Solvers start one pass after another, and waking a sleeping thread costs as much as a short pass.
constexpr std::chrono::microseconds kSpinTime(200);

template <typename Ready>
bool spin_until(const Ready& ready) {
  const Clock::time_point deadline = Clock::now() + kSpinTime;
  while (!ready()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

int available_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

struct ThreadPool::State {
  int threads = 1;
  Poll poll;
  std::thread::id owner = std::this_thread::get_id();
  Clock::time_point next_poll = Clock::now() + kPollInterval;
  std::atomic<Index> done{0};

  std::vector<std::thread> workers;
  std::mutex mutex;
  std::condition_variable started;
  std::condition_variable finished;
  std::atomic<Index> round{0};
  std::atomic<int> busy{0};
  std::atomic<bool> closing{false};
  std::atomic<bool> cancelled{false};

  // The current run. `task` is null between runs.
  const BorrowedTask* task = nullptr;
  Index tasks = 0;
  std::atomic<Index> next{0};
  std::exception_ptr failure;

  void check() {
    if (cancelled.load(std::memory_order_relaxed)) throw Interrupted{};
    if (!poll || std::this_thread::get_id() != owner) return;
    const Clock::time_point now = Clock::now();
    if (now < next_poll) return;
    next_poll = now + kPollInterval;
    poll(done.load(std::memory_order_relaxed));
  }

  template <typename Work>
  void keep_first_failure(const Work& work) {
    try {
      work();
    } catch (...) {
      const std::lock_guard<std::mutex> lock(mutex);
      if (!failure) failure = std::current_exception();
      cancelled = true;
    }
  }

  void take_tasks(int thread_index) {
    keep_first_failure([&] {
      for (Index index = next++; index < tasks; index = next++) {
        (*task)(index, thread_index);
        check();
      }
    });
  }

  void serve(int thread_index, Index seen) {
    for (;; ++seen) {
      const auto called = [&] { return round != seen || closing; };
      if (!spin_until(called)) {
        std::unique_lock<std::mutex> lock(mutex);
        started.wait(lock, called);
      }
      if (closing) return;
      take_tasks(thread_index);
      const std::lock_guard<std::mutex> lock(mutex);
      if (--busy == 0) finished.notify_one();
    }
  }

  void hire(Index requested) {
    try {
      while (count_of(workers) < requested) {
        workers.emplace_back(&State::serve, this, count_of(workers) + 1, round.load());
      }
    } catch (const std::system_error&) {
      // The system has no more threads to give; the workers that exist do the work.
    }
  }

  void await_workers() {
    const auto idle = [&] { return busy == 0; };
    if (spin_until(idle)) return;
    while (!idle()) {
      keep_first_failure([&] { check(); });
      std::unique_lock<std::mutex> lock(mutex);
      finished.wait_for(lock, kPollInterval, idle);
    }
  }
};

ThreadPool::ThreadPool(int threads, Poll poll) : state_(std::make_unique<State>()) {
  state_->threads = std::max(1, threads);
  state_->poll = std::move(poll);
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard<std::mutex> lock(state_->mutex);
    state_->closing = true;
  }
  state_->started.notify_all();
  for (std::thread& worker : state_->workers) worker.join();
}

int ThreadPool::size() const { return state_->task != nullptr ? 1 : state_->threads; }

void ThreadPool::check() { state_->check(); }

void ThreadPool::advance(Index work) { state_->done.fetch_add(work, std::memory_order_relaxed); }

void ThreadPool::run_borrowed(Index tasks, const BorrowedTask& task) {
  State& state = *state_;
  if (tasks <= 1 || size() == 1) {
    for (Index index = 0; index < tasks; ++index) {
      task(index, 0);
      state.check();
    }
    return;
  }
  state.hire(std::min<Index>(tasks, state.threads) - 1);
  {
    const std::lock_guard<std::mutex> lock(state.mutex);
    state.task = &task;
    state.tasks = tasks;
    state.next = 0;
    state.busy = count_of(state.workers);
    ++state.round;
  }
  state.started.notify_all();
  state.take_tasks(0);
  state.await_workers();
  state.task = nullptr;
  state.cancelled = false;
  if (state.failure) std::rethrow_exception(std::exchange(state.failure, nullptr));
}

}  // namespace thetahat
