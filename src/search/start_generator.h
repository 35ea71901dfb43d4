// Starting values read from the form of a model and the scales of its data, for any objective.
//
// A curve is interesting only where its parts are: the argument of exp() near 1 somewhere among the
// data, the two terms of K + x alike in size, a break point between two rows, a wave at a frequency
// that the data show. A candidate visits each such part, innermost first, and steers the parameters
// to a random one of its interesting states. So the candidates follow any change of units.
#ifndef THETAHAT_SEARCH_START_GENERATOR_H_
#define THETAHAT_SEARCH_START_GENERATOR_H_

#include <array>
#include <map>
#include <vector>

#include "base/types.h"
#include "objective/model.h"
#include "objective/range.h"
#include "search/annotated_expression.h"
#include "search/parameter_scaler.h"

namespace thetahat {

// How a wave repeats in a parameter that is its phase.
struct Phase {
  int parameter;
  double period;
  double centre;  // The conventional value is within half a period of this.
};

// One for each thread. It never changes the graph.
class StartGenerator {
 public:
  // Each annotated expression holds what it should be like: a mean and its response, say. The
  // expressions must outlive this.
  explicit StartGenerator(const std::vector<AnnotatedExpression>& annotated_expressions);

  // Gives an expression its rows, which should be a sample of at most a few thousand of `all_rows`.
  void set_rows(int annotated, const Rows& rows, Index all_rows);

  void set_bounds(const Ranges& bounds) { scaler_.bounds = bounds; }

  // Parameters that the caller will solve for: no effort is spent on them.
  void set_solved(const std::vector<char>& solved) { solved_ = solved; }

  // Sizes to try for parameters about which the form says nothing, besides 1.
  void set_magnitudes(const Vector& magnitudes) { magnitudes_ = magnitudes; }

  // What the best fit so far leaves unexplained on an expression's rows. Half the later candidates
  // look there for their peaks and frequencies.
  void set_residuals(int annotated, const Vector& residuals);

  // Fills in the values of `theta` that are NaN. The same `number` gives the same candidate.
  void draw(Index number, Vector& theta);

  // The phases of the waves at `theta`, and the angle that the waves turn through over the data.
  std::vector<Phase> phases(const Vector& theta);
  double total_angle(const Vector& theta);

  // How many differences of parameters, such as ka - ke, are negative.
  int negative_differences(const Vector& theta);

 private:
  // Values on the rows that point to where something happens.
  struct Guide {
    Vector signal;
    Vector cumulative;                  // Of its squares.
    std::map<int, Vector> frequencies;  // By the node that is a wave's argument.

    void set(const Vector& values);
  };
  struct Guides {
    std::array<Guide, 2> guides;
    Index all_rows = 0;
  };

  void load(const Vector& theta);
  void draw_blindly(const RandomStream& random, Vector& theta);
  bool has_unset_parameter(int node) const;
  void visit(int node);
  void balance(int node);
  void locate(const Summand& term, bool keeps_sign, Grip after);
  void weigh(const Summand& term, bool keeps_sign, Grip after);
  void spread(int node, double multiplier);
  bool spread_terms(int node);
  void centre(int node, Grip after);
  void raise(int node);
  void oscillate(int node);
  void match_target();
  void guess(int parameter);

  double uniform() { return scaler_.random.uniform(); }
  double log_uniform(double low, double high);
  double flip(double chance) { return uniform() < chance ? -1 : 1; }
  int any_row();
  double any_level(Operand values);
  double any_size(Operand values, double origin);

  ParameterScaler scaler_;
  std::vector<Guides> guides_;
  Guides* expression_guides_ = nullptr;
  Guide* guide_ = nullptr;
  std::vector<char> solved_;
  std::vector<Summand> movable_;
  Vector magnitudes_, reference_, work_, first_values_;
  bool reuses_parameter_ = false;
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_START_GENERATOR_H_
