// Calibration: the x at which a fitted curve equals a reading, and all x whose band holds it.
#ifndef THETAHAT_DIAGNOSE_CALIBRATION_H_
#define THETAHAT_DIAGNOSE_CALIBRATION_H_

#include <functional>
#include <vector>

#include "base/thread_pool.h"
#include "base/types.h"

namespace thetahat {

// A row for each pair of a reading's number and an x: the mean, and how far the band reaches below
// and above it. NaN where the curve is not defined.
using Band = std::function<Matrix(const std::vector<int>& readings, const Vector& x)>;

struct Calibration {
  struct Root {
    int reading;
    double x;
    double margin = -1;  // For a line, the band's reach there over the slope. Otherwise negative.
  };
  struct Piece {
    int reading;
    double lower;
    double upper;
  };

  // Each is in order of reading, and then of x.
  std::vector<Root> roots;
  std::vector<Piece> pieces;
};

struct CalibrationGrid {
  Vector x;   // Rising.
  int first;  // The nodes from `first` to `last` are searched in full. Beyond them, a root is
              // sought
  int last;   // only if there is none between, and only while the curve keeps its direction.
  bool open;  // Whether a piece that reaches an end of the grid goes on for ever.
};

// `shared` says that the band is the same for all readings.
Calibration calibrate(const Vector& y, const Band& band, bool shared, const CalibrationGrid& grid,
                      ThreadPool& thread_pool);

// The same in closed form (Fieller 1954) over the whole real line. False, with nothing done, unless
// the mean proves to be linear in x and the square of the band's reach quadratic.
bool calibrate_line(const Vector& y, const Band& band, bool shared, double centre, double reach,
                    Calibration& out);

// Where a curve, given on a grid, equals `y` nearest to `near`. Infinite, on the side towards which
// the curve approaches `y`, if it never does.
double nearest_crossing(const Vector& grid, const double* curve, double y, double near);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_CALIBRATION_H_
