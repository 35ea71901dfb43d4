// Joining frozen terms to columns: see R/model-freeze.R. Most terms are a column as it stands, and
// these pick them out, so that R looks only at the others.
#include <vector>

#include "convert.h"

using namespace thetahat;

namespace {

bool is_bare_number(SEXP value) {
  return (TYPEOF(value) == REALSXP || TYPEOF(value) == INTSXP || TYPEOF(value) == LGLSXP) &&
         !Rf_isObject(value);
}

// Any other attribute is harmless.
bool is_plain(SEXP value) {
  return !Rf_isArray(value) && Rf_isNull(Rf_getAttrib(value, R_NamesSymbol));
}

// The column that a term names, or NULL. A name in another encoding is not found.
SEXP named_column(SEXP term, SEXP data) {
  SEXP expression = field(term, "expression");
  if (TYPEOF(expression) != SYMSXP || !Rf_isNull(field(term, "value"))) return R_NilValue;
  SEXP names = Rf_getAttrib(data, R_NamesSymbol);
  SEXP name = PRINTNAME(expression);
  for (R_xlen_t j = 0, count = Rf_xlength(names); j < count; ++j) {
    if (STRING_ELT(names, j) == name) return VECTOR_ELT(data, j);
  }
  return R_NilValue;
}

}  // namespace

// For each term, under its label, the column of the scope that it is, if that holds bare numbers or
// a factor. Otherwise NULL. With `as_numbers`, only plain vectors are taken, and as doubles.
// [[Rcpp::export(rng = false)]]
SEXP cpp_term_columns(const Rcpp::List& terms, SEXP scope, bool as_numbers) {
  const Rcpp::List data(field(scope, "data"));
  const int rows = Rf_asInteger(field(scope, "n"));
  const R_xlen_t count = Rf_xlength(terms);
  const Rcpp::Shield<SEXP> columns(Rf_allocVector(VECSXP, count));
  const Rcpp::Shield<SEXP> labels(Rf_allocVector(STRSXP, count));
  for (R_xlen_t k = 0; k < count; ++k) {
    SEXP term = VECTOR_ELT(terms, k);
    SET_STRING_ELT(labels, k, Rf_asChar(field(term, "label")));
    SEXP column = named_column(term, data);
    if (!as_numbers) {
      if (is_bare_number(column) || Rf_isFactor(column)) SET_VECTOR_ELT(columns, k, column);
    } else if (is_bare_number(column) && Rf_xlength(column) == rows && is_plain(column)) {
      SET_VECTOR_ELT(columns, k, Rf_coerceVector(column, REALSXP));
    }
  }
  Rf_setAttrib(columns, R_NamesSymbol, labels);
  return columns;
}

// The numbers of a design's inputs whose `values` are not plainly what it expects in `rows` rows:
// one column of bare numbers, or a factor with its own levels.
// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_doubtful_inputs(SEXP design, const Rcpp::List& values, int rows) {
  const Rcpp::List inputs(field(design, "inputs"));
  const Rcpp::IntegerVector widths(field(field(design, "layout"), "widths"));
  check_consistent(widths.size() == inputs.size(), "A design");
  std::vector<int> doubtful;
  for (int k = 0; k < Rf_length(inputs); ++k) {
    SEXP value = k < Rf_length(values) ? VECTOR_ELT(values, k) : R_NilValue;
    SEXP levels = field(VECTOR_ELT(inputs, k), "levels");
    const bool is_expected =
        Rf_isNull(levels) ? is_bare_number(value) && INTEGER_ELT(widths, k) == 1
                          : Rf_isFactor(value) &&
                                R_compute_identical(Rf_getAttrib(value, R_LevelsSymbol), levels, 0);
    if (!is_expected || Rf_isArray(value) || Rf_xlength(value) != rows) doubtful.push_back(k + 1);
  }
  return doubtful;
}
