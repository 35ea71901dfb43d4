#include "diagnose/jacobian_sums.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/dense.h"
#include "diagnose/influence.h"
#include "linear/kernels.h"
#include "objective/block_kernels.h"

namespace thetahat {
namespace {

// A column with less than this share of its sum of squares left adds nothing that can be trusted.
constexpr double kMinPivot = 1e-11;

const double* offset(const double* values, Index from) {
  return values != nullptr ? values + from : nullptr;
}

bool has_repeats(const DesignBlock& block) {
  const auto falls = [](const auto& a, const auto& b) { return a.position >= b.position; };
  return !block.coded.empty() ||
         std::adjacent_find(block.dense.begin(), block.dense.end(), falls) != block.dense.end();
}

// Cholesky's method in place and in the columns' own order. Gives the sum of squares that is left
// of each, or zero for one that has less than `min_share` left, and is passed over.
Vector factor_in_order(Matrix& a, double min_share, ThreadPool& thread_pool) {
  const auto dot = block_kernels().dot;
  Vector pivots(a.rows());
  for (int j = 0; j < count_of(pivots); ++j) {
    double* column = a.column(j);
    for (int i = 0; i < j; ++i) {
      column[i] = a(i, i) > 0 ? (column[i] - dot(a.column(i), column, i)) / a(i, i) : 0;
    }
    const double pivot = column[j] - dot(column, column, j);
    pivots[j] = pivot > min_share * column[j] ? pivot : 0;
    column[j] = std::sqrt(pivots[j]);
    thread_pool.check();
  }
  return pivots;
}

// [J extra]' diag(weights) [J extra], where `layout` is null or that of J'J.
SymmetricMatrix sum_gram(const JacobianRows& jacobian, const double* weights, const Columns& extra,
                         SharedLayout layout, ThreadPool& thread_pool) {
  const int width = jacobian.shape.width;
  const int size = width + count_of(extra);
  if (layout) {
    std::vector<int> blocks = layout->blocks;
    blocks.resize(size, -1);
    layout = std::make_shared<const BlockLayout>(std::move(blocks));
  }
  std::vector<SymmetricMatrix> sums(1);
  sums[0].reset(size, layout);
  sums.resize(jacobian.partitions(sums[0].storage().size()));
  for (int partition = 1; partition < count_of(sums); ++partition)
    sums[partition].reset(size, layout);
  jacobian.run(count_of(sums), thread_pool, [&](int partition, Index from, DesignBlock& block) {
    for (int k = 0; k < count_of(extra); ++k) block.dense.push_back({extra[k] + from, width + k});
    if (!layout && jacobian.shape.repeats && has_repeats(block)) {
      add_cross_product(block, offset(weights, from), block, 0, 0, sums[partition]);
    } else {
      add_gram(block, offset(weights, from), 0, sums[partition]);
    }
  });
  for (int partition = 1; partition < count_of(sums); ++partition) {
    sums[0].storage() += sums[partition].storage();
  }
  sums[0].mirror_upper();
  return std::move(sums[0]);
}

Subspaces split_gram(const Matrix& block, ThreadPool& thread_pool) {
  const Matrix root = inverse_root(block, thread_pool);
  Subspaces found;
  for (Index k = 0; k < root.columns(); ++k) {
    found.range_space.emplace_back(root.column(k), root.column(k) + root.rows());
  }
  return found;
}

// Zeroes the diagonal of a Schur `complement` where the blocks of `sums` have left only rounding
// error.
void clear_explained(const SymmetricMatrix& sums, Matrix& complement) {
  const std::vector<int>& globals = sums.layout()->globals;
  for (int k = 0; k < count_of(globals); ++k) {
    if (!(complement(k, k) > kMinPivot * sums(globals[k], globals[k]))) complement(k, k) = 0;
  }
}

}  // namespace

Matrix inverse_root(Matrix gram, ThreadPool& thread_pool) {
  const Vector pivots = factor_in_order(gram, 1e-12, thread_pool);
  const int size = count_of(pivots);
  Matrix root(size, size - std::count(pivots.begin(), pivots.end(), 0.0));
  Vector row(size);
  for (int i = 0, first = 0; i < size; ++i) {
    if (pivots[i] == 0) continue;
    for (int j = i, place = first++; j < size; ++j) {
      const double rest = j == i ? 1 : -block_kernels().dot(&gram(i, j), &row[i], j - i);
      row[j] = pivots[j] > 0 ? rest / gram(j, j) : 0;
      if (pivots[j] > 0) root(i, place++) = row[j];
    }
    thread_pool.check();
  }
  return root;
}

void row_forms(const JacobianRows& jacobian, const Matrix& a, double* out,
               ThreadPool& thread_pool) {
  jacobian.run(jacobian.partitions(), thread_pool, [&](int, Index from, const DesignBlock& block) {
    quadratic_forms(block, a, out + from);
  });
}

template <typename Inverse>
void leverages(const JacobianRows& jacobian, const Inverse& inverse, const double* weights,
               double* out, ThreadPool& thread_pool) {
  jacobian.run(jacobian.partitions(), thread_pool, [&](int, Index from, const DesignBlock& block) {
    double forms[kBlockRows];
    quadratic_forms(block, inverse, forms);
    if (weights != nullptr) linear_kernels().product(forms, weights + from, block.rows, forms);
    for (int i = 0; i < block.rows; ++i) out[from + i] = round_leverage(forms[i]);
  });
}

template void leverages(const JacobianRows&, const Matrix&, const double*, double*, ThreadPool&);
template void leverages(const JacobianRows&, const BlockRoot&, const double*, double*, ThreadPool&);

void row_products(const JacobianRows& jacobian, const Matrix& a, const double* factors, double* out,
                  ThreadPool& thread_pool) {
  jacobian.run(jacobian.partitions(), thread_pool, [&](int, Index from, const DesignBlock& block) {
    for (Index j = 0; j < a.columns(); ++j) {
      double* column = out + j * jacobian.shape.rows + from;
      multiply(block, a.column(j), column);
      if (factors != nullptr) linear_kernels().product(column, factors + from, block.rows, column);
    }
  });
}

Matrix gram(const JacobianRows& jacobian, const double* weights, const Columns& extra,
            ThreadPool& thread_pool) {
  return std::move(sum_gram(jacobian, weights, extra, nullptr, thread_pool).storage());
}

Regression regress(const JacobianRows& jacobian, const double* weights, const Columns& extra,
                   ThreadPool& thread_pool, const SharedLayout& layout) {
  SymmetricMatrix sums = sum_gram(jacobian, weights, extra, layout, thread_pool);
  Regression result;
  Matrix a;
  if (layout) {
    a = eliminate_blocks(sums, [&](const Matrix& block, const auto&) {
      Matrix factor = block;
      for (const double pivot : factor_in_order(factor, kMinPivot, thread_pool))
        result.pivots.push_back(pivot);
      return split_gram(block, thread_pool);
    });
    clear_explained(sums, a);
  } else {
    a = std::move(sums.storage());
  }
  const auto size = static_cast<int>(a.rows());
  result.squares.resize(result.pivots.size());
  for (const double pivot : factor_in_order(a, kMinPivot, thread_pool))
    result.pivots.push_back(pivot);
  for (int j = 0; j < size; ++j) result.squares.push_back(a(j, size - 1) * a(j, size - 1));
  return result;
}

int subtract_fit(const JacobianRows& jacobian, const double* weights, const SharedLayout& layout,
                 double* values, ThreadPool& thread_pool) {
  const int width = jacobian.shape.width;
  const SymmetricMatrix sums = sum_gram(jacobian, weights, {values}, layout, thread_pool);
  std::vector<int> own(width);
  std::iota(own.begin(), own.end(), 0);
  Vector products(width);
  Vector scales(width);
  for (int j = 0; j < width; ++j) {
    scales[j] = sums(j, j) > 0 ? 1 / std::sqrt(sums(j, j)) : 0;
    products[j] = sums(j, width) * scales[j];
  }
  int rank = 0;
  const BlockRoot root = invert_by_blocks(sums.select(own, scales), [&](Matrix block, const auto&) {
                           for (Index j = 0; j < block.rows(); ++j)
                             block(j, j) *= block(j, j) > kMinPivot ? 1 : 0;
                           Subspaces found = split_gram(block, thread_pool);
                           rank += count_of(found.range_space);
                           return found;
                         }).root;
  Matrix coefficients(width, 1);
  const Vector scaled = root.multiply_covariance(products);
  for (int j = 0; j < width; ++j) coefficients(j, 0) = scaled[j] * scales[j];
  Vector fitted(jacobian.shape.rows);
  row_products(jacobian, coefficients, nullptr, fitted.data(), thread_pool);
  for (Index i = 0; i < jacobian.shape.rows; ++i) values[i] -= fitted[i];
  return rank;
}

Vector nested_press(const JacobianRows& jacobian, const Vector& effects, const double* residuals,
                    const double* weights, const double* counts, ThreadPool& thread_pool) {
  const int width = jacobian.shape.width;
  const int partitions = jacobian.partitions();
  std::vector<Matrix> sums(partitions, Matrix(width, 1));
  jacobian.run(partitions, thread_pool, [&](int partition, Index from, const DesignBlock& block) {
    for (int i = 0; i < block.rows; ++i) {
      const double weight = weights != nullptr ? weights[from + i] : 1;
      const double total = weight * (counts != nullptr ? counts[from + i] : 1);
      double residual = residuals[from + i];
      double room = 1;
      for (const DenseColumn& q : block.dense) room -= weight * q.values[i] * q.values[i];
      for (int j = width - 1; j >= 0; --j) {
        const double error = room > kMinRoom ? residual / room : kInfinity;
        sums[partition](j, 0) += total * error * error;
        const double q = block.dense[j].values[i];
        residual += effects[j] * q;
        room += weight * q * q;
      }
    }
  });
  for (int partition = 1; partition < partitions; ++partition) sums[0] += sums[partition];
  return {sums[0].data(), sums[0].data() + width};
}

}  // namespace thetahat
