// Moves parameters so that a subexpression is multiplied by a given factor, or shifted by a given
// amount. This is dimensional analysis done on the graph: to double k * x, double k; to double
// exp(u), shift u by log(2).
#ifndef THETAHAT_SEARCH_PARAMETER_SCALER_H_
#define THETAHAT_SEARCH_PARAMETER_SCALER_H_

#include <utility>
#include <vector>

#include "base/random.h"
#include "base/types.h"
#include "objective/range.h"
#include "search/annotated_expression.h"

namespace thetahat {

// How much of a parameter's freedom is spent.
enum class Grip {
  kLoose,   // It still has its arbitrary first value.
  kMoved,   // It has a meaningful value, but may move again.
  kTied,    // It balances other terms of a sum, and moves only with the whole sum.
  kPlaced,  // It is a location among the data, and moves only as the phase of a wave.
  kFixed,   // It moves no more.
};

class ParameterScaler {
 public:
  explicit ParameterScaler(const std::vector<AnnotatedExpression>& annotated_expressions);
  ParameterScaler(const ParameterScaler&) = delete;
  ParameterScaler& operator=(const ParameterScaler&) = delete;

  void select(int annotated) { probe_ = &probes[annotated]; }
  LazyEvaluator& probe() { return *probe_; }
  const AnnotatedNode& node(int id) const { return probe_->annotated()[id]; }
  Operand values(int id) { return (*probe_)[id]; }

  void set(int parameter, double value);

  // Each returns whether it could, and gives the parameters that it moved the grip `after`. A
  // negative factor that is out of reach, as for a square, is taken as positive.
  bool scale(int id, double factor, Grip after);
  bool shift(int id, double amount, Grip after);
  bool can_scale(int id);
  bool can_shift(int id);

  // The one parameter that shifts a wave's argument by `amount`, and its new value; or -1.
  std::pair<int, double> phase_move(int id, double amount);

  // The parameters that the last scale() or shift() moved.
  const std::vector<std::pair<int, double>>& moves() const { return moves_; }

  Vector theta;
  std::vector<Grip> grips;
  Ranges bounds;
  std::vector<LazyEvaluator> probes;
  RandomStream random{0, 0};

 private:
  void begin();
  bool commit(bool planned, Grip after);
  bool plan_move(int parameter, double value, bool within_sum);
  bool plan_scale(int id, double factor, bool within_sum);
  bool plan_shift(int id, double amount, bool within_sum);
  bool plan_scale_through(int id, double factor, bool within_sum);
  bool plan_shift_through(int id, double amount, bool within_sum);

  LazyEvaluator* probe_ = nullptr;
  std::vector<std::pair<int, double>> moves_;
  int budget_ = 0;  // Shared subexpressions could make a plan take exponential time.
  int side_ = 0;    // Which of two arguments is tried first.
  bool moves_phases_ = false;
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_PARAMETER_SCALER_H_
