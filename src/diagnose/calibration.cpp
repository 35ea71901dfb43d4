#include "diagnose/calibration.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace thetahat {
namespace {

constexpr int kMaxPointsAtOnce = 1 << 20;

// Chandrupatla's (1997) method, turned inside out so that many brackets advance together. `a` is
// the newest point, `b` lies across the root from it, and NaN counts as negative.
struct Bracket {
  Bracket(int reading, double a, double fa, double b, double fb)
      : reading(reading), a(a), fa(fa), b(b), fb(fb), tolerance(1e-13 * std::abs(b - a)) {
    if (std::isfinite(fa - fb)) share = std::clamp(fa / (fa - fb), 0.01, 0.99);
  }

  double min_step() const { return tolerance + 2 * kEpsilon * std::abs(a); }
  bool is_done() const { return fa == 0 || fb == 0 || std::abs(b - a) <= 2 * min_step(); }
  double next() const { return a + share * (b - a); }
  double best() const { return std::isnan(fa) || std::abs(fa) < std::abs(fb) ? a : b; }
  double miss() const { return std::fmin(std::abs(fa), std::abs(fb)); }

  void take(double f) {
    const double x = next();
    if ((f >= 0) != (fa >= 0)) {
      std::swap(a, b);
      std::swap(fa, fb);
    }
    const double c = std::exchange(a, x);
    const double fc = std::exchange(fa, f);
    const double along = (a - b) / (c - b);
    const double up = (fa - fb) / (fc - fb);
    share = 0.5;
    if (up * up < along && (1 - up) * (1 - up) < 1 - along) {
      share = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb);
    }
    const double least = std::min(0.5, min_step() / std::abs(b - a));
    share = std::clamp(share, least, 1 - least);
  }

  int reading;
  double a, fa, b, fb, tolerance;
  double share = 0.5;
};

double misfit(const Matrix& band, Index row, double y) { return band(row, 0) - y; }

// Not negative where the band holds the reading.
double margin(const Matrix& band, Index row, double y) {
  const double above = y - band(row, 0);
  return above > 0 ? band(row, 2) - above : band(row, 1) + above;
}

class Calibrator {
 public:
  Calibrator(const Vector& y, const Band& band, bool shared, const CalibrationGrid& grid)
      : y_(y), band_(band), shared_(shared), grid_(grid), size_(count_of(grid.x)) {}

  void run(int from, int to, Calibration& out) {
    from_ = from;
    std::vector<int> readings;
    Vector x;
    for (int reading = from; reading < (shared_ ? from + 1 : to); ++reading) {
      readings.insert(readings.end(), size_, reading);
      x.insert(x.end(), grid_.x.begin(), grid_.x.end());
    }
    values_ = band_(readings, x);
    const std::vector<Calibration::Root> roots = find_roots(to);
    out.roots.insert(out.roots.end(), roots.begin(), roots.end());
    find_pieces(to, roots, out.pieces);
  }

 private:
  struct Node {
    double x;
    double margin;
    bool counts;  // It lies among the data, or is a root.
  };

  Index row(int reading, int node) const {
    return node + (shared_ ? 0 : Index{size_} * (reading - from_));
  }

  // The last node, going out from `node` by `step`, up to which the curve keeps its direction.
  int monotone_end(int reading, int node, int step) const {
    const auto mean = [&](int at) { return values_(row(reading, at), 0); };
    const double direction = mean(node) < mean(node - step) ? -1 : 1;
    while (node + step >= 0 && node + step < size_ &&
           direction * (mean(node + step) - mean(node)) >= 0) {
      node += step;
    }
    return node;
  }

  void bracket_roots(int reading, int first, int last, std::vector<Bracket>& brackets) const {
    double before = kNaN;
    for (int node = first; node <= last; ++node) {
      const double now = misfit(values_, row(reading, node), y_[reading]);
      const double x = grid_.x[node];
      const bool is_among_data = node >= grid_.first && node <= grid_.last;
      const bool stays = node < last && misfit(values_, row(reading, node + 1), y_[reading]) == 0;
      // Far out, a curve reaches its asymptote only by rounding.
      if (now == 0 && before != 0 && (is_among_data || (!stays && node != last))) {
        brackets.emplace_back(reading, x, 0, x, 0);
      } else if ((before < 0 && now > 0) || (before > 0 && now < 0)) {
        brackets.emplace_back(reading, grid_.x[node - 1], before, x, now);
      }
      before = now;
    }
  }

  std::vector<Calibration::Root> find_roots(int to) const {
    std::vector<Bracket> brackets;
    for (int reading = from_; reading < to; ++reading) {
      const std::size_t before = brackets.size();
      bracket_roots(reading, grid_.first, grid_.last, brackets);
      if (brackets.size() > before) continue;
      bracket_roots(reading, monotone_end(reading, grid_.first, -1), grid_.first, brackets);
      bracket_roots(reading, grid_.last, monotone_end(reading, grid_.last, 1), brackets);
    }
    Vector rises;
    for (const Bracket& bracket : brackets) rises.push_back(std::abs(bracket.fa - bracket.fb));
    refine(brackets, misfit);
    std::vector<Calibration::Root> roots;
    for (int k = 0; k < count_of(brackets); ++k) {
      // The sign also changes at a pole.
      if (brackets[k].miss() <= rises[k])
        roots.push_back({brackets[k].reading, brackets[k].best()});
    }
    return roots;
  }

