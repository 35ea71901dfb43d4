// Centring does not help a column that nearly follows from several others: a timestamp beside all
// the levels of a factor, or an end time beside a start time. Products in double would lose it, so
// such a column is swept: it is replaced by its residual on the columns before it.
#ifndef THETAHAT_LINEAR_ORTHOGONALIZE_H_
#define THETAHAT_LINEAR_ORTHOGONALIZE_H_

#include <vector>

#include "linear/solve.h"

namespace thetahat {

// Gives `basis` the sweeps that these rows need. A column takes no part in any if it is `unused`,
// is aliased, or would keep under five digits. Returns the dependencies that rounded data may
// explain.
std::vector<Dependency> orthogonalize_columns(Basis& basis, const Design& design,
                                              const RowView& rows, const std::vector<int>& unused,
                                              ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_ORTHOGONALIZE_H_
