// A number with its first and second derivatives in two variables, for differentiating a loop.
#ifndef THETAHAT_DIST_JET_H_
#define THETAHAT_DIST_JET_H_

#include <array>
#include <cmath>

namespace thetahat {

struct Jet {
  enum Part { kValue, kA, kB, kAA, kAB, kBB, kParts };

  Jet(double value = 0, double in_a = 0, double in_b = 0) : parts{value, in_a, in_b, 0, 0, 0} {}

  double operator[](int part) const { return parts[part]; }

  // f of this number, from f and its first two derivatives at the value.
  Jet through(double f, double slope, double curvature) const {
    Jet result(f);
    for (int part = kA; part < kParts; ++part) result.parts[part] = slope * parts[part];
    result.parts[kAA] += curvature * parts[kA] * parts[kA];
    result.parts[kAB] += curvature * parts[kA] * parts[kB];
    result.parts[kBB] += curvature * parts[kB] * parts[kB];
    return result;
  }

  std::array<double, kParts> parts;
};

inline Jet operator+(Jet x, const Jet& y) {
  for (int part = 0; part < Jet::kParts; ++part) x.parts[part] += y[part];
  return x;
}

inline Jet operator-(Jet x, const Jet& y) {
  for (int part = 0; part < Jet::kParts; ++part) x.parts[part] -= y[part];
  return x;
}

inline Jet operator*(double x, Jet y) {
  for (double& part : y.parts) part *= x;
  return y;
}

inline Jet operator*(const Jet& x, const Jet& y) {
  Jet result = x[Jet::kValue] * y;
  for (int part = Jet::kA; part < Jet::kParts; ++part) {
    result.parts[part] += x[part] * y[Jet::kValue];
  }
  result.parts[Jet::kAA] += 2 * x[Jet::kA] * y[Jet::kA];
  result.parts[Jet::kAB] += x[Jet::kA] * y[Jet::kB] + x[Jet::kB] * y[Jet::kA];
  result.parts[Jet::kBB] += 2 * x[Jet::kB] * y[Jet::kB];
  return result;
}

inline Jet operator/(double x, const Jet& y) {
  const double inverse = 1 / y[Jet::kValue];
  const double value = x * inverse;
  return y.through(value, -value * inverse, 2 * value * inverse * inverse);
}

inline Jet operator/(const Jet& x, const Jet& y) { return x * (1 / y); }

}  // namespace thetahat

#endif  // THETAHAT_DIST_JET_H_
