#ifndef THETAHAT_BASE_RANDOM_H_
#define THETAHAT_BASE_RANDOM_H_

#include <array>
#include <cstdint>

#include "base/types.h"

namespace thetahat {

// One of many independent random streams: xoshiro256++, seeded through SplitMix64 (Blackman and
// Vigna 2021). Each chain or replicate takes its own `stream` number under one `seed` drawn from
// R's generator, so results do not depend on the threads. It is an engine for Boost.Random.
class RandomStream {
 public:
  using result_type = std::uint64_t;

  RandomStream(std::uint64_t seed, std::uint64_t stream);

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }

  result_type operator()() {
    auto& [a, b, c, d] = state_;
    const result_type result = rotate(a + d, 23) + a;
    const result_type shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = rotate(d, 45);
    return result;
  }

  // Uniform on the open interval (0, 1).
  double uniform() { return (static_cast<double>((*this)() >> 12) + 0.5) * 0x1p-52; }

  double normal();

  // Uniform on 0, ..., count - 1.
  Index below(Index count);

 private:
  static result_type rotate(result_type x, int bits) { return (x << bits) | (x >> (64 - bits)); }

  std::array<result_type, 4> state_{};
};

}  // namespace thetahat

#endif  // THETAHAT_BASE_RANDOM_H_
