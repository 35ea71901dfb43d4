#include "likelihood/equality_constraints.h"

#include <cmath>
#include <utility>

#include "base/dense.h"

namespace thetahat {
namespace {

// Puts what a tie's pivot equals in its place in a linear form. Returns the constant that this
// adds.
double eliminate(const LinearEqualityConstraints::Tie& tie, double* form, Index size,
                 int offset = 0) {
  const double entry = std::exchange(form[tie.pivot - offset], 0);
  for (Index j = 0; j < size && offset + j < count_of(tie.weights); ++j)
    form[j] += entry * tie.weights[offset + j];
  return entry * tie.constant;
}

class Tied : public Density {
 public:
  Tied(Density& inner, const LinearEqualityConstraints& ties) : inner_(inner), ties_(ties) {}

  std::unique_ptr<Density> clone() const override {
    std::unique_ptr<Density> inner = inner_.clone();
    auto copy = std::make_unique<Tied>(*inner, ties_);
    copy->owned_ = std::move(inner);
    return copy;
  }
  int dimension() const override { return inner_.dimension(); }
  double value(const double* theta) override { return inner_.value(completed(theta)); }
  double gradient(const double* theta, double* gradient) override {
    return reduced(inner_.gradient(completed(theta), gradient), gradient);
  }
  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override {
    const double value = reduced(inner_.hessian(completed(theta), gradient, hessian), gradient);
    if (value > -kInfinity) ties_.reduce(hessian.storage());
    return value;
  }

 private:
  const double* completed(const double* theta) {
    theta_.assign(theta, theta + dimension());
    ties_.complete(theta_);
    return theta_.data();
  }
  double reduced(double value, double* gradient) const {
    for (const LinearEqualityConstraints::Tie& tie : ties_.all())
      eliminate(tie, gradient, dimension());
    return value;
  }

  std::unique_ptr<Density> owned_;
  Density& inner_;
  const LinearEqualityConstraints& ties_;
  Vector theta_;
};

}  // namespace

void LinearEqualityConstraints::add(Vector row, double value, const Vector& freedom) {
  for (const Tie& tie : ties_) value -= eliminate(tie, row.data(), count_of(row));
  int pivot = 0;
  for (int j = 1; j < count_of(row); ++j) {
    if (std::abs(row[j]) * freedom[j] > std::abs(row[pivot]) * freedom[pivot]) pivot = j;
  }
  const double entry = std::exchange(row[pivot], 0);
  for (double& weight : row) weight /= -entry;
  Tie added = {pivot, value / entry, std::move(row)};
  for (Tie& tie : ties_)
    tie.constant += eliminate(added, tie.weights.data(), count_of(tie.weights));
  ties_.push_back(std::move(added));
}

void LinearEqualityConstraints::complete(Vector& theta, double share) const {
  for (const Tie& tie : ties_) {
    double sum = share * tie.constant;
    for (int j = 0; j < count_of(tie.weights); ++j) {
      if (tie.weights[j] != 0) sum += tie.weights[j] * theta[j];
    }
    theta[tie.pivot] = sum;
  }
}

void LinearEqualityConstraints::reduce(Matrix& form, int offset) const {
  const Index size = form.rows();
  for (const Tie& tie : ties_) {
    if (tie.pivot < offset || tie.pivot >= offset + size) continue;
    for (int side = 0; side < 2; ++side) {
      for (Index j = 0; j < size; ++j) eliminate(tie, form.column(j), size, offset);
      form = transposed(form);
    }
  }
}

std::unique_ptr<Density> LinearEqualityConstraints::imposed_on(Density& inner) const {
  return std::make_unique<Tied>(inner, *this);
}

}  // namespace thetahat
