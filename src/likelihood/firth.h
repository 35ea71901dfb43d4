// Firth's (1993) penalty for a generalised linear model: half the log determinant of the expected
// information X' W X is added to the log likelihood. Its maximum is finite even under separation.
#ifndef THETAHAT_LIKELIHOOD_FIRTH_H_
#define THETAHAT_LIKELIHOOD_FIRTH_H_

#include <memory>
#include <vector>

#include "base/flags.h"
#include "objective/objective.h"
#include "objective/row_pass.h"

namespace thetahat {

// The gradient is exact. The Hessian is that of the likelihood with each row's weight raised by its
// share of the penalty: near enough to converge quickly, but not for standard errors.
class FirthPenalized : public Density {
 public:
  // `weight` is W to order 2, with one slot. The columns of that slot's design that are flagged in
  // `aliased`, by parameter, are left out.
  FirthPenalized(std::unique_ptr<Density> likelihood, const RowTerm& weight, Flags aliased,
                 ThreadPool& thread_pool)
      : likelihood_(std::move(likelihood)),
        pass_({weight}, thread_pool),
        aliased_(std::move(aliased)) {}

  std::unique_ptr<Density> clone() const override;
  int dimension() const override { return likelihood_->dimension(); }
  double value(const double* theta) override;
  double gradient(const double* theta, double* gradient) override;
  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override;

 private:
  int slot() const { return pass_.term(0).function->slopes().front(); }
  double penalty(const double* theta);
  double add_derivatives(const double* theta, double value, double* gradient,
                         SymmetricMatrix* hessian);

  std::unique_ptr<Density> likelihood_;
  RowPass pass_;
  Flags aliased_;
  Matrix factor_;  // Of the information, from the last penalty().
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_FIRTH_H_
