#ifndef THETAHAT_BAYES_COUNT_LIKELIHOOD_H_
#define THETAHAT_BAYES_COUNT_LIKELIHOOD_H_

#include <cmath>
#include <memory>
#include <utility>

#include "objective/objective.h"

namespace thetahat {

// A likelihood of the beta or gamma form from its sufficient statistics: `constant` plus, for each
// parameter x, s log(x) + f log(1 - x), or s log(x) - f x.
class CountLikelihood : public Density {
 public:
  CountLikelihood(bool is_beta, Vector s, Vector f, double constant)
      : is_beta_(is_beta), s_(std::move(s)), f_(std::move(f)), constant_(constant) {}

  std::unique_ptr<Density> clone() const override {
    return std::make_unique<CountLikelihood>(*this);
  }
  int dimension() const override { return count_of(s_); }

  double value(const double* theta) override {
    double total = constant_;
    for (int j = 0; j < dimension(); ++j) {
      if (s_[j] != 0) total += s_[j] * std::log(theta[j]);
      if (f_[j] != 0) total += f_[j] * (is_beta_ ? std::log1p(-theta[j]) : -theta[j]);
    }
    return std::isnan(total) ? -kInfinity : total;
  }

  double gradient(const double* theta, double* gradient) override {
    for (int j = 0; j < dimension(); ++j) {
      gradient[j] = ratio(s_[j], theta[j]) - (is_beta_ ? ratio(f_[j], 1 - theta[j]) : f_[j]);
    }
    return value(theta);
  }

  double hessian(const double* theta, double* slopes, SymmetricMatrix& hessian) override {
    hessian.reset(dimension());
    for (int j = 0; j < dimension(); ++j) {
      const double rest = 1 - theta[j];
      hessian(j, j) =
          -ratio(s_[j], theta[j] * theta[j]) - (is_beta_ ? ratio(f_[j], rest * rest) : 0);
    }
    return gradient(theta, slopes);
  }

 private:
  static double ratio(double count, double x) { return count != 0 ? count / x : 0; }

  bool is_beta_;
  Vector s_;
  Vector f_;
  double constant_;
};

}  // namespace thetahat

#endif  // THETAHAT_BAYES_COUNT_LIKELIHOOD_H_
