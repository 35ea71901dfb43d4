// What the location-scale families share. Their last two arguments are the location and the scale,
// and each states only its standard member.
#ifndef THETAHAT_DIST_LOCATION_SCALE_H_
#define THETAHAT_DIST_LOCATION_SCALE_H_

#include "dist/distribution.h"

namespace thetahat {

class LocationScale : public Distribution {
 public:
  using Distribution::Distribution;

  Expr log_density(Expr y, Arguments a) const override {
    return standard_log_density(standardized(y, a), a) - log(scale(a));
  }
  Expr log_cdf(Expr y, Arguments a) const final { return standard_log_cdf(standardized(y, a), a); }
  Expr log_survival(Expr y, Arguments a) const final {
    return standard_log_survival(standardized(y, a), a);
  }
  Expr quantile(Tails p, Arguments a) const final {
    return location(a) + scale(a) * standard_quantile(p, a);
  }
  Expr mean(Arguments a) const override { return location(a); }

 protected:
  Expr location(Arguments a) const { return a[arity() - 2]; }
  Expr scale(Arguments a) const { return a[arity() - 1]; }

  virtual Expr standard_log_density(Expr z, Arguments a) const = 0;
  virtual Expr standard_log_cdf(Expr z, Arguments a) const = 0;
  virtual Expr standard_quantile(Tails p, Arguments a) const = 0;
  virtual double standard_draw(RandomStream& stream, const double* a) const = 0;

  // For a symmetric density.
  virtual Expr standard_log_survival(Expr z, Arguments a) const { return standard_log_cdf(-z, a); }

 private:
  Expr standardized(Expr y, Arguments a) const { return (y - location(a)) * (1 / scale(a)); }

  double draw_valid(RandomStream& stream, const double* a) const final {
    return a[arity() - 2] + a[arity() - 1] * standard_draw(stream, a);
  }
};

inline Signature location_scale_signature(const char* key, const char* title) {
  return {key, key, title, {{"location", Domain::kReal, 0}, {"scale", Domain::kPositive, 1}}, 0};
}

// A quantile of a density that is symmetric about 0, from `size`, the distance of that of the
// smaller tail.
inline Expr symmetric_quantile(Tails p, Expr size) {
  return select(less(p.below, p.above), -size, size);
}

}  // namespace thetahat

#endif  // THETAHAT_DIST_LOCATION_SCALE_H_
