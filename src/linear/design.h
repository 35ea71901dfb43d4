// A design matrix that is never stored: each column is a recipe over the columns of the data.
#ifndef THETAHAT_LINEAR_DESIGN_H_
#define THETAHAT_LINEAR_DESIGN_H_

#include <tuple>
#include <vector>

#include "base/types.h"
#include "linear/column.h"

namespace thetahat {

// How a factor becomes `width` columns. Level codes[i] - first puts a one in columns[level], if
// that is not negative; or, where `columns` is empty, takes row `level` of `table`. Both have one
// entry past the last of the `levels`, for codes that are out of range.
struct Coding {
  const int* codes = nullptr;
  int first = 1;
  int levels = 0;
  int width = 0;
  std::vector<int> columns;
  Matrix table;
};

struct Power {
  int source;
  int exponent;

  bool operator<(const Power& b) const {
    return std::tie(source, exponent) < std::tie(b.source, b.exponent);
  }
};

struct Pick {
  int coding;
  int column;

  bool operator<(const Pick& b) const {
    return std::tie(coding, column) < std::tie(b.coding, b.column);
  }
};

// A column of a design: a product of powers of numeric sources and of columns of codings. The empty
// product is the intercept, which can only come first.
struct Monomial {
  std::vector<Power> powers;
  std::vector<Pick> picks;

  bool operator<(const Monomial& b) const {
    return std::tie(powers, picks) < std::tie(b.powers, b.picks);
  }
};

// Better conditioned columns with the same span: see linear/basis.h. Any part may be empty, and
// with all empty the columns are the user's own.
struct Basis {
  Vector centres;  // Taken from each source before it is raised, in the columns that are centrable.
  Vector shifts;   // Taken from each dense column next.

  // Lastly, column swept[k] becomes the combination in column k of `sweeps`: see
  // linear/orthogonalize.h.
  std::vector<int> swept;
  Matrix sweeps;
};

// Immutable, and shared by threads. The data are borrowed. DesignLoader reads its rows.
class Design {
 public:
  // Many indicator columns with the same powers, loaded together as CodedColumns.
  struct Run {
    int first;                 // The position of the first.
    std::vector<int> codings;  // A cell is a column of each; the first varies fastest.
    std::vector<int> offsets;  // From `first` to each cell's column, or -1.
  };

  Design() = default;
  Design(std::vector<NumericColumn> sources, std::vector<Coding> codings,
         std::vector<Monomial> columns, Basis basis = {});

  // The design made of some of these columns, in the order given.
  Design select(const std::vector<int>& columns) const;

  Design with_basis(const Basis& basis) const { return {sources_, codings_, columns_, basis}; }

  int width() const { return count_of(columns_); }
  bool has_intercept() const;
  const std::vector<NumericColumn>& sources() const { return sources_; }
  const Coding& coding(int index) const { return codings_[index]; }
  const Monomial& column(int position) const { return columns_[position]; }
  const std::vector<int>& dense() const { return dense_; }
  const std::vector<Run>& runs() const { return runs_; }
  const Basis& basis() const { return basis_; }

  // Whether lowering any power of a column gives an earlier column that is also centrable, so that
  // centring its sources changes no span.
  bool centrable(int position) const { return centrable_[position] != 0; }

  // For a centrable column, the one with a power of `source` fewer.
  int lowered(int position, int source) const;

  // A rough time to load a row and take its cross products, in nanoseconds.
  double row_cost() const;

 private:
  void find_lowered();
  void find_runs();

  std::vector<NumericColumn> sources_;
  std::vector<Coding> codings_;
  std::vector<Monomial> columns_;
  Basis basis_;
  std::vector<char> centrable_;
  std::vector<std::vector<int>> lowered_;
  std::vector<int> dense_;
  std::vector<Run> runs_;
};

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_DESIGN_H_
