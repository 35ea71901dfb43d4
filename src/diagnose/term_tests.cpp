#include "diagnose/term_tests.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/dense.h"
#include "linear/kernels.h"
#include "objective/block_kernels.h"

namespace thetahat {
namespace {

// A column is a combination of others when this little of its length is left.
constexpr double kAliased = 1e-13;

// Householder's QR, one chosen column at a time. The last column is the response.
class Reduction {
 public:
  explicit Reduction(Matrix a) : a_(std::move(a)), lengths_(a_.columns()), done_(a_.columns()) {
    for (int j = 0; j < a_.columns(); ++j) lengths_[j] = length_left(j);
  }

  // Some columns of another reduction, with the response, in the rows that it has left.
  Reduction(const Reduction& from, std::vector<int> columns) : done_(columns.size() + 1) {
    columns.push_back(from.response());
    a_.reset(from.rows_left(), count_of(columns));
    for (int j = 0; j < count_of(columns); ++j) {
      std::copy_n(from.a_.column(columns[j]) + from.rank_, a_.rows(), a_.column(j));
      lengths_.push_back(from.lengths_[columns[j]]);
    }
  }

  // What the column explains of the response, after the columns taken before it.
  TermTest take(int column) {
    done_[column] = 1;
    const double length = length_left(column);
    if (!(length > kAliased * lengths_[column])) return {};
    double* v = a_.column(column) + rank_;
    // A triangle's column ends in zeros, which the reflection leaves alone.
    int rows = rows_left();
    while (v[rows - 1] == 0) --rows;
    if (rows > 1) {
      const double diagonal = -std::copysign(length, v[0]);
      v[0] -= diagonal;
      const auto dot = block_kernels().dot;
      const auto combine = linear_kernels().combine[1];
      for (int j = 0; j < a_.columns(); ++j) {
        if (done_[j] != 0) continue;
        double* x = a_.column(j) + rank_;
        const double* pair[] = {x, v};
        const double factors[] = {1, dot(v, x, rows) / (diagonal * v[0])};
        combine(pair, factors, rows, false, x);
      }
      v[0] = diagonal;
    }
    const double effect = a_(rank_++, response());
    return {1, effect * effect};
  }

  TermTest take_all() {
    TermTest total;
    for (int j = 0; j < response(); ++j) {
      const TermTest test = take(j);
      total = {total.df + test.df, total.squares + test.squares};
    }
    return total;
  }

  // Wald's form of the test of some of the columns taken, which must all have been independent.
  // `positions` count them in the order taken, which is that of `taken`.
  TermTest last_of(const std::vector<int>& taken, const std::vector<int>& positions) const {
    Matrix rows(rank_, count_of(positions) + 1);
    for (int k = 0; k < count_of(positions); ++k) {
      double* row = rows.column(k);  // Of the inverse of the triangle.
      const int first = positions[k];
      for (int j = first; j < rank_; ++j) {
        const double* column = a_.column(taken[j]);
        const double known = block_kernels().dot(column + first, row + first, j - first);
        row[j] = ((j == first ? 1 : 0) - known) / column[j];
      }
    }
    std::copy_n(a_.column(response()), rank_, rows.column(count_of(positions)));
    return {count_of(positions), Reduction(std::move(rows)).take_all().squares};
  }

  // Spares the work on a column that will not be asked about.
  void ignore(int column) { done_[column] = 1; }

  int rank() const { return rank_; }

 private:
  int response() const { return static_cast<int>(a_.columns()) - 1; }
  int rows_left() const { return static_cast<int>(a_.rows()) - rank_; }
  double length_left(int column) const {
    const double* x = a_.column(column) + rank_;
    return std::sqrt(block_kernels().dot(x, x, rows_left()));
  }

  Matrix a_;
  Vector lengths_;
  std::vector<char> done_;
  int rank_ = 0;
};

}  // namespace

std::vector<TermTest> test_terms(const Matrix& factor, const std::vector<int>& kept,
                                 const std::vector<std::vector<int>>& candidates,
                                 ThreadPool& thread_pool) {
  Reduction present(factor);
  std::vector<int> position(factor.columns(), -1);
  for (int k = 0; k < count_of(kept); ++k) position[kept[k]] = k;
  std::vector<char> tested(factor.columns());
  for (const std::vector<int>& columns : candidates) {
    for (const int column : columns) tested[column] = 1;
  }
  for (int j = 0; j + 1 < factor.columns(); ++j) {
    if (position[j] < 0 && tested[j] == 0) present.ignore(j);
  }
  for (const int column : kept) present.take(column);
  std::vector<TermTest> tests;
  for (const std::vector<int>& columns : candidates) {
    thread_pool.check();
    if (position[columns.at(0)] < 0) {
      tests.push_back(Reduction(present, columns).take_all());
    } else if (present.rank() == count_of(kept)) {
      std::vector<int> positions(columns.size());
      for (int k = 0; k < count_of(columns); ++k) positions[k] = position[columns[k]];
      tests.push_back(present.last_of(kept, positions));
    } else {
      Reduction others(factor);
      for (const int column : kept) {
        if (std::find(columns.begin(), columns.end(), column) == columns.end()) others.take(column);
      }
      tests.push_back(Reduction(others, columns).take_all());
    }
  }
  return tests;
}

}  // namespace thetahat
