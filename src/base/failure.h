#ifndef THETAHAT_BASE_FAILURE_H_
#define THETAHAT_BASE_FAILURE_H_

#include <stdexcept>

namespace thetahat {

// The user asked to stop. Deliberately not a std::exception, so that code which records one failed
// fit among many does not swallow it.
struct Interrupted {};

// A stated limit was passed. The message is written for the user.
class LimitExceeded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace thetahat

#endif  // THETAHAT_BASE_FAILURE_H_
