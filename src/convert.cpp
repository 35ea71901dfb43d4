#include "convert.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "base/failure.h"

namespace thetahat {

SEXP call_binding(const std::function<SEXP()>& body) {
  BEGIN_RCPP
  const auto abort_in_r = [](const char* kind, const std::exception& failure) -> SEXP {
    const Rcpp::Function abort(Rcpp::Environment::namespace_env("thetahat")["abort_from_binding"]);
    return abort(kind, failure.what());
  };
  try {
    return body();
  } catch (const LimitExceeded& failure) {
    return abort_in_r("limit", failure);
  } catch (const std::bad_alloc& failure) {
    return abort_in_r("memory", failure);
  } catch (const std::exception& failure) {
    return abort_in_r("invalid", failure);
  }
  END_RCPP
}

void check_consistent(bool condition, const char* subject) {
  if (!condition) Rcpp::stop("%s does not match the rest of the model or its data.", subject);
}

void check_indices(const int* indices, Index count, Index limit, const char* noun) {
  const int* outside = std::find_if(indices, indices + count,
                                    [limit](int index) { return index < 1 || index > limit; });
  if (outside != indices + count) {
    Rcpp::stop("The %s index %d is outside the range 1 to %d.", noun, *outside, limit);
  }
}

SEXP field(SEXP list, const char* name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  if (TYPEOF(list) != VECSXP || Rf_isNull(names)) return R_NilValue;
  const SEXP* each = STRING_PTR_RO(names);
  for (R_xlen_t i = 0, count = Rf_xlength(names); i < count; ++i) {
    const char* text = CHAR(each[i]);
    if (text[0] == name[0] && std::strcmp(text, name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

Vector vector_from_r(SEXP x) { return Rf_isNull(x) ? Vector() : Rcpp::as<Vector>(x); }

Matrix matrix_from_r(SEXP x) {
  if (Rf_isNull(x)) return {};
  const Rcpp::NumericMatrix values(x);
  check_consistent(Index{values.nrow()} * values.ncol() == values.size(), "A matrix");
  Matrix result(values.nrow(), values.ncol());
  std::copy(values.begin(), values.end(), result.data());
  return result;
}

std::vector<int> positions_from_r(SEXP x, Index count) {
  auto positions = Rcpp::as<std::vector<int>>(x);
  check_indices(positions.data(), count_of(positions), count, "position");
  for (int& position : positions) --position;
  return positions;
}

Rcpp::NumericVector to_r(const Vector& x) { return Rcpp::NumericVector(x.begin(), x.end()); }

Rcpp::NumericMatrix to_r(const Matrix& x) {
  return {static_cast<int>(x.rows()), static_cast<int>(x.columns()), x.data()};
}

std::uint64_t seed_from_r(SEXP seed) {
  const Vector halves = vector_from_r(seed);
  return static_cast<std::uint64_t>(halves.at(0)) << 32 | static_cast<std::uint64_t>(halves.at(1));
}

ThreadPool::Poll poll_r(SEXP progress) {
  return [progress](Index done) {
    // Rcpp::checkUserInterrupt() would report the error of setTimeLimit() as an interrupt.
    Rcpp::unwindProtect([] {
      R_CheckUserInterrupt();
      return R_NilValue;
    });
    if (Rf_isNull(progress)) return;
    const Rcpp::Function report(progress);
    report(static_cast<double>(done));
  };
}

}  // namespace thetahat
