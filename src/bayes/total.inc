// With p = logistic(z), log(1 + exp(z)) = max(z, 0) - log(max(p, 1 - p)). The second terms all go
// to the first row. Their product over a block is at least 2^-256.
void total_log1pexp(const double* z, const double* p, double* out, int count) {
  Lanes product = broadcast(1);
  for (int i = 0; i < count; i += kLanes) {
    const Lanes power = load(z + i);
    const Lanes chance = i + kLanes <= count ? load(p + i) : load_part(p + i, count - i, 1);
    store(out + i, blend(power < 0, broadcast(0), power));
    product *= blend(chance < 0.5, 1 - chance, chance);
  }
  double whole = 1;
  for (int lane = 0; lane < kLanes; ++lane) whole *= product[lane];
  out[0] -= std::log(whole);
}

constexpr auto kTotalKernel = total_log1pexp;
