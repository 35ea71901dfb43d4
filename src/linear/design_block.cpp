#include "linear/design_block.h"

#include <algorithm>
#include <utility>

#include "base/rows.h"
#include "linear/kernels.h"

namespace thetahat {
namespace {

// Up to kTileRows adjacent dense columns, weighted if asked.
class Panel {
 public:
  Panel(const DesignBlock& x, int first, const double* weights = nullptr)
      : size(std::min(kTileRows, count_of(x.dense) - first)) {
    for (int a = 0; a < size; ++a) {
      values[a] = x.dense[first + a].values;
      positions[a] = x.dense[first + a].position;
      if (weights == nullptr) continue;
      linear_kernels().product(values[a], weights, x.rows, weighted_[a]);
      values[a] = weighted_[a];
    }
  }
  Panel(const Panel&) = delete;
  Panel& operator=(const Panel&) = delete;

  int size;
  const double* values[kTileRows];
  int positions[kTileRows];

 private:
  alignas(32) double weighted_[kTileRows][kBlockRows];
};

// Each `Cell` below maps a pair of positions to the sum that their product belongs in.

// A full panel against all whole tiles of z from column `from` on. Returns where they end.
template <typename Cell>
int add_strips(const Panel& panel, const DesignBlock& z, int from, Cell cell) {
  constexpr int kMaxTiles = 32;
  double* targets[kMaxTiles * kTileColumns];
  double apart[kMaxTiles * kTileColumns][kTileRows];  // For sums whose cells are not adjacent.
  const int* positions = panel.positions;
  const bool adjacent = positions[1] == positions[0] + 1 && positions[2] == positions[0] + 2 &&
                        positions[3] == positions[0] + 3;
  while (const int tiles = std::min(kMaxTiles, (count_of(z.dense) - from) / kTileColumns)) {
    const DenseColumn* columns = &z.dense[from];
    const int count = tiles * kTileColumns;
    bool any_apart = false;
    for (int b = 0; b < count; ++b) {
      if (adjacent && columns[b].position >= positions[kTileRows - 1]) {
        targets[b] = &cell(positions[0], columns[b].position);
      } else {
        std::fill_n(targets[b] = apart[b], kTileRows, 0.0);
        any_apart = true;
      }
    }
    linear_kernels().strip(panel.values, columns, tiles, z.rows, targets);
    for (int b = 0; any_apart && b < count; ++b) {
      if (targets[b] != apart[b]) continue;
      for (int a = 0; a < kTileRows; ++a) cell(positions[a], columns[b].position) += apart[b][a];
    }
    from += count;
  }
  return from;
}

// The panel against the dense columns of z from `first` on. With `triangle`, z's column `first` is
// the panel's own first, and each pair is counted once.
template <typename Cell>
void add_dense(const Panel& panel, const DesignBlock& z, int first, bool triangle, Cell cell) {
  const LinearKernels& kernels = linear_kernels();
  const bool regular = panel.size == kTileRows && z.rows % kStripRows == 0;
  for (int from = first; from < count_of(z.dense); from += kTileColumns) {
    if (regular && (!triangle || from - first >= kTileRows - 1)) {
      from = add_strips(panel, z, from, cell);
      if (from == count_of(z.dense)) return;
    }
    const int columns = std::min(kTileColumns, count_of(z.dense) - from);
    const int rows = triangle ? std::min(panel.size, from - first + columns) : panel.size;
    const double* values[kTileColumns];
    for (int b = 0; b < columns; ++b) values[b] = z.dense[from + b].values;
    double sums[kTileRows * kTileColumns];
    kernels.tile[rows - 1][columns - 1](panel.values, values, z.rows, sums);
    for (int b = 0; b < columns; ++b) {
      const int last = triangle ? std::min(rows, from - first + b + 1) : rows;
      for (int a = 0; a < last; ++a) {
        cell(panel.positions[a], z.dense[from + b].position) += sums[a * kTileColumns + b];
      }
    }
  }
}

template <int Size, typename Cell>
void scatter(const Panel& panel, const CodedColumns& run, int rows, Cell cell) {
  for (int i = 0; i < rows; ++i) {
    if (run.codes[i] < 0) continue;
    const int position = run.position + run.codes[i];
    const double value = run.values != nullptr ? run.values[i] : 1;
#pragma GCC unroll 4
    for (int a = 0; a < Size; ++a) cell(panel.positions[a], position) += value * panel.values[a][i];
  }
}

template <typename Cell>
void add_coded(const Panel& panel, const DesignBlock& z, Cell cell) {
  for (const CodedColumns& run : z.coded) {
    if (panel.size == 1) scatter<1>(panel, run, z.rows, cell);
    if (panel.size == 2) scatter<2>(panel, run, z.rows, cell);
    if (panel.size == 3) scatter<3>(panel, run, z.rows, cell);
    if (panel.size == 4) scatter<4>(panel, run, z.rows, cell);
  }
}

template <typename Cell>
void add_runs(const CodedColumns& x, const double* weights, const CodedColumns& z, int rows,
              Cell cell) {
  for (int i = 0; i < rows; ++i) {
    if ((x.codes[i] | z.codes[i]) < 0) continue;
    double value = weights != nullptr ? weights[i] : 1;
    if (x.values != nullptr) value *= x.values[i];
    if (z.values != nullptr) value *= z.values[i];
    cell(x.position + x.codes[i], z.position + z.codes[i]) += value;
  }
}

double entry(const CodedColumns& run, int row) {
  return run.values != nullptr ? run.values[row] : 1;
}

template <typename Cell>
void add_cross_cells(const DesignBlock& x, const double* weights, const DesignBlock& z, Cell out) {
  const auto cell = [out](int i, int j) -> double& { return out(i, j); };
  const auto turned = [out](int i, int j) -> double& { return out(j, i); };
  for (int first = 0; first < count_of(x.dense); first += kTileRows) {
    const Panel panel(x, first, weights);
    add_dense(panel, z, 0, false, cell);
    add_coded(panel, z, cell);
  }
  if (x.coded.empty()) return;
  for (int first = 0; first < count_of(z.dense); first += kTileRows) {
    add_coded(Panel(z, first, weights), x, turned);
  }
  for (const CodedColumns& left : x.coded) {
    for (const CodedColumns& right : z.coded) add_runs(left, weights, right, x.rows, cell);
  }
}

template <typename Cell>
void add_gram_cells(const DesignBlock& x, const double* weights, Cell out) {
  const auto upper = [out](int i, int j) -> double& { return out(std::min(i, j), std::max(i, j)); };
  for (int first = 0; first < count_of(x.dense); first += kTileRows) {
    const Panel panel(x, first, weights);
    add_dense(panel, x, first, true, upper);
    add_coded(panel, x, upper);
  }
  for (int a = 0; a < count_of(x.coded); ++a) {
    for (int b = a; b < count_of(x.coded); ++b) {
      add_runs(x.coded[a], weights, x.coded[b], x.rows, upper);
    }
  }
}

}  // namespace

void multiply(const DesignBlock& x, const double* coefficients, double* out) {
  const LinearKernels& kernels = linear_kernels();
  if (x.dense.empty()) std::fill_n(out, x.rows, 0.0);
  for (int first = 0; first < count_of(x.dense); first += kTileRows) {
    const Panel panel(x, first);
    double factors[kTileRows];
    for (int a = 0; a < panel.size; ++a) factors[a] = coefficients[panel.positions[a]];
    kernels.combine[panel.size - 1](panel.values, factors, x.rows, first > 0, out);
  }
  for (const CodedColumns& run : x.coded) {
    const double* own = coefficients + run.position;
    for (int i = 0; i < x.rows; ++i) {
      if (run.codes[i] >= 0) out[i] += own[run.codes[i]] * entry(run, i);
    }
  }
}

void add_transposed_product(const DesignBlock& x, const double* v, double* out) {
  const LinearKernels& kernels = linear_kernels();
  for (int first = 0; first < count_of(x.dense); first += kTileRows) {
    const Panel panel(x, first);
    double sums[kTileRows];
    kernels.dots[panel.size - 1](panel.values, v, x.rows, sums);
    for (int a = 0; a < panel.size; ++a) out[panel.positions[a]] += sums[a];
  }
  for (const CodedColumns& run : x.coded) {
    double* own = out + run.position;
    for (int i = 0; i < x.rows; ++i) {
      if (run.codes[i] >= 0) own[run.codes[i]] += v[i] * entry(run, i);
    }
  }
}

void add_cross_product(const DesignBlock& x, const double* weights, const DesignBlock& z,
                       MatrixRef out) {
  add_cross_cells(x, weights, z, out);
}

void add_gram(const DesignBlock& x, const double* weights, MatrixRef out) {
  add_gram_cells(x, weights, out);
}

void add_cross_product(const DesignBlock& x, const double* weights, const DesignBlock& z, int row,
                       int column, SymmetricMatrix& out) {
  if (!out.layout()) return add_cross_product(x, weights, z, out.storage().from(row, column));
  double lower = 0;  // An entry between a local and a global index shares its mirror's cell.
  add_cross_cells(x, weights, z, [&out, &lower, row, column](int i, int j) -> double& {
    return row + i <= column + j ? out(row + i, column + j) : lower;
  });
}

void add_gram(const DesignBlock& x, const double* weights, int offset, SymmetricMatrix& out) {
  if (!out.layout()) return add_gram(x, weights, out.storage().from(offset, offset));
  add_gram_cells(x, weights,
                 [&out, offset](int i, int j) -> double& { return out(offset + i, offset + j); });
}

void quadratic_forms(const DesignBlock& x, const BlockRoot& root, double* out) {
  std::fill_n(out, x.rows, 0.0);
  double spanned[kBlockRows];
  for (Index k = 0; k < root.global.columns(); ++k) {
    multiply(x, root.global.column(k), spanned);
    for (int i = 0; i < x.rows; ++i) out[i] += spanned[i] * spanned[i];
  }
  if (root.blocks.empty()) return;
  // A function of the coefficients may use several blocks, and may name each one by itself.
  std::vector<std::pair<int, double>> locals;
  for (int i = 0; i < x.rows; ++i) {
    locals.clear();
    const auto add_local = [&](int j, double value) {
      if (root.blocks[j] >= 0) locals.emplace_back(j, value);
    };
    for (const DenseColumn& column : x.dense) add_local(column.position, column.values[i]);
    for (const CodedColumns& run : x.coded) {
      if (run.codes[i] >= 0) add_local(run.position + run.codes[i], entry(run, i));
    }
    std::sort(locals.begin(), locals.end(), [&](const auto& a, const auto& b) {
      return root.blocks[a.first] < root.blocks[b.first];
    });
    // Each block's sum is formed before it is squared, since its terms may cancel.
    for (Index k = 0; k < root.local.columns(); ++k) {
      double sum = 0;
      for (int a = 0; a < count_of(locals); ++a) {
        const auto [j, value] = locals[a];
        sum += value * root.local(j, k);
        if (a + 1 < count_of(locals) && root.blocks[locals[a + 1].first] == root.blocks[j])
          continue;
        out[i] += sum * sum;
        sum = 0;
      }
    }
  }
}

void quadratic_forms(const DesignBlock& x, const Matrix& a, double* out) {
  std::fill_n(out, x.rows, 0.0);
  const int count = count_of(x.dense);
  std::vector<const double*> columns(count);
  for (int j = 0; j < count; ++j) columns[j] = x.dense[j].values;
  Vector packed(static_cast<std::size_t>(count) * kTileRows);
  for (int first = 0; first < count; first += kTileRows) {
    // Each pair of columns is met once, so the entries off the diagonal count twice.
    const int last = std::min(count, first + kTileRows);
    const double* own[kTileRows];
    for (int k = 0; k < kTileRows; ++k) {
      const int column = std::min(first + k, last - 1);
      own[k] = columns[column];
      for (int j = 0; j < last; ++j) {
        const double times = first + k >= last || j > column ? 0 : (j == column ? 1 : 2);
        packed[j * kTileRows + k] = times * a(x.dense[j].position, x.dense[column].position);
      }
    }
    linear_kernels().add_forms(columns.data(), last, packed.data(), own, x.rows, out);
  }
  for (const CodedColumns& run : x.coded) {
    for (int i = 0; i < x.rows; ++i) {
      if (run.codes[i] < 0) continue;
      const double* column = a.column(run.position + run.codes[i]);
      double sum = 0;
      for (const DenseColumn& dense : x.dense) sum += 2 * column[dense.position] * dense.values[i];
      for (const CodedColumns& other : x.coded) {
        if (other.codes[i] >= 0) sum += column[other.position + other.codes[i]] * entry(other, i);
      }
      out[i] += sum * entry(run, i);
    }
  }
}

}  // namespace thetahat
