#include "linear/basis.h"

#include <algorithm>
#include <cmath>

#include "linear/design_loader.h"

namespace thetahat {
namespace {

// Rows spread over the view. The steps are irregular, so that no cycle in the data matches them.
class Sample {
 public:
  explicit Sample(const RowView& rows) : size_(std::min<Index>(rows.size, kSize)) {
    const Index step = size_ > 0 ? rows.size / size_ : 0;
    for (Index i = 0; i < size_; ++i) {
      index_[i] = static_cast<int>(rows[i * rows.size / size_ + i * i * 7919 % step]);
    }
  }

  RowView rows() const { return {0, size_, index_}; }

 private:
  static constexpr int kSize = 48;
  Index size_;
  int index_[kSize];
};

double nearest_to_mean(const double* values, Index size) {
  double mean = 0;
  for (Index i = 0; i < size; ++i) mean += values[i] / static_cast<double>(size);
  if (size == 0 || !std::isfinite(mean)) return 0;
  return *std::min_element(values, values + size, [mean](double a, double b) {
    return std::abs(a - mean) < std::abs(b - mean);
  });
}

// The binomial expansion of the powers of `top` from number `next` on.
void expand(const Design& design, const Basis& basis, double sign, const Monomial& top, int next,
            Share share, Combination& out) {
  if (next == count_of(top.powers)) {
    out.push_back(share);
    return;
  }
  const auto [source, exponent] = top.powers[next];
  const double centre = sign * basis.centres[source];
  for (int taken = 0;; ++taken) {
    expand(design, basis, sign, top, next + 1, share, out);
    if (taken == exponent || centre == 0) return;
    share.position = design.lowered(share.position, source);
    share.factor = share.factor * DoubleDouble{centre};
    if (exponent > 1) {
      share.factor =
          share.factor * DoubleDouble{1.0 * exponent - taken} / DoubleDouble{taken + 1.0};
    }
  }
}

Combination combination(const Design& design, const Basis& basis, int position, double sign) {
  Combination result;
  const Share own{position, {1}};
  if (!basis.centres.empty() && design.centrable(position)) {
    expand(design, basis, sign, design.column(position), 0, own, result);
  } else {
    result.push_back(own);
  }
  if (!basis.shifts.empty() && basis.shifts[position] != 0) {
    result.push_back({0, {sign * basis.shifts[position]}});
  }
  return result;
}

Combination shares_of(const std::vector<DoubleDouble>& factors) {
  Combination result;
  for (int i = 0; i < count_of(factors); ++i) {
    if (factors[i].high != 0) result.push_back({i, factors[i]});
  }
  return result;
}

}  // namespace

double typical_value(const NumericColumn& column, const RowView& rows) {
  const Sample sample(rows);
  double buffer[kBlockRows];
  return nearest_to_mean(column.read(sample.rows(), buffer), sample.rows().size);
}

Basis choose_basis(const Design& design, const RowView& rows) {
  const Sample sample(rows);
  Basis basis;
  double buffer[kBlockRows];
  for (const NumericColumn& source : design.sources()) {
    basis.centres.push_back(
        nearest_to_mean(source.read(sample.rows(), buffer), sample.rows().size));
  }
  basis.shifts.assign(design.width(), 0.0);
  const auto centrable = [&](int position) { return design.centrable(position); };
  const std::vector<int>& dense = design.dense();
  if (!design.has_intercept() || std::all_of(dense.begin(), dense.end(), centrable)) return basis;
  const Basis none;
  DesignLoader loader(design, none);
  const DesignBlock& block = loader.load(sample.rows());
  for (const DenseColumn& column : block.dense) {
    if (centrable(column.position)) continue;
    basis.shifts[column.position] = nearest_to_mean(column.values, block.rows);
  }
  return basis;
}

Combination in_user_columns(const Design& design, const Basis& basis, int position) {
  const auto found = std::find(basis.swept.begin(), basis.swept.end(), position);
  if (found == basis.swept.end()) return combination(design, basis, position, -1);
  const double* multiples = basis.sweeps.column(found - basis.swept.begin());
  std::vector<DoubleDouble> factors(position + 1);
  for (int i = 0; i <= position; ++i) {
    for (const Share& share : combination(design, basis, i, -1)) {
      factors[share.position] = factors[share.position] + share.factor * DoubleDouble{multiples[i]};
    }
  }
  return shares_of(factors);
}

Combination in_basis_columns(const Design& design, const Basis& basis, int position) {
  Combination centred = combination(design, basis, position, 1);
  if (basis.swept.empty()) return centred;
  std::vector<DoubleDouble> factors(position + 1);
  for (const Share& share : centred)
    factors[share.position] = factors[share.position] + share.factor;
  for (int k = count_of(basis.swept) - 1; k >= 0; --k) {
    const int j = basis.swept[k];
    if (j > position || factors[j].high == 0) continue;
    for (int i = 0; i < j; ++i)
      factors[i] = factors[i] - factors[j] * DoubleDouble{basis.sweeps(i, k)};
  }
  return shares_of(factors);
}

}  // namespace thetahat
