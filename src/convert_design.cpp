#include "convert_design.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace thetahat {
namespace {

// Powers beyond this are computed in R: see find_powers().
constexpr int kMaxExponent = 50;

// See `max_design_columns` in R.
constexpr Index kMaxDesignColumns = 10001;

void require(bool condition) { check_consistent(condition, "A design"); }

// The column with the one in each row, if every row is all zeros or has a single one. Else empty.
std::vector<int> indicated_columns(const Matrix& contrast) {
  std::vector<int> columns(contrast.rows(), -1);
  for (int j = 0; j < contrast.columns(); ++j) {
    for (int i = 0; i < contrast.rows(); ++i) {
      if (contrast(i, j) == 0) continue;
      if (contrast(i, j) != 1 || columns[i] >= 0) return {};
      columns[i] = j;
    }
  }
  return columns;
}

// `contrast` is a matrix, or NULL for an indicator of each level from number `skip` on. `recode`
// gives the design's level (from one) for each of the data's own, or is NULL where they agree.
Coding make_coding(SEXP value, SEXP recode, int levels, SEXP contrast, int skip) {
  Coding coding;
  require(levels >= 1 && levels <= kMaxDesignColumns);
  require(Rf_isNull(recode) || TYPEOF(recode) == INTSXP);
  if (!Rf_isNull(value)) {
    require(TYPEOF(value) == INTSXP || TYPEOF(value) == LGLSXP);
    coding.first = TYPEOF(value) == LGLSXP ? 0 : 1;
    coding.codes = TYPEOF(value) == LGLSXP ? LOGICAL_RO(value) : INTEGER_RO(value);
  }
  coding.levels = Rf_isNull(recode) ? levels : Rf_length(recode);
  std::vector<int> level_of(coding.levels + 1, -1);
  for (int code = 0; code < coding.levels; ++code) {
    const int level = Rf_isNull(recode) ? code + 1 : INTEGER_ELT(recode, code);
    if (level >= 1 && level <= levels) level_of[code] = level - 1;
  }
  if (Rf_isNull(contrast)) {
    coding.width = levels - skip;
    for (const int level : level_of) coding.columns.push_back(std::max(-1, level - skip));
    return coding;
  }
  const Matrix table = matrix_from_r(contrast);
  require(table.rows() == levels);
  coding.width = static_cast<int>(table.columns());
  const std::vector<int> columns = indicated_columns(table);
  if (!columns.empty()) {
    for (const int level : level_of) coding.columns.push_back(level < 0 ? -1 : columns[level]);
    return coding;
  }
  coding.table.reset(coding.levels + 1, coding.width);
  for (int j = 0; j < coding.width; ++j) {
    for (int code = 0; code <= coding.levels; ++code) {
      coding.table(code, j) = level_of[code] < 0 ? kNaN : table(level_of[code], j);
    }
  }
  return coding;
}

// Each column of `left` times each of `right`, the first varying fastest as in model.matrix().
std::vector<Monomial> crossed(const std::vector<Monomial>& left,
                              const std::vector<Monomial>& right) {
  require(Index{count_of(left)} * count_of(right) <= kMaxDesignColumns);
  std::vector<Monomial> result;
  for (const Monomial& slow : right) {
    for (Monomial column : left) {
      column.powers.insert(column.powers.end(), slow.powers.begin(), slow.powers.end());
      column.picks.insert(column.picks.end(), slow.picks.begin(), slow.picks.end());
      result.push_back(std::move(column));
    }
  }
  return result;
}

class DesignReader {
 public:
  explicit DesignReader(SEXP bound)
      : bound_(bound),
        layout_(field(bound, "layout")),
        values_(field(bound, "values")),
        inputs_(field(layout_, "inputs")),
        widths_(field(layout_, "widths")),
        levels_(field(layout_, "levels")) {
    const Index rows = Rf_isNull(values_) ? 0 : bound_rows(bound);
    require(Rf_isNull(values_) ||
            (TYPEOF(values_) == VECSXP && Rf_xlength(values_) == widths_.size()));
    require(levels_.size() == widths_.size());
    check_indices(inputs_.begin(), inputs_.size(), widths_.size(), "input");
    first_source_.reserve(widths_.size());
    sources_.reserve(widths_.size());
    for (int input = 0; input < widths_.size(); ++input) {
      require(widths_[input] >= 0 && widths_[input] <= kMaxDesignColumns);
      require(Rf_isNull(values_) || !Rf_isNull(value(input)));
      first_source_.push_back(count_of(sources_));
      const NumericColumn all = column_from_r(value(input), rows * std::max(1, widths_[input]));
      for (int j = 0; j < widths_[input]; ++j) {
        sources_.push_back({all.real != nullptr ? all.real + j * rows : nullptr,
                            all.whole != nullptr ? all.whole + j * rows : nullptr});
      }
    }
  }

