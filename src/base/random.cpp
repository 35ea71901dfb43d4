#include "base/random.h"

#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_int_distribution.hpp>

namespace thetahat {
namespace {

std::uint64_t split_mix(std::uint64_t& counter) {
  std::uint64_t z = counter += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

}  // namespace

RandomStream::RandomStream(std::uint64_t seed, std::uint64_t stream) {
  std::uint64_t mixed = split_mix(seed) ^ stream;
  std::uint64_t counter = split_mix(mixed);
  for (result_type& word : state_) word = split_mix(counter);
}

double RandomStream::normal() { return boost::random::normal_distribution<double>()(*this); }

Index RandomStream::below(Index count) {
  return boost::random::uniform_int_distribution<Index>(0, count - 1)(*this);
}

}  // namespace thetahat
