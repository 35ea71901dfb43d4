// The threads of one user call, and its cancellation.
#ifndef THETAHAT_BASE_THREAD_POOL_H_
#define THETAHAT_BASE_THREAD_POOL_H_

#include <functional>
#include <memory>

#include "base/types.h"

namespace thetahat {

// The cores that this process may run on.
int available_cores();

// Workers start at the first parallel run and are joined by the destructor, so none outlives the
// call and forking is safe. A run inside a task is serial, with thread_index 0: pass the same
// thread pool all the way down, and only the outermost level is spread.
class ThreadPool {
 public:
  // Called now and then, only on the thread that made the thread pool, with the work reported
  // through advance(). It stops the work by throwing.
  using Poll = std::function<void(Index done)>;

  explicit ThreadPool(int threads = 1, Poll poll = nullptr);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // How many threads a run started from here would have: the number of workspaces to make.
  int size() const;

  // Calls task(index, thread_index) for each index below `tasks`, in any order; thread_index <
  // size(). The first exception cancels the other tasks and is rethrown here.
  template <typename Task>
  void run(Index tasks, const Task& task) {
    run_borrowed(tasks, {&task, [](const void* own, Index index, int thread_index) {
                           (*static_cast<const Task*>(own))(index, thread_index);
                         }});
  }

  // Throws if the work should stop. Cheap, and safe on any thread: call it in every long loop.
  void check();

  // Reports finished work, in the caller's own units, for a progress display.
  void advance(Index work = 1);

 private:
  struct State;
  struct BorrowedTask {
    const void* task;
    void (*call)(const void* task, Index index, int thread_index);

    void operator()(Index index, int thread_index) const { call(task, index, thread_index); }
  };
  void run_borrowed(Index tasks, const BorrowedTask& task);

  std::unique_ptr<State> state_;
};

}  // namespace thetahat

#endif  // THETAHAT_BASE_THREAD_POOL_H_
