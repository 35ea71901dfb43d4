// The kernel body of base/vector_math.h. Each function reduces its argument exactly (Cody and
// Waite 1980) and sums a Taylor series whose remainder is below a quarter of an ulp. Rare arguments
// take a slower path that gives their neighbours the same bits as the fast one.

using Unsigned = std::uint64_t __attribute__((vector_size(8 * kLanes)));

constexpr double kLog2High = 0x1.62e42fee00000p-1;  // Its products with an exponent are exact.
constexpr double kLog2Low = 0x1.a39ef35793c76p-33;
constexpr double kRounder = 0x1.8p52;  // A sum with it holds a whole number in its low bits.
constexpr double kSafeExponent = 700;

THETAHAT_INLINE Lanes shift_left(Lanes x, int bits) {
  return reinterpret_cast<Lanes>(reinterpret_cast<Unsigned>(x) << bits);
}

THETAHAT_INLINE Lanes line(Lanes x, double constant, double slope) {
  return multiply_add(x, broadcast(slope), broadcast(constant));
}

THETAHAT_INLINE Lanes clamp(Lanes x, double least, double most) {
  return blend(x < least, broadcast(least), blend(x > most, broadcast(most), x));
}

// 2^k, from k + kRounder.
THETAHAT_INLINE Lanes power_of_two(Lanes rounded) {
  return shift_left(from_bits(to_bits(rounded) + 1023), 52);
}

// exp(x) = 2^k (1 + head + tail), with rounded = k + kRounder.
struct Exponential {
  Lanes rounded, head, tail;
};

THETAHAT_INLINE Exponential reduce_exponential(Lanes x) {
  const Lanes rounded = line(x, kRounder, 0x1.71547652b82fep0);
  const Lanes k = rounded - kRounder;
  const Lanes r = (x - k * kLog2High) - k * kLog2Low;
  const Lanes r2 = r * r;
  const Lanes r4 = r2 * r2;
  const Lanes low = line(r, 1.0 / 2, 1.0 / 6) + r2 * line(r, 1.0 / 24, 1.0 / 120);
  const Lanes middle = line(r, 1.0 / 720, 1.0 / 5040) + r2 * line(r, 1.0 / 40320, 1.0 / 362880);
  const Lanes high =
      line(r, 1.0 / 3628800, 1.0 / 39916800) + r2 * line(r, 1.0 / 479001600, 1.0 / 6227020800);
  return {rounded, r, r2 * (low + r4 * (middle + r4 * high))};
}

THETAHAT_INLINE Lanes exp_lanes(Lanes x) {
  const bool extreme = any(magnitude(x) > kSafeExponent);
  if (__builtin_expect(extreme, 0)) x = clamp(x, -750, 750);
  const Exponential parts = reduce_exponential(x);
  const Lanes fraction = 1 + (parts.head + parts.tail);
  if (__builtin_expect(!extreme, 1)) return fraction * power_of_two(parts.rounded);
  const Lanes half = (parts.rounded - kRounder) * 0.5 + kRounder;
  return fraction * power_of_two(half) * power_of_two((parts.rounded - half) + kRounder);
}

THETAHAT_INLINE Lanes expm1_lanes(Lanes x) {
  const Exponential parts = reduce_exponential(clamp(x, -kSafeExponent, kSafeExponent));
  const Lanes scale = power_of_two(parts.rounded);
  const Lanes result = ((scale - 1) + scale * parts.head) + scale * parts.tail;
  const Mask huge = x > kSafeExponent;
  return any(huge) ? blend(huge, exp_lanes(x), result) : result;
}

// log(x) + shift log(2) + small, for normal positive x. With x = 2^k (1 + f) and s = f / (2 + f),
// log(1 + f) = 2 atanh(s) = f - f^2 / 2 + s (f^2 / 2 + 2 s^2 / 3 + 2 s^4 / 5 + ...).
THETAHAT_INLINE Lanes log_normal_number(Lanes x, Lanes shift, Lanes small) {
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcd;
  const Unsigned bits = reinterpret_cast<Unsigned>(x) + (0x3ff0000000000000 - kRootHalf);
  const Lanes k =
      reinterpret_cast<Lanes>((bits >> 52) | 0x4330000000000000) - ((0x1p52 + 1023) - shift);
  const Lanes f = reinterpret_cast<Lanes>((bits & 0x000fffffffffffff) + kRootHalf) - 1;
  const Lanes s = f / (2 + f);
  const Lanes z = s * s;
  const Lanes z2 = z * z;
  const Lanes z4 = z2 * z2;
  const Lanes low = line(z, 2.0 / 3, 2.0 / 5) + z2 * line(z, 2.0 / 7, 2.0 / 9);
  const Lanes middle = line(z, 2.0 / 11, 2.0 / 13) + z2 * line(z, 2.0 / 15, 2.0 / 17);
  const Lanes series = low + z4 * (middle + z4 * line(z, 2.0 / 19, 2.0 / 21));
  const Lanes half_square = 0.5 * f * f;
  const Lanes rest = s * (half_square + z * series) + (k * kLog2Low + small);
  return k * kLog2High + (f - (half_square - rest));
}