  // Adds two brackets for each piece. If no piece holds a node that counts, those nearer than
  // the curve's turns are taken.
  void bracket_pieces(int reading, const std::vector<Node>& nodes,
                      std::vector<Bracket>& brackets) const {
    const int last = count_of(nodes) - 1;
    const auto add_end = [&](int inner, int outer, double sign) {
      if (outer >= 0 && outer <= last) {
        brackets.emplace_back(reading, nodes[inner].x, nodes[inner].margin, nodes[outer].x,
                              nodes[outer].margin);
        return;
      }
      const double end = grid_.open ? sign * kInfinity : nodes[inner].x;
      brackets.emplace_back(reading, end, 0, end, 0);
    };
    const auto add_pieces = [&](const auto& counts) {
      for (int begin = 0; begin <= last; ++begin) {
        if (!(nodes[begin].margin >= 0)) continue;
        int end = begin;
        while (end < last && nodes[end + 1].margin >= 0) ++end;
        if (std::any_of(nodes.begin() + begin, nodes.begin() + end + 1, counts)) {
          add_end(begin, begin - 1, -1);
          add_end(end, end + 1, 1);
        }
        begin = end;
      }
    };
    const std::size_t before = brackets.size();
    add_pieces([](const Node& node) { return node.counts; });
    if (brackets.size() > before) return;
    const double lower = grid_.x[monotone_end(reading, grid_.first, -1)];
    const double upper = grid_.x[monotone_end(reading, grid_.last, 1)];
    add_pieces([=](const Node& node) { return node.x >= lower && node.x <= upper; });
  }

  void find_pieces(int to, const std::vector<Calibration::Root>& roots,
                   std::vector<Calibration::Piece>& pieces) const {
    std::vector<int> readings;
    Vector x;
    for (const Calibration::Root& root : roots) {
      readings.push_back(root.reading);
      x.push_back(root.x);
    }
    const Matrix at_roots = roots.empty() ? Matrix() : band_(readings, x);
    std::vector<Bracket> brackets;
    std::vector<Node> nodes;
    int next = 0;
    for (int reading = from_; reading < to; ++reading) {
      nodes.clear();
      for (int node = 0; node < size_; ++node) {
        for (; next < count_of(x) && readings[next] == reading && x[next] <= grid_.x[node];
             ++next) {
          nodes.push_back({x[next], std::max(margin(at_roots, next, y_[reading]), 0.0), true});
        }
        nodes.push_back({grid_.x[node], margin(values_, row(reading, node), y_[reading]),
                         node >= grid_.first && node <= grid_.last});
      }
      bracket_pieces(reading, nodes, brackets);
    }
    refine(brackets, margin);
    for (int k = 0; k < count_of(brackets); k += 2) {
      pieces.push_back({brackets[k].reading, brackets[k].best(), brackets[k + 1].best()});
    }
  }

  void refine(std::vector<Bracket>& brackets, double (*value)(const Matrix&, Index, double)) const {
    for (int round = 0; round < 200; ++round) {
      std::vector<Bracket*> open;
      std::vector<int> readings;
      Vector x;
      for (Bracket& bracket : brackets) {
        if (bracket.is_done()) continue;
        open.push_back(&bracket);
        readings.push_back(bracket.reading);
        x.push_back(bracket.next());
      }
      if (open.empty()) return;
      const Matrix values = band_(readings, x);
      for (int k = 0; k < count_of(open); ++k) open[k]->take(value(values, k, y_[readings[k]]));
    }
  }

  const Vector& y_;
  const Band& band_;
  bool shared_;
  const CalibrationGrid& grid_;
  int size_;
  int from_ = 0;
  Matrix values_;
};

}  // namespace

Calibration calibrate(const Vector& y, const Band& band, bool shared, const CalibrationGrid& grid,
                      ThreadPool& thread_pool) {
  Calibration result;
  Calibrator calibrator(y, band, shared, grid);
  const int batch = kMaxPointsAtOnce / (shared ? 32 : count_of(grid.x));
  for (int from = 0; from < count_of(y); from += batch) {
    calibrator.run(from, std::min(count_of(y), from + batch), result);
    thread_pool.check();
  }
  return result;
}

double nearest_crossing(const Vector& grid, const double* curve, double y, double near) {
  const int last = count_of(grid) - 1;
  const auto above = std::upper_bound(grid.begin(), grid.end(), near) - grid.begin();
  const int cell = std::clamp(static_cast<int>(above) - 1, 0, last - 1);
  const double slope = curve[cell + 1] - curve[cell];
  const int step = (y - curve[cell]) * slope < 0 ? -1 : 1;
  for (int k = cell; k >= 0 && k < last; k += step) {
    const double rise = curve[k + 1] - curve[k];
    if (std::isnan(rise)) return grid[step < 0 ? k + 1 : k];
    if (rise * slope < 0) break;
    const double share = (y - curve[k]) / rise;
    if (share >= 0 && share <= 1) return grid[k] + share * (grid[k + 1] - grid[k]);
  }
  return step * kInfinity;
}

}  // namespace thetahat
