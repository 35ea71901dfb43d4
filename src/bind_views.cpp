// Masked views: ALTREP vectors that read as a copy of another vector with NA outside some rows.
// A view has no serialised state, so R writes its masked elements as a plain vector, and the object
// that it refers to never leaves the process. The copy is made on first access.
#include <cstdint>
#include <cstring>

#include "convert_rows.h"

// Needs the declarations of Rinternals.h first.
#include <R_ext/Altrep.h>

using namespace thetahat;

namespace {

// The elements of a view's `data1`. Its `data2` is the masked copy, or NULL.
enum ViewField { kValues, kIndex, kOriginal, kViewFieldCount };

R_altrep_class_t real_view;
R_altrep_class_t integer_view;
R_altrep_class_t logical_view;
R_altrep_class_t string_view;

SEXP get_view_field(SEXP view, ViewField name) { return VECTOR_ELT(R_altrep_data1(view), name); }

double get_missing_real(SEXP values) {
  double missing = NA_REAL;
  const std::int64_t missing_integer64 = INT64_MIN;
  if (Rf_inherits(values, "integer64")) std::memcpy(&missing, &missing_integer64, sizeof missing);
  return missing;
}

// Calls clear(i) for each element, and then copy(i) for each element of the rows in `index`.
// The range of `index` is checked here, so that creating a view takes constant time.
template <typename Clear, typename Copy>
void fill_masked(SEXP values, SEXP index, const Clear& clear, const Copy& copy) {
  const R_xlen_t size = Rf_xlength(values);
  const R_xlen_t row_count = Rf_isArray(values) ? Rf_nrows(values) : size;
  for (R_xlen_t i = 0; i < size; ++i) clear(i);
  const int* rows = INTEGER_RO(index);
  for (R_xlen_t offset = 0; offset < size; offset += row_count) {
    for (R_xlen_t k = 0, count = Rf_xlength(index); k < count; ++k) {
      if (rows[k] >= 1 && rows[k] <= row_count) copy(offset + rows[k] - 1);
    }
  }
}

template <typename Element>
void fill_masked(SEXP values, SEXP index, const Element* from, Element missing, Element* to) {
  fill_masked(
      values, index, [=](R_xlen_t i) { to[i] = missing; }, [=](R_xlen_t i) { to[i] = from[i]; });
}

// R calls this outside any binding, so it must not throw.
SEXP materialize_view(SEXP view) {
  if (!Rf_isNull(R_altrep_data2(view))) return R_altrep_data2(view);
  SEXP values = get_view_field(view, kValues);
  SEXP index = get_view_field(view, kIndex);
  SEXP copy = PROTECT(Rf_allocVector(TYPEOF(values), Rf_xlength(values)));
  if (TYPEOF(values) == REALSXP) {
    fill_masked(values, index, REAL_RO(values), get_missing_real(values), REAL(copy));
  } else if (TYPEOF(values) == INTSXP) {
    fill_masked(values, index, INTEGER_RO(values), NA_INTEGER, INTEGER(copy));
  } else if (TYPEOF(values) == LGLSXP) {
    fill_masked(values, index, LOGICAL_RO(values), NA_LOGICAL, LOGICAL(copy));
  } else {
    fill_masked(
        values, index, [=](R_xlen_t i) { SET_STRING_ELT(copy, i, NA_STRING); },
        [=](R_xlen_t i) { SET_STRING_ELT(copy, i, STRING_ELT(values, i)); });
  }
  R_set_altrep_data2(view, copy);
  UNPROTECT(1);
  return copy;
}

void set_vector_methods(R_altrep_class_t view_class) {
  R_set_altrep_Length_method(view_class,
                             [](SEXP view) { return Rf_xlength(get_view_field(view, kValues)); });
  R_set_altvec_Dataptr_method(view_class, [](SEXP view, Rboolean) {
    return const_cast<void*>(DATAPTR_RO(materialize_view(view)));
  });
  R_set_altvec_Dataptr_or_null_method(view_class, [](SEXP view) {
    return Rf_isNull(R_altrep_data2(view)) ? nullptr : DATAPTR_RO(R_altrep_data2(view));
  });
}

R_altrep_class_t* find_view_class(SEXP values) {
  switch (TYPEOF(values)) {
    case REALSXP:
      return &real_view;
    case INTSXP:
      return &integer_view;
    case LGLSXP:
      return &logical_view;
    case STRSXP:
      return &string_view;
    default:
      return nullptr;
  }
}

}  // namespace

// [[Rcpp::init]]
void register_view_classes(DllInfo* library) {
  real_view = R_make_altreal_class("real_view", "thetahat", library);
  integer_view = R_make_altinteger_class("integer_view", "thetahat", library);
  logical_view = R_make_altlogical_class("logical_view", "thetahat", library);
  string_view = R_make_altstring_class("string_view", "thetahat", library);
  for (const auto& each : {real_view, integer_view, logical_view, string_view}) {
    set_vector_methods(each);
  }
  R_set_altstring_Elt_method(
      string_view, [](SEXP view, R_xlen_t i) { return STRING_ELT(materialize_view(view), i); });
  R_set_altstring_Set_elt_method(string_view, [](SEXP view, R_xlen_t i, SEXP value) {
    SET_STRING_ELT(materialize_view(view), i, value);
  });
}

// A view of the rows `index` of `values`, with its attributes, which refers to `original`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_new_view(SEXP values, const Rcpp::IntegerVector& index, SEXP original) {
  const R_altrep_class_t* view_class = find_view_class(values);
  if (view_class == nullptr) Rcpp::stop("A view needs a vector of numbers, logicals or strings.");
  const Rcpp::Shield<SEXP> fields(Rf_allocVector(VECSXP, kViewFieldCount));
  SET_VECTOR_ELT(fields, kValues, values);
  SET_VECTOR_ELT(fields, kIndex, index);
  SET_VECTOR_ELT(fields, kOriginal, original);
  const Rcpp::Shield<SEXP> view(R_new_altrep(*view_class, fields, R_NilValue));
  SHALLOW_DUPLICATE_ATTRIB(view, values);
  return view;
}

// The object that a view refers to, or NULL for anything else, a reloaded view included.
// [[Rcpp::export(rng = false)]]
SEXP cpp_get_original(SEXP view) {
  const R_altrep_class_t* view_class = find_view_class(view);
  const bool is_view = view_class != nullptr && R_altrep_inherits(view, *view_class);
  return is_view ? get_view_field(view, kOriginal) : R_NilValue;
}
