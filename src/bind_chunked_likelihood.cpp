// A likelihood that R adds up over chunks, and the share of each. See R/chunks-ml.R.
#include <cmath>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "likelihood/fitter.h"

#include "convert_chunks.h"
#include "convert_likelihood.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

// A plan that is made on the rows in `anchors`. Every chunk has the same ones, so every plan is
// centred alike and their parameters agree.
class AnchoredPlan {
 public:
  AnchoredPlan(SEXP bound, SEXP request, SEXP anchors, ThreadPool& thread_pool) : from_(bound) {
    LikelihoodRequest asked = likelihood_request_from_r(request, from_);
    asked.options.stale_hessian = kFreshHessian;
    asked.allows_blocks = false;
    Model model = from_.model();
    for (int k = 0; k < count_of(model.parts); ++k) {
      rows.push_back(model.parts[k].rows);
      model.parts[k].rows.view =
          views_.emplace_back(VECTOR_ELT(anchors, k), from_.total_rows()).view();
    }
    plan = std::make_unique<LikelihoodPlan>(model, asked, thread_pool);
  }

  std::unique_ptr<LikelihoodPlan> plan;
  std::vector<Rows> rows;  // The chunk's own.

 private:
  ModelFromR from_;
  std::deque<RowsFromR> views_;
};

Rcpp::List gram_share(const LikelihoodPlan& plan, const std::vector<Rows>& rows,
                      ThreadPool& thread_pool) {
  Rcpp::List grams;
  std::vector<int> offsets;
  for (const auto& [offset, gram] : slot_grams(plan, rows, thread_pool)) {
    grams.push_back(to_r(gram));
    offsets.push_back(offset);
  }
  return Rcpp::List::create(Named("grams") = grams, Named("offsets") = offsets);
}

Rcpp::List edge_share(const LikelihoodPlan& plan, const std::vector<Rows>& rows,
                      ThreadPool& thread_pool) {
  Vector lower;
  Vector upper;
  for (const Range& range : plan.edges.find(rows, thread_pool).bounds) {
    lower.push_back(range.lower);
    upper.push_back(range.upper);
  }
  return Rcpp::List::create(Named("lower") = to_r(lower), Named("upper") = to_r(upper));
}

// `smooth` is 0, or minus infinity where a derivative is not finite.
Rcpp::List derivative_share(const LikelihoodPlan& plan, const std::vector<Rows>& rows,
                            const Vector& theta, ThreadPool& thread_pool) {
  const int size = plan.model.dimension;
  if (count_of(theta) != size) Rcpp::stop("The parameters do not match the model.");
  std::vector<RowTerm> terms;
  terms.reserve(rows.size());
  for (int k = 0; k < count_of(rows); ++k) terms.push_back({plan.objective[k], rows[k]});
  RowSum sum(terms, size, thread_pool);
  Vector gradient(size);
  SymmetricMatrix hessian;
  double value = sum.hessian(theta.data(), gradient.data(), hessian);
  const bool is_smooth = std::isfinite(value);
  if (!is_smooth) {
    value = sum.value(theta.data());
    hessian.reset(size);
  }
  return Rcpp::List::create(Named("value") = value, Named("smooth") = is_smooth ? 0 : -kInfinity,
                            Named("gradient") = to_r(gradient),
                            Named("hessian") = to_r(hessian.storage()));
}

}  // namespace

// `requested` is "derivatives" (at `theta`, in the plan's own parameters), "grams" or "edges".
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_likelihood_share(SEXP bound, SEXP request, SEXP anchors,
                                const std::string& requested, SEXP theta, int threads) {
  ThreadPool thread_pool(threads, poll_r());
  AnchoredPlan anchored(bound, request, anchors, thread_pool);
  const LikelihoodPlan& plan = *anchored.plan;
  for (Rows& rows : anchored.rows) plan.centring.adopt(rows);
  if (requested == "grams") return gram_share(plan, anchored.rows, thread_pool);
  if (requested == "edges") return edge_share(plan, anchored.rows, thread_pool);
  return derivative_share(plan, anchored.rows, vector_from_r(theta), thread_pool);
}

// As cpp_fit_likelihood(), where `bound` is only a sample. NULL if the likelihood has kinks, or
// edges that are no bounds.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_chunked_likelihood(SEXP sum, SEXP bound, SEXP request, SEXP anchors, SEXP start,
                                bool may_search, int threads) {
  ThreadPool thread_pool(threads, poll_r());
  const AnchoredPlan anchored(bound, request, anchors, thread_pool);
  const LikelihoodPlan& plan = *anchored.plan;
  if (plan.is_smoothed()) return R_NilValue;
  const Vector theta = vector_from_r(start);
  if (count_of(theta) != plan.dimension) Rcpp::stop("The start does not match the model.");
  ChunkedLikelihood likelihood(sum, plan.model.dimension);
  LikelihoodFitter fitter(plan, thread_pool);
  fitter.fit_distant(likelihood);
  return to_r(
      fitter.fit(anchored.rows, theta, may_search ? Searching::kIfNeeded : Searching::kNever),
      plan);
}
