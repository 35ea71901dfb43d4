// A density in unbounded coordinates, with its fixed parameters taken out.
#ifndef THETAHAT_OBJECTIVE_TRANSFORMED_H_
#define THETAHAT_OBJECTIVE_TRANSFORMED_H_

#include <memory>
#include <vector>

#include "objective/objective.h"
#include "objective/range.h"

namespace thetahat {

// A parameter as a rising function of its coordinate u: lower + exp(u), upper - exp(-u), a scaled
// logistic(u), or u itself, as the range has a lower end, an upper end, both or neither.
struct Mapped {
  double value;
  double slope;
  double log_slope;
  double bend;        // The derivative of log_slope.
  double bend_slope;  // The derivative of bend.
};
Mapped from_coordinate(const Range& range, double u);

// The inverse. An end of the range, or a value beyond it, gives an infinity.
double to_coordinate(const Range& range, double value);

// Whether the log of the Jacobian is added: yes to sample or integrate, no to find a mode.
enum class Jacobian { kOmit, kAdd };

// Has one coordinate for each of `ranges` that is not a point, in order. With whole-line ranges for
// the other parameters, it only fixes.
class Transformed : public Density {
 public:
  // The first borrows `inner` and the second owns it. A clone owns a clone.
  Transformed(Density& inner, Ranges ranges, Jacobian jacobian = Jacobian::kOmit);
  Transformed(std::unique_ptr<Density> inner, Ranges ranges, Jacobian jacobian = Jacobian::kOmit);

  std::unique_ptr<Density> clone() const override;
  int dimension() const override { return count_of(free_); }
  double value(const double* u) override;
  double gradient(const double* u, double* gradient) override;
  double hessian(const double* u, double* gradient, SymmetricMatrix& hessian) override;

  // Between the coordinates and all the parameters of `inner`, fixed ones included.
  Vector parameters(const double* u) const;
  Vector coordinates(const double* theta) const;

  // The parameter of each coordinate.
  const std::vector<int>& free() const { return free_; }

 private:
  double move_to(const double* u);
  double chain_gradient(double value, double* gradient) const;

  std::unique_ptr<Density> owned_;
  Density* inner_;
  Ranges ranges_;
  Jacobian jacobian_;
  std::vector<int> free_;
  std::vector<Mapped> mapped_;
  Vector theta_;
  Vector inner_gradient_;
  SymmetricMatrix inner_hessian_;
};

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_TRANSFORMED_H_
