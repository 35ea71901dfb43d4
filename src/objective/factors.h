// Which of a model's indexed parameters go by the same factor.
#ifndef THETAHAT_OBJECTIVE_FACTORS_H_
#define THETAHAT_OBJECTIVE_FACTORS_H_

#include <vector>

#include "objective/model.h"

namespace thetahat {

// The numbers of the slots of each factor, on these rows of each part. Slots that share a run of
// parameters belong to none.
std::vector<std::vector<int>> slots_by_factor(const std::vector<Slot>& slots,
                                              const std::vector<Rows>& rows);

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_FACTORS_H_