THETAHAT_INLINE Lanes log_plus(Lanes x, Lanes small) {
  constexpr double kMinNormal = std::numeric_limits<double>::min();
  const bool rare = any(~((x >= kMinNormal) & (x < kInfinity)));
  Lanes normal = x;
  Lanes shift = broadcast(0);
  if (__builtin_expect(rare, 0)) {
    normal = blend(x < kMinNormal, x * 0x1p54, x);
    shift = blend(x < kMinNormal, broadcast(-54), shift);
  }
  Lanes result = log_normal_number(normal, shift, small);
  if (__builtin_expect(rare, 0)) {
    result = blend(x < kInfinity, result, x);
    result = blend(x < 0, broadcast(kNaN), blend(x == 0, broadcast(-kInfinity), result));
  }
  return result;
}

THETAHAT_INLINE Lanes log_lanes(Lanes x) { return log_plus(x, broadcast(0)); }

THETAHAT_INLINE Lanes log1p_lanes(Lanes x) {
  const Lanes sum = 1 + x;
  return log_plus(sum, (x - (sum - 1)) / sum);
}

THETAHAT_INLINE Lanes logistic_lanes(Lanes x) {
  const Lanes small = exp_lanes(-magnitude(x));
  return blend(x < 0, small, broadcast(1)) / (1 + small);
}

THETAHAT_INLINE Lanes log1pexp_lanes(Lanes x) {
  return blend(x > 0, x, broadcast(0)) + log1p_lanes(exp_lanes(-magnitude(x)));
}

// sin(x + kQuarters pi / 2). Three parts of pi / 2 reduce arguments to a million; libm does the
// rest.
template <int kQuarters>
THETAHAT_INLINE Lanes sine_lanes(Lanes x) {
  const Lanes rounded = line(x, kRounder, 0x1.45f306dc9c883p-1);
  const Lanes k = rounded - kRounder;
  const Lanes first = x - k * 0x1.921fb54400000p0;
  const Lanes part = k * 0x1.0b4611a600000p-34;
  const Lanes second = first - part;
  const Lanes r = second + (((first - second) - part) - k * 0x1.3198a2e037073p-69);
  const Lanes z = r * r;
  const Lanes z2 = z * z;
  const Lanes z4 = z2 * z2;
  const Lanes odd = line(z, -1.0 / 6, 1.0 / 120) + z2 * line(z, -1.0 / 5040, 1.0 / 362880) +
                    z4 * (line(z, -1.0 / 39916800, 1.0 / 6227020800) +
                          z2 * line(z, -1.0 / 1307674368000, 1.0 / 355687428096000));
  const Lanes even =
      line(z, 1.0 / 24, -1.0 / 720) + z2 * line(z, 1.0 / 40320, -1.0 / 3628800) +
      z4 * (line(z, 1.0 / 479001600, -1.0 / 87178291200) + z2 * (1.0 / 20922789888000));
  const Mask quadrant = to_bits(rounded) + kQuarters;
  const Mask use_cosine = -(quadrant & 1);
  const Lanes value = blend(use_cosine, 1 - (0.5 * z - z2 * even), r + r * z * odd);
  Lanes result = from_bits(to_bits(value) ^ to_bits(shift_left(from_bits(quadrant & 2), 62)));
  const Mask huge = magnitude(x) > 1e6;
  if (__builtin_expect(any(huge), 0)) {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (huge[lane] != 0) result[lane] = kQuarters == 0 ? std::sin(x[lane]) : std::cos(x[lane]);
    }
  }
  return result;
}

// Never inlined, so that the last few values pass through the very same instructions.
template <Lanes (*kFunction)(Lanes)>
__attribute__((noinline)) void map_whole(const double* x, double* out, int count) {
  for (int i = 0; i < count; i += kLanes) store(out + i, kFunction(load(x + i)));
}

template <Lanes (*kFunction)(Lanes)>
void map(const double* x, double* out, int count) {
  const int rest = count % kLanes;
  const int whole = count - rest;
  if (whole > 0) map_whole<kFunction>(x, out, whole);
  if (rest == 0) return;
  double last[kLanes];
  store(last, load_part(x + whole, rest, 1));
  map_whole<kFunction>(last, last, rest);
  store_part(out + whole, load(last), rest);
}

constexpr VectorMath kVectorMath = {map<exp_lanes>,      map<log_lanes>,     map<log1p_lanes>,
                                    map<expm1_lanes>,    map<sine_lanes<0>>, map<sine_lanes<1>>,
                                    map<logistic_lanes>, map<log1pexp_lanes>};
