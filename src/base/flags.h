#ifndef THETAHAT_BASE_FLAGS_H_
#define THETAHAT_BASE_FLAGS_H_

#include <vector>

namespace thetahat {

// A bool that a vector does not pack into bits, which would make each access a call in files that
// are compiled for size.
struct Flag {
  Flag(bool is_set = false) : is_set(is_set) {}  // NOLINT(google-explicit-constructor)
  operator bool() const { return is_set; }       // NOLINT(google-explicit-constructor)

  bool is_set;
};

using Flags = std::vector<Flag>;

}  // namespace thetahat

#endif  // THETAHAT_BASE_FLAGS_H_
