// A positive function of one variable as Chebyshev interpolants on panels that adapt to it.
#ifndef THETAHAT_SAMPLE_PANELS_H_
#define THETAHAT_SAMPLE_PANELS_H_

#include <array>
#include <functional>
#include <vector>

#include "base/types.h"

namespace thetahat {

inline constexpr int kPanelNodes = 17;
using PanelValues = std::array<double, kPanelNodes>;

// Its nodes are Clenshaw and Curtis's. They include both ends, so a narrow peak that falls between
// two panels is seen by both, and refinement resolves it.
struct Panel {
  double from = 0;
  double to = 0;
  PanelValues log_values{};

  double node(int k) const;
  double weight(int k) const;
};

struct PanelProblem {
  // Sets out[i] to the logarithm of the function at t[i].
  std::function<void(const Vector& t, Vector& out)> evaluate;

  // If given, the function times this must be integrated well too. At least 1.
  std::function<double(double t)> emphasis;

  // The relative error requested, given the logarithm of the integral so far.
  std::function<double(double log_integral)> tolerance;

  Vector peaks;  // Besides the one of unit width at zero.
  double least = 0;
  double most = 0;
  int max_panels = 0;
};

struct Panels {
  std::vector<Panel> panels;  // In order, end to end.
  double log_integral = -kInfinity;
  double error = 0;  // Relative. That of the interpolants, so far above that of the integral.
};

// Spreads out from zero until the tails are negligible or reach the limits.
Panels fit_panels(const PanelProblem& problem);

// The distribution whose density is proportional to the panels' function.
class PanelDistribution {
 public:
  explicit PanelDistribution(const Panels& panels);
  double density(double t) const;
  double cdf(double t) const;
  double quantile(double probability) const;

 private:
  struct Piece {
    double middle;
    double half_width;
    PanelValues density;                       // Chebyshev coefficients,
    std::array<double, kPanelNodes + 1> mass;  // and those of its integral from the left end.
  };
  int piece_at(double t) const;

  std::vector<Piece> pieces_;
  Vector edges_;
  Vector below_;  // The mass below each edge.
};

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_PANELS_H_
