// Arithmetic on blocks of operands. See expr/arithmetic.h for what each operation means.

THETAHAT_INLINE Lanes add(Lanes a, Lanes b) { return a + b; }
THETAHAT_INLINE Lanes subtract(Lanes a, Lanes b) { return a - b; }
THETAHAT_INLINE Lanes multiply(Lanes a, Lanes b) { return a * b; }
THETAHAT_INLINE Lanes divide(Lanes a, Lanes b) { return a / b; }
THETAHAT_INLINE Lanes negate(Lanes a) { return -a; }

THETAHAT_INLINE Lanes times(Lanes a, Lanes b) {
  return from_bits(to_bits(a * b) & (a != 0) & (b != 0));
}

// All ones, which is a NaN, where either argument is NaN.
THETAHAT_INLINE Mask unordered(Lanes a, Lanes b) { return (a != a) | (b != b); }  // NOLINT

THETAHAT_INLINE Lanes truth(Mask holds, Lanes a, Lanes b) {
  return from_bits((holds & to_bits(broadcast(1))) | unordered(a, b));
}

THETAHAT_INLINE Lanes less(Lanes a, Lanes b) { return truth(a < b, a, b); }
THETAHAT_INLINE Lanes less_equal(Lanes a, Lanes b) { return truth(a <= b, a, b); }
THETAHAT_INLINE Lanes equal(Lanes a, Lanes b) { return truth(a == b, a, b); }
THETAHAT_INLINE Lanes sign(Lanes a) { return less(Lanes{}, a) - less(a, Lanes{}); }

THETAHAT_INLINE Lanes minimum(Lanes a, Lanes b) {
  return from_bits(to_bits(blend(a < b, a, b)) | unordered(a, b));
}

THETAHAT_INLINE Lanes maximum(Lanes a, Lanes b) {
  return from_bits(to_bits(blend(a > b, a, b)) | unordered(a, b));
}

template <Lanes (*kFunction)(Lanes)>
void map_one(const Operand* arguments, double* out, int count) {
  const double* a = arguments[0].values;
  for (long i = 0; i < count; i += kLanes) store(out + i, kFunction(load(a + i)));
}

template <Lanes (*kFunction)(Lanes, Lanes)>
void map_two(const Operand* arguments, double* out, int count) {
  const double* a = arguments[0].values;
  const double* b = arguments[1].values;
  if (arguments[0].mask == 0) {
    const Lanes shared = load(a);
    for (long i = 0; i < count; i += kLanes) store(out + i, kFunction(shared, load(b + i)));
  } else if (arguments[1].mask == 0) {
    const Lanes shared = load(b);
    for (long i = 0; i < count; i += kLanes) store(out + i, kFunction(load(a + i), shared));
  } else {
    for (long i = 0; i < count; i += kLanes) store(out + i, kFunction(load(a + i), load(b + i)));
  }
}

THETAHAT_INLINE Lanes load_at(Operand operand, int row) {
  return load(operand.values + (row & operand.mask));
}

void select(const Operand* arguments, double* out, int count) {
  const Operand condition = arguments[0];
  const Operand yes = arguments[1];
  const Operand no = arguments[2];
  for (int i = 0; i < count; i += kLanes) {
    const Lanes test = load_at(condition, i);
    const Lanes chosen = blend(test != 0, load_at(yes, i), load_at(no, i));
    store(out + i, from_bits(to_bits(chosen) | unordered(test, test)));
  }
}

void spread(const Operand* arguments, double* out, int count) {
  const Operand a = arguments[0];
  for (int i = 0; i < count; i += kLanes) store(out + i, load_at(a, i));
}

constexpr ArithmeticKernels kArithmetic = {map_two<add>,
                                           map_two<subtract>,
                                           map_two<multiply>,
                                           map_two<divide>,
                                           map_two<times>,
                                           map_two<minimum>,
                                           map_two<maximum>,
                                           map_two<less>,
                                           map_two<less_equal>,
                                           map_two<equal>,
                                           map_one<negate>,
                                           map_one<square_root>,
                                           map_one<magnitude>,
                                           map_one<sign>,
                                           select,
                                           spread};