  Design read() {
    std::vector<Monomial> columns;
    if (Rf_asLogical(field(layout_, "intercept")) == TRUE) columns.emplace_back();
    const Rcpp::IntegerMatrix pattern(field(layout_, "pattern"));
    require(pattern.nrow() == inputs_.size());
    for (int term = 0; term < pattern.ncol(); ++term) {
      std::vector<Monomial> product;
      bool is_first = true;
      const int* uses = pattern.begin() + static_cast<Index>(term) * pattern.nrow();
      for (int variable = 0; variable < pattern.nrow(); ++variable) {
        if (uses[variable] == 0) continue;
        std::vector<Monomial> own = columns_of(variable, uses[variable] > 1);
        product = std::exchange(is_first, false) ? std::move(own) : crossed(product, own);
      }
      for (Monomial& column : product) columns.push_back(std::move(column));
    }
    Basis basis = basis_from_r(field(bound_, "basis"));
    require(basis.centres.empty() || basis.centres.size() == sources_.size());
    require(basis.shifts.empty() || basis.shifts.size() == columns.size());
    require(basis.sweeps.size() == Index{count_of(basis.swept)} * count_of(columns));
    for (const int position : basis.swept) require(position >= 0 && position < count_of(columns));
    SEXP width = field(bound_, "width");
    require(Rf_isNull(width) || Rf_asInteger(width) == count_of(columns));
    return {std::move(sources_), std::move(codings_), std::move(columns), std::move(basis)};
  }

 private:
  static SEXP element(SEXP list, int index) {
    require(Rf_isNull(list) || TYPEOF(list) == VECSXP);
    return index < Rf_length(list) ? VECTOR_ELT(list, index) : R_NilValue;
  }

  SEXP value(int input) const { return element(values_, input); }

  std::vector<Monomial> columns_of(int variable, bool every_level) {
    const int input = inputs_[variable] - 1;
    std::vector<Monomial> result;
    if (widths_[input] > 0) {
      SEXP powers = element(field(layout_, "powers"), variable);
      require(Rf_isNull(powers) || (TYPEOF(powers) == INTSXP && Rf_length(powers) > 0));
      if (!Rf_isNull(powers)) {
        check_indices(INTEGER_RO(powers), Rf_length(powers), kMaxExponent, "power");
      }
      for (int k = 0; k < std::max(1, Rf_length(powers)); ++k) {
        const int exponent = Rf_isNull(powers) ? 1 : INTEGER_ELT(powers, k);
        for (int j = 0; j < widths_[input]; ++j) {
          result.push_back({{{first_source_[input] + j, exponent}}, {}});
        }
      }
      return result;
    }
    const auto [found, fresh] = known_.try_emplace({input, every_level}, count_of(codings_));
    if (fresh) {
      SEXP contrast = every_level ? R_NilValue : element(field(layout_, "contrasts"), input);
      codings_.push_back(make_coding(value(input), element(field(bound_, "recode"), input),
                                     levels_[input], contrast, every_level ? 0 : 1));
    }
    const int coding = found->second;
    for (int j = 0; j < codings_[coding].width; ++j) result.push_back({{}, {{coding, j}}});
    return result;
  }

  SEXP bound_;
  SEXP layout_;
  SEXP values_;
  Rcpp::IntegerVector inputs_;
  Rcpp::IntegerVector widths_;
  Rcpp::IntegerVector levels_;
  std::vector<int> first_source_;
  std::vector<NumericColumn> sources_;
  std::vector<Coding> codings_;
  std::map<std::pair<int, bool>, int> known_;
};

}  // namespace

Design design_from_r(SEXP bound) { return DesignReader(bound).read(); }

Index bound_rows(SEXP bound) {
  const int row_count = Rcpp::as<int>(field(bound, "n"));
  check_consistent(row_count >= 0, "The number of rows");
  return row_count;
}

NumericColumn column_from_r(SEXP vector, Index rows) {
  if (Rf_isNull(vector)) return {};
  check_consistent(Rf_xlength(vector) == rows, "The length of a column");
  if (TYPEOF(vector) == REALSXP) return {REAL_RO(vector), nullptr};
  require(TYPEOF(vector) == INTSXP || TYPEOF(vector) == LGLSXP);
  return {nullptr, TYPEOF(vector) == INTSXP ? INTEGER_RO(vector) : LOGICAL_RO(vector)};
}

const double* doubles_from_r(SEXP vector, Index rows) {
  check_consistent(Rf_isNull(vector) || TYPEOF(vector) == REALSXP, "The type of a column");
  return column_from_r(vector, rows).real;
}

const double* required_doubles_from_r(SEXP vector, Index rows) {
  check_consistent(!Rf_isNull(vector), "A column");
  return doubles_from_r(vector, rows);
}

Basis basis_from_r(SEXP basis) {
  const Vector swept = vector_from_r(field(basis, "swept"));
  return {vector_from_r(field(basis, "centres")),
          vector_from_r(field(basis, "shifts")),
          {swept.begin(), swept.end()},
          matrix_from_r(field(basis, "sweeps"))};
}

SEXP to_r(const Basis& basis) {
  Rcpp::List result = Rcpp::List::create(Rcpp::Named("centres") = to_r(basis.centres),
                                         Rcpp::Named("shifts") = to_r(basis.shifts));
  if (!basis.swept.empty()) {
    result.push_back(to_r(Vector(basis.swept.begin(), basis.swept.end())), "swept");
    result.push_back(to_r(basis.sweeps), "sweeps");
  }
  return result;
}

}  // namespace thetahat
