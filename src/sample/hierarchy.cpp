#include "sample/hierarchy.h"

#include <algorithm>
#include <cmath>

#include "objective/row_sum.h"

namespace thetahat {

double Standardised::Member::sd() const { return scale * std::sqrt(shrinkage); }

Standardised::Standardised(const Density& posterior, const std::vector<Level>& levels,
                           ThreadPool& thread_pool)
    : posterior_(posterior.clone()), thread_pool_(thread_pool), theta_(posterior.dimension()) {
  for (const Level& level : levels) {
    const Vector zeros(level.positions.size());
    groups_.push_back({level,
                       RowPass({level.location, level.scale}, thread_pool),
                       std::vector<Member>(zeros.size()),
                       {zeros, zeros}});
  }
}

std::unique_ptr<Density> Standardised::clone() const {
  auto copy = std::make_unique<Standardised>(*posterior_, std::vector<Level>(), thread_pool_);
  for (const Group& group : groups_) copy->groups_.push_back(group);
  return copy;
}

void Standardised::read_arguments(Group& group) {
  group.arguments.run(theta_.data(), 0, 1, [&](int, int term, const RowEvaluator& block) {
    for (int i = 0; i < block.size(); ++i) {
      Member& member = group.members[block.position() + i];
      (term == 0 ? member.location : member.scale) = block.value()[i];
    }
  });
  for (Member& member : group.members) {
    member.shrinkage = 1 / (1 + member.information * member.scale * member.scale);
  }
}

// Sets theta_, taking only the groups from `first_group` on as standardised. Returns the logarithm
// of the Jacobian.
double Standardised::expand(const double* z, int first_group) {
  std::copy_n(z, dimension(), theta_.begin());
  double log_jacobian = 0;
  for (int index = first_group; index < count_of(groups_); ++index) {
    Group& group = groups_[index];
    read_arguments(group);
    for (int i = 0; i < count_of(group.members); ++i) {
      const int j = group.level.positions[i];
      const double sd = group.members[i].sd();
      const double value = group.members[i].mean() + sd * z[j];
      theta_[j] = group.level.logarithmic ? std::exp(value) : value;
      log_jacobian += std::log(sd) + (group.level.logarithmic ? value : 0);

      // Where rounding swallows z, the prior no longer holds it, and a chain would never return.
      const double size = std::abs(value) + (group.level.logarithmic ? 1 : 1e-100);
      if (!(sd > 1e-13 * size)) log_jacobian = -kInfinity;
    }
  }
  return log_jacobian;
}

double Standardised::differentiate(const double* z, int first_group, double* gradient) {
  const double log_jacobian = expand(z, first_group);
  const double value = posterior_->gradient(theta_.data(), gradient) + log_jacobian;
  if (!std::isfinite(value)) return -kInfinity;
  for (int index = count_of(groups_) - 1; index >= first_group; --index) {
    Group& group = groups_[index];
    for (int i = 0; i < count_of(group.members); ++i) {
      const int j = group.level.positions[i];
      const Member& member = group.members[i];
      const double w = member.shrinkage;
      const double slope = group.level.logarithmic ? gradient[j] * theta_[j] + 1 : gradient[j];
      const double by_scale = w * (2 * w * member.scale * member.pull() + std::sqrt(w) * z[j]);
      group.weights[0][i] = slope * w;
      group.weights[1][i] = slope * by_scale + w / member.scale;
      gradient[j] = slope * member.sd();
    }
    group.arguments.run(theta_.data(), 1, 1, [&](int, int term, RowEvaluator& block) {
      add_transposed_product(block.jacobian(), &group.weights[term][block.position()], gradient);
    });
  }
  return value;
}

double Standardised::value(const double* z) {
  const double log_jacobian = expand(z, 0);
  const double value = posterior_->value(theta_.data()) + log_jacobian;
  return std::isfinite(value) ? value : -kInfinity;
}

double Standardised::gradient(const double* z, double* gradient) {
  return differentiate(z, 0, gradient);
}

Vector Standardised::parameters(const double* z) {
  expand(z, 0);
  return theta_;
}

// Differences the density without the level's own prior. The later levels are standardised already,
// so what their data say reaches this one. Members are moved many at a time, since most rows
// involve only one.
void Standardised::measure(int index, const Vector& z) {
  constexpr int kMaxMoves = 31;
  Group& group = groups_[index];
  const std::vector<int>& positions = group.level.positions;
  const bool logarithmic = group.level.logarithmic;
  const int size = count_of(positions);
  RowSum prior({group.level.prior}, dimension(), thread_pool_);
  Vector whole(z.size());
  Vector own(z.size());
  const auto slopes_at = [&](const Vector& point) {
    const bool finite = std::isfinite(differentiate(point.data(), index + 1, whole.data()) +
                                      prior.gradient(theta_.data(), own.data()));
    Vector slopes;
    for (const int j : positions) {
      slopes.push_back(finite ? (whole[j] - own[j]) * (logarithmic ? point[j] : 1) : kNaN);
    }
    return slopes;
  };

  const Vector slopes = slopes_at(z);
  read_arguments(group);
  for (int move = 0; move < std::min(size, kMaxMoves); ++move) {
    Vector moved = z;
    for (int i = move; i < size; i += kMaxMoves) {
      const double step = 1e-3 * group.members[i].sd();
      moved[positions[i]] += logarithmic ? z[positions[i]] * std::expm1(step) : step;
    }
    const Vector beside = slopes_at(moved);
    for (int i = move; i < size; i += kMaxMoves) {
      Member& member = group.members[i];
      const double information = (slopes[i] - beside[i]) / (1e-3 * member.sd());
      const bool informed =
          std::isfinite(information) && information * member.sd() * member.sd() > 1e-6;
      member.origin = logarithmic ? std::log(z[positions[i]]) : z[positions[i]];
      member.information = informed ? information : 0;
      member.slope = informed ? slopes[i] : 0;
    }
  }
}

// theta_ holds the parameters.
void Standardised::standardise(Group& group, Vector& z) {
  read_arguments(group);
  for (int i = 0; i < count_of(group.members); ++i) {
    const int j = group.level.positions[i];
    const double value = group.level.logarithmic ? std::log(theta_[j]) : theta_[j];
    z[j] = (value - group.members[i].mean()) / group.members[i].sd();
  }
}

Vector Standardised::standardise(const Vector& theta) {
  Vector z = theta_ = theta;
  for (Group& group : groups_) standardise(group, z);
  return z;
}

void Standardised::calibrate(const Vector& theta) {
  Vector z = theta;
  for (int index = count_of(groups_) - 1; index >= 0; --index) {
    measure(index, z);
    theta_ = theta;
    standardise(groups_[index], z);
  }
}

}  // namespace thetahat
