#ifndef THETAHAT_SEARCH_PERIODOGRAM_H_
#define THETAHAT_SEARCH_PERIODOGRAM_H_

#include "base/types.h"

namespace thetahat {

// The frequencies of the highest peaks of the periodogram of `signal`, once a straight line is
// taken out: highest first, in cycles over the span of `times`, which may be spaced in any way.
// They are a sample of `all_rows` rows, which bounds the frequencies worth trying.
Vector strongest_frequencies(const Vector& times, const Vector& signal, Index all_rows);

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_PERIODOGRAM_H_
