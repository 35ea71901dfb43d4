// The bodies of the kernels in linear/double_double.h.

struct Pair {
  Lanes high;
  Lanes low;
};

THETAHAT_INLINE Pair two_sum(Lanes a, Lanes b) {
  const Lanes sum = a + b;
  const Lanes part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

// Dekker's splitting is used only where the compiler has no fused operation to spoil it with.
THETAHAT_INLINE Pair two_product(Lanes a, Lanes b) {
  const Lanes product = a * b;
  if constexpr (kFused) return {product, multiply_add(a, b, -product)};
  const Lanes a_scaled = a * 134217729.0;
  const Lanes b_scaled = b * 134217729.0;
  const Lanes a_top = a_scaled - (a_scaled - a);
  const Lanes b_top = b_scaled - (b_scaled - b);
  const Lanes a_rest = a - a_top;
  const Lanes b_rest = b - b_top;
  return {product, ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest};
}

// Neither result is normalised.
THETAHAT_INLINE Pair times(Pair a, Pair b) {
  const Pair product = two_product(a.high, b.high);
  return {product.high, multiply_add(a.high, b.low, multiply_add(a.low, b.high, product.low))};
}

THETAHAT_INLINE Pair plus(Pair a, Pair b) {
  const Pair sum = two_sum(a.high, b.high);
  return {sum.high, a.low + (sum.low + b.low)};
}

THETAHAT_INLINE Pair read(const double* high, const double* low, int i, int count) {
  if (i + kLanes <= count) return {load(high + i), load(low + i)};
  return {load_part(high + i, count - i), load_part(low + i, count - i)};
}

THETAHAT_INLINE void write(DoubleDoubleOutput out, int i, int count, Pair value) {
  value = two_sum(value.high, value.low);
  if (i + kLanes <= count) {
    store(out.high + i, value.high);
    store(out.low + i, value.low);
  } else {
    store_part(out.high + i, value.high, count - i);
    store_part(out.low + i, value.low, count - i);
  }
}

DoubleDouble dot(DoubleDoubleInput x, DoubleDoubleInput z, int count) {
  Pair sum{};
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    sum =
        plus(sum, times({load(x.high + i), load(x.low + i)}, {load(z.high + i), load(z.low + i)}));
  }
  if (i < count) {
    sum = plus(sum, times(read(x.high, x.low, i, count), read(z.high, z.low, i, count)));
  }
  Pair total{broadcast(sum.high[0]), broadcast(sum.low[0])};
#pragma GCC unroll 4
  for (int lane = 1; lane < kLanes; ++lane) {
    total = plus(total, {broadcast(sum.high[lane]), broadcast(sum.low[lane])});
  }
  total = two_sum(total.high, total.low);
  return {total.high[0], total.low[0]};
}

void product(DoubleDoubleInput x, DoubleDoubleInput z, int count, DoubleDoubleOutput out) {
  for (int i = 0; i < count; i += kLanes) {
    write(out, i, count, times(read(x.high, x.low, i, count), read(z.high, z.low, i, count)));
  }
}

void subtract(DoubleDoubleInput x, double shift, int count, DoubleDoubleOutput out) {
  for (int i = 0; i < count; i += kLanes) {
    write(out, i, count, plus(read(x.high, x.low, i, count), {broadcast(-shift), Lanes{}}));
  }
}

void add_multiple(DoubleDoubleInput x, DoubleDouble factor, int count, DoubleDoubleOutput out) {
  const Pair multiplier{broadcast(factor.high), broadcast(factor.low)};
  for (int i = 0; i < count; i += kLanes) {
    const Pair term = times(read(x.high, x.low, i, count), multiplier);
    write(out, i, count, plus(read(out.high, out.low, i, count), term));
  }
}

constexpr DoubleDoubleKernels kKernels = {dot, product, subtract, add_multiple};
