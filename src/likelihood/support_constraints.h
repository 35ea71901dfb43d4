// A support that depends on the parameters. Where an edge is linear in one of them, as in
// dunif(0, theta) and dexp(x - loc), it is a bound on that parameter.
#ifndef THETAHAT_LIKELIHOOD_SUPPORT_CONSTRAINTS_H_
#define THETAHAT_LIKELIHOOD_SUPPORT_CONSTRAINTS_H_

#include <vector>

#include "base/flags.h"
#include "base/thread_pool.h"
#include "objective/range.h"
#include "objective/row_function.h"

namespace thetahat {

// Immutable once made.
class SupportConstraints {
 public:
  // With `domains`, the slacks of domain_slacks() count as general ones.
  explicit SupportConstraints(const Model& model, bool domains = false);

  // The slacks of a part that are no bound on one parameter.
  const std::vector<Expr>& general(int part) const { return general_[part]; }

  // Which parameters the bounds are on.
  const Flags& bounded() const { return bounded_; }

  struct Found {
    Ranges bounds;
    Vector spreads;  // How far each parameter's bound varies over the rows.
  };

  // `rows` has an element for each part.
  Found find(const std::vector<Rows>& rows, ThreadPool& thread_pool) const;

 private:
  struct Simple {
    int part;
    int slot;
    std::shared_ptr<const RowFunction> slack;
  };

  std::vector<Simple> simple_;
  std::vector<std::vector<Expr>> general_;
  Flags bounded_;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_SUPPORT_CONSTRAINTS_H_
