// What every binding shares: plain values to and from R, and the thread pool of a call.
#ifndef THETAHAT_CONVERT_H_
#define THETAHAT_CONVERT_H_

#include <Rcpp/Lightest>
#include <cstdint>
#include <functional>

#undef log1pexp  // Rmath.h renames it.

#include "base/rows.h"
#include "base/thread_pool.h"
#include "base/types.h"

namespace thetahat {

// Runs the body of a binding. A standard exception is passed to abort_from_binding() in R.
SEXP call_binding(const std::function<SEXP()>& body);

// Throws unless `condition` holds. `subject` names what is then inconsistent, as in "A slot".
void check_consistent(bool condition, const char* subject);

// Throws unless each of `indices`, which count from one, is at most `limit`. `noun` is for the
// message.
void check_indices(const int* indices, Index count, Index limit, const char* noun);

// The element of a list with exactly this name, or NULL.
SEXP field(SEXP list, const char* name);

Vector vector_from_r(SEXP x);
Matrix matrix_from_r(SEXP x);

// Positions among `count`, which count from one in R and from zero here.
std::vector<int> positions_from_r(SEXP x, Index count);

Rcpp::NumericVector to_r(const Vector& x);
Rcpp::NumericMatrix to_r(const Matrix& x);

// A seed for RandomStream from `stream_seed()` in R.
std::uint64_t seed_from_r(SEXP seed);

// The poll of a ThreadPool: stops the work at an interrupt or a timeout. `progress` is NULL, or an
// R function that is called with the work done so far; the caller keeps it protected.
ThreadPool::Poll poll_r(SEXP progress = R_NilValue);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_H_
