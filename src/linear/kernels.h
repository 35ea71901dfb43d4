// The vector kernels of linear algebra on blocks. Each touches exactly `rows` values of an array,
// and an output may be the same array as an input.
#ifndef THETAHAT_LINEAR_KERNELS_H_
#define THETAHAT_LINEAR_KERNELS_H_

#include "linear/column.h"
#include "linear/design_block.h"

namespace thetahat {

// The most columns on each side of one tile of cross products, whose sums stay in registers.
inline constexpr int kTileRows = 4;
inline constexpr int kTileColumns = 3;

inline constexpr int kStripRows = 8;

struct LinearKernels {
  // out[i * kTileColumns + j] = x[i]' z[j]. tile[a - 1][b - 1] takes a columns x and b columns z.
  using Tile = void (*)(const double* const* x, const double* const* z, int rows, double* out);
  Tile tile[kTileRows][kTileColumns];

  // out[j][i] += x[i]' z[j], for kTileRows columns x and `tiles` whole tiles of z. `rows` must be a
  // multiple of kStripRows.
  void (*strip)(const double* const* x, const DenseColumn* z, int tiles, int rows,
                double* const* out);

  // out = (add ? out : 0) + sum of b[j] x[j]. combine[a - 1] takes a columns.
  using Combine = void (*)(const double* const* x, const double* b, int rows, bool add,
                           double* out);
  Combine combine[kTileRows];

  // out[j] = x[j]' v. dots[a - 1] takes a columns.
  using Dots = void (*)(const double* const* x, const double* v, int rows, double* out);
  Dots dots[kTileRows];

  // out[i] += z[k][i] * (sum over j < count of a[j * kTileRows + k] x[j][i]), for k < kTileRows.
  void (*add_forms)(const double* const* x, int count, const double* a, const double* const* z,
                    int rows, double* out);

  void (*product)(const double* x, const double* z, int rows, double* out);
  void (*difference)(const double* x, const double* z, int rows, double* out);
  void (*subtract)(const double* x, double shift, int rows, double* out);
  void (*from_integers)(const int* x, int rows, double* out);
  bool (*all_finite)(const double* x, int rows);

  // Lowers range[0] and raises range[1] to take in x. NaN is passed over.
  void (*widen_range)(const double* x, int rows, double* range);
};

const LinearKernels& linear_kernels();

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_KERNELS_H_
