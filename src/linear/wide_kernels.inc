// The kernels that are bound by multiplication and not by memory, and so gain from AVX-512.

void strip(const double* const* x, const DenseColumn* z, int tiles, int rows, double* const* out) {
  for (int t = 0; t < tiles; ++t, z += kTileColumns, out += kTileColumns) {
#pragma GCC unroll 4
    for (int b = 0; b < kTileColumns; ++b) {
      __builtin_prefetch(out[b]);
      __builtin_prefetch(out[b] + kTileRows - 1);
    }
    Lanes sums[kTileColumns][kTileRows] = {};
    if (t + 1 < tiles) {
#pragma GCC unroll 4
      for (int b = 0; b < kTileColumns; ++b) {
        __builtin_prefetch(z[kTileColumns + b].values);
        __builtin_prefetch(z[kTileColumns + b].values + 8);
      }
    }
    for (int i = 0; i < rows; i += kLanes) {
      Lanes right[kTileColumns];
#pragma GCC unroll 4
      for (int b = 0; b < kTileColumns; ++b) right[b] = load(z[b].values + i);
#pragma GCC unroll 4
      for (int a = 0; a < kTileRows; ++a) {
        const Lanes left = load(x[a] + i);
#pragma GCC unroll 4
        for (int b = 0; b < kTileColumns; ++b)
          sums[b][a] = multiply_add(left, right[b], sums[b][a]);
      }
    }
#pragma GCC unroll 4
    for (int b = 0; b < kTileColumns; ++b) {
      add_sums(out[b], sums[b][0], sums[b][1], sums[b][2], sums[b][3]);
    }
  }
}

void add_forms(const double* const* x, int count, const double* a, const double* const* z, int rows,
               double* out) {
  int i = 0;
  for (; i + 2 * kLanes <= rows; i += 2 * kLanes) {
    Lanes first[kTileRows] = {};
    Lanes second[kTileRows] = {};
    for (int j = 0; j < count; ++j) {
      const Lanes left = load(x[j] + i);
      const Lanes right = load(x[j] + i + kLanes);
#pragma GCC unroll 4
      for (int k = 0; k < kTileRows; ++k) {
        const Lanes factor = broadcast(a[j * kTileRows + k]);
        first[k] = multiply_add(left, factor, first[k]);
        second[k] = multiply_add(right, factor, second[k]);
      }
    }
    Lanes left = load(out + i);
    Lanes right = load(out + i + kLanes);
#pragma GCC unroll 4
    for (int k = 0; k < kTileRows; ++k) {
      left = multiply_add(first[k], load(z[k] + i), left);
      right = multiply_add(second[k], load(z[k] + i + kLanes), right);
    }
    store(out + i, left);
    store(out + i + kLanes, right);
  }
  for (; i < rows; ++i) {
    for (int k = 0; k < kTileRows; ++k) {
      double sum = 0;
      for (int j = 0; j < count; ++j) sum += x[j][i] * a[j * kTileRows + k];
      out[i] += sum * z[k][i];
    }
  }
}
