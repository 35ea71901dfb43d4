// What the form of a log likelihood says about its parameters.
#ifndef THETAHAT_LIKELIHOOD_TRAITS_H_
#define THETAHAT_LIKELIHOOD_TRAITS_H_

#include <vector>

#include "base/flags.h"
#include "objective/model.h"
#include "objective/range.h"

namespace thetahat {

// The "log_likelihood" of each part.
std::vector<Expr> log_likelihoods(const Model& model);

// The range of each parameter outside which `roots` are undefined: a standard deviation is
// positive, and a probability or a mixture's weight lies between 0 and 1. A parameter that enters
// only through its square is taken to be positive.
Ranges implied_ranges(const Model& model, const std::vector<Expr>& roots);

// Where a log likelihood is not smooth in the parameters.
struct Roughness {
  std::vector<Expr> slacks;  // It is minus infinity where one of these is negative.
  std::vector<Expr> kinks;   // Absolute values that it is linear in.
};
Roughness find_roughness(Expr root);

// The distances from the ends of their domains of those arguments that are more than one parameter.
std::vector<Expr> domain_slacks(const Model& model, Expr root);

// A flag for each parameter, from one for each slot.
Flags parameters_of(const Model& model, const Flags& slots);

// Which parameters `roots` depend on.
Flags parameters_used(const Model& model, const std::vector<Expr>& roots);

// The number of a node's slot, or -1.
inline int slot_of(Expr a) { return a.node().kind == NodeKind::kSlot ? a.node().index : -1; }

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_TRAITS_H_
