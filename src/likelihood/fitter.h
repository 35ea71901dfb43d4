// The whole maximum-likelihood fit, from any start or none, on any view of the rows.
#ifndef THETAHAT_LIKELIHOOD_FITTER_H_
#define THETAHAT_LIKELIHOOD_FITTER_H_

#include <vector>

#include "likelihood/aliasing.h"
#include "likelihood/estimates.h"
#include "likelihood/local_optimizer.h"
#include "likelihood/starts.h"

namespace thetahat {

struct LikelihoodFit : Estimates {
  // The other maxima that a search met, best first.
  std::vector<AscentPoint> alternative_optima;
  bool is_allowed = true;        // By the plan's condition.
  bool left_start = false;       // A whole start was given, and the search did better.
  bool start_collapsed = false;  // From that start, the likelihood is unbounded.
};

// The likelihood of rows that are not in memory, in the plan's own parameters.
class DistantRows : public Density {
 public:
  virtual SlotGrams grams() = 0;
  virtual Ranges edges() = 0;
};

// One for each thread. The plan and the thread pool must outlive it.
class LikelihoodFitter {
 public:
  LikelihoodFitter(const LikelihoodPlan& plan, ThreadPool& thread_pool)
      : plan_(plan),
        thread_pool_(thread_pool),
        full_(plan, thread_pool),
        sample_(plan, thread_pool),
        starts_(plan, thread_pool) {}

  // `rows` has an element for each part: plan.rows() or the model's own, with any other view or
  // columns. `start` is in the user's parameters; one that is NaN or at an end of its range says
  // nothing. With Searching::kNever, a whole start is optimised from and no more.
  LikelihoodFit fit(const std::vector<Rows>& rows, const Vector& start,
                    Searching searching = Searching::kIfNeeded);

  // From now on, the rows given to fit() are only a sample of these, which must outlive the fitter.
  void fit_distant(DistantRows& rows) {
    distant_ = &rows;
    full_.optimize_from_other_starts(rows);
  }

 private:
  LikelihoodFit fit_holding(const Vector& held, const std::vector<Rows>& rows, Vector start,
                            Searching searching);
  LikelihoodFit fit_tied(const std::vector<Rows>& rows, const Vector& start, Searching searching);
  void prepare(const std::vector<Rows>& rows);
  LikelihoodFit find_optimum(const Vector& start, Searching searching);
  Vector inner_start(const Vector& start) const;
  Estimates finish(const LocalOptimum& optimum);

  const LikelihoodPlan& plan_;
  ThreadPool& thread_pool_;
  LocalOptimizer full_;
  LocalOptimizer sample_;
  Starts starts_;
  std::vector<Rows> rows_;
  std::vector<Rows> sample_rows_;
  std::vector<std::vector<int>> sample_index_;
  bool is_sampled_ = false;
  DistantRows* distant_ = nullptr;
  Aliasing aliasing_;
  Ranges bounds_;
  LinearEqualityConstraints ties_;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_FITTER_H_
