// One pass over the rows of some terms, on a thread pool's threads. Every objective is such a pass.
#ifndef THETAHAT_OBJECTIVE_ROW_PASS_H_
#define THETAHAT_OBJECTIVE_ROW_PASS_H_

#include <array>
#include <memory>
#include <vector>

#include "base/rows.h"
#include "base/thread_pool.h"
#include "objective/row_evaluator.h"

namespace thetahat {

// The thread pool must outlive it. A copy shares the functions and the thread pool, but no
// workspace.
class RowPass {
 public:
  RowPass(const std::vector<RowTerm>& terms, ThreadPool& thread_pool);
  RowPass(const RowPass& other) : terms_(other.terms_), thread_pool_(other.thread_pool_) {}
  RowPass& operator=(const RowPass&) = delete;

  int term_count() const { return count_of(terms_); }
  const RowTerm& term(int index) const { return terms_[index]; }
  Index rows() const;
  ThreadPool& thread_pool() const { return thread_pool_; }

  // Moves a term to other rows. Call it too when the values behind the rows have changed.
  void set_rows(int index, const Rows& rows);

  // How many partitions a pass should have, when each costs `accumulator` doubles to clear and
  // merge.
  int partition_count(int order, Index accumulator = 1) const;

  // Calls visit(partition, term, evaluator) for each block. One partition's blocks come in order,
  // on one thread.
  template <typename Visit>
  void run(const double* theta, int order, int partitions, Visit&& visit) {
    prepare(theta, order);
    thread_pool_.run(partitions, [&](Index partition, int thread_index) {
      for (int index = 0; index < term_count(); ++index) {
        const PreparedTerm& term = terms_[index];
        const Index blocks = (term.rows.view.size + kBlockRows - 1) / kBlockRows;
        const Index begin = blocks * partition / partitions;
        const Index end = blocks * (partition + 1) / partitions;
        if (begin == end) continue;
        RowEvaluator& evaluator = evaluator_for(thread_index, index, order);
        evaluator.set_parameters(theta);
        for (Index block = begin; block < end; ++block) {
          evaluator.run(term, block * kBlockRows);
          visit(static_cast<int>(partition), index, evaluator);
          if (block % kBlocksBetweenChecks == kBlocksBetweenChecks - 1) thread_pool_.check();
        }
      }
    });
  }

 private:
  static constexpr Index kBlocksBetweenChecks = 64;

  void prepare(const double* theta, int order);
  void compute_kept(PreparedTerm& term);
  RowEvaluator& evaluator_for(int thread_index, int term, int order);

  std::vector<PreparedTerm> terms_;
  ThreadPool& thread_pool_;
  std::vector<std::array<std::unique_ptr<RowEvaluator>, 3>> evaluators_;
};

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_ROW_PASS_H_
