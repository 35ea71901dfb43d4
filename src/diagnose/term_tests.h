// What each term of a linear model adds to a set of others, from the model's triangular factor
// alone: no row of the data is read.
#ifndef THETAHAT_DIAGNOSE_TERM_TESTS_H_
#define THETAHAT_DIAGNOSE_TERM_TESTS_H_

#include <vector>

#include "base/thread_pool.h"
#include "base/types.h"

namespace thetahat {

struct TermTest {
  int df = 0;
  double squares = 0;
};

// factor' factor = [X y]' W [X y]. `kept` are the columns of X in the present model. Each of
// `candidates` holds one term's columns, which are either all kept or all not.
std::vector<TermTest> test_terms(const Matrix& factor, const std::vector<int>& kept,
                                 const std::vector<std::vector<int>>& candidates,
                                 ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_TERM_TESTS_H_
