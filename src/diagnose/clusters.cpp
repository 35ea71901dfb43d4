#include "diagnose/clusters.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/dense.h"
#include "diagnose/jacobian_sums.h"

namespace thetahat {
namespace {

// An eigenvalue of I - H below this belongs to the cluster's own coefficients, and is left out.
constexpr double kMinEigenvalue = 1e-9;

Matrix squares_of(const Matrix& a, ThreadPool& thread_pool) {
  return gram(*stored_jacobian(a.data(), a.rows(), static_cast<int>(a.columns())), nullptr, {},
              thread_pool);
}

// Replaces v by (I - a'a)^-power v.
void inflate(const Matrix& a, double power, Vector& v, ThreadPool& thread_pool) {
  const SymmetricEigen parts = symmetric_eigen(squares_of(a, thread_pool));
  Vector turned(v.size());
  transposed_product(parts.vectors, v.data(), turned.data());
  for (int k = 0; k < count_of(v); ++k) {
    const double room = 1 - parts.values[k];
    turned[k] *= room > kMinEigenvalue ? std::pow(room, -power) : 0;
  }
  product(parts.vectors, turned.data(), v.data());
}

// Q'(I - QQ')^-power e equals (I - Q'Q)^-power Q'e, so the smaller matrix will do.
Vector adjusted_score(const Matrix& q, Vector residuals, double power, ThreadPool& thread_pool) {
  Vector score(q.columns());
  const bool is_short = q.rows() < q.columns();
  if (is_short) inflate(transposed(q), power, residuals, thread_pool);
  transposed_product(q, residuals.data(), score.data());
  if (!is_short) inflate(q, power, score, thread_pool);
  return score;
}

// Calls visit(cluster, its rows, those rows of q) for each cluster, in parallel.
template <typename Visit>
void for_each_cluster(const double* q, Index rows, int width, const Clusters& clusters,
                      ThreadPool& thread_pool, const Visit& visit) {
  std::vector<Index> starts(clusters.count + 1);
  for (Index i = 0; i < rows; ++i) ++starts[clusters.codes[i]];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> members(rows);
  std::vector<Index> next = starts;
  for (Index i = 0; i < rows; ++i) members[next[clusters.codes[i] - 1]++] = static_cast<int>(i);
  thread_pool.run(clusters.count, [&](Index cluster, int) {
    const RowView own{0, starts[cluster + 1] - starts[cluster], members.data() + starts[cluster]};
    Matrix part(own.size, width);
    for (int j = 0; j < width; ++j) gather(q + j * rows, own, part.column(j));
    visit(cluster, own, part);
  });
}

// Q'Q = root root' for one cluster's rows Q, with orthogonal columns whose squared lengths are the
// `eigenvalues`.
struct ClusterFactor {
  Matrix root;
  Vector eigenvalues;
};

ClusterFactor factor_cluster(const Matrix& q, ThreadPool& thread_pool) {
  const bool is_short = q.rows() < q.columns();
  const SymmetricEigen parts =
      symmetric_eigen(squares_of(is_short ? transposed(q) : q, thread_pool));
  ClusterFactor factor{Matrix(q.columns(), count_of(parts.values)), parts.values};
  for (int k = 0; k < count_of(parts.values); ++k) {
    if (is_short) {
      transposed_product(q, parts.vectors.column(k), factor.root.column(k));
      continue;
    }
    const double length = std::sqrt(std::max(parts.values[k], 0.0));
    for (Index j = 0; j < q.columns(); ++j) factor.root(j, k) = length * parts.vectors(j, k);
  }
  return factor;
}

// With a = (I - QQ')^(-1/2) Q u in each cluster: `projections` has Q'a as a row for each, and
// `residuals` the coordinates of (I - QQ')^(1/2) a.
struct AdjustedContrast {
  Matrix projections;
  std::vector<Vector> residuals;
};

AdjustedContrast adjust_contrast(const std::vector<ClusterFactor>& factors, const double* contrast,
                                 int width) {
  AdjustedContrast result{Matrix(count_of(factors), width), {}};
  Vector projection(width);
  for (int g = 0; g < count_of(factors); ++g) {
    const ClusterFactor& factor = factors[g];
    Vector& residual = result.residuals.emplace_back(factor.eigenvalues.size());
    transposed_product(factor.root, contrast, residual.data());
    Vector adjusted(residual.size());
    for (int k = 0; k < count_of(residual); ++k) {
      const double room = 1 - factor.eigenvalues[k];
      if (room > kMinEigenvalue) {
        adjusted[k] = residual[k] / std::sqrt(room);
      } else {
        residual[k] = 0;
      }
    }
    product(factor.root, adjusted.data(), projection.data());
    for (int j = 0; j < width; ++j) result.projections(g, j) = projection[j];
  }
  return result;
}

// The covariance, within each cluster, of its adjusted scores for two contrasts.
Vector compute_cluster_products(const AdjustedContrast& first, const AdjustedContrast& second) {
  Vector products(first.residuals.size());
  for (int g = 0; g < count_of(products); ++g) {
    const Vector& own = first.residuals[g];
    products[g] = std::inner_product(own.begin(), own.end(), second.residuals[g].begin(), 0.0);
  }
  return products;
}

// The variance of the estimated covariance of two contrasts. Between two clusters, the scores have
// minus the inner product of their projections as covariance. The sum over all pairs of clusters is
// taken over pairs of columns where those are fewer.
double compute_element_variance(const AdjustedContrast& first, const AdjustedContrast& second,
                                ThreadPool& thread_pool) {
  const Matrix& a = first.projections;
  const Matrix& b = second.projections;
  const bool by_cluster = a.rows() < a.columns();
  const Index size = std::min(a.rows(), a.columns());
  Matrix joined(std::max(a.rows(), a.columns()), 2 * size);
  for (Index g = 0; g < a.rows(); ++g) {
    for (Index j = 0; j < a.columns(); ++j) {
      (by_cluster ? joined(j, g) : joined(g, j)) = a(g, j);
      (by_cluster ? joined(j, size + g) : joined(g, size + j)) = b(g, j);
    }
  }
  const Matrix squares = squares_of(joined, thread_pool);
  double total = 0;
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      const double cross = squares(i, size + j);
      total += cross * squares(j, size + i) +
               (by_cluster ? squares(i, j) * squares(size + i, size + j) : cross * cross);
    }
  }
  // Each cluster paired with itself has its own covariance in place of that inner product.
  const Vector aa = compute_cluster_products(first, first);
  const Vector ab = compute_cluster_products(first, second);
  const Vector bb = compute_cluster_products(second, second);
  for (Index g = 0; g < a.rows(); ++g) {
    const auto inner = [&](const Matrix& x, const Matrix& y) {
      double sum = 0;
      for (Index j = 0; j < a.columns(); ++j) sum += x(g, j) * y(g, j);
      return sum;
    };
    const double cross = inner(a, b);
    total += ab[g] * ab[g] + aa[g] * bb[g] - cross * cross - inner(a, a) * inner(b, b);
  }
  return total;
}

}  // namespace

Matrix cluster_meat(const JacobianRows& jacobian, const double* scores, const Clusters& clusters,
                    ThreadPool& thread_pool) {
  const int width = jacobian.shape.width;
  const int partitions = jacobian.partitions(Index{width} * clusters.count);
  std::vector<Matrix> sums(partitions);
  for (Matrix& sum : sums) sum.reset(width, clusters.count);
  jacobian.run(partitions, thread_pool, [&](int partition, Index from, const DesignBlock& block) {
    int codes[kBlockRows];
    for (int i = 0; i < block.rows; ++i) codes[i] = clusters.codes[from + i] - 1;
    const DesignBlock members{block.rows, {}, {{codes, scores + from, 0}}};
    add_cross_product(block, nullptr, members, sums[partition].from(0, 0));
  });
  for (int partition = 1; partition < partitions; ++partition) sums[0] += sums[partition];
  return squares_of(transposed(sums[0]), thread_pool);
}

Matrix adjusted_cluster_meat(const double* q, Index rows, int width, const double* residuals,
                             const Clusters& clusters, double power, ThreadPool& thread_pool) {
  Matrix scores(clusters.count, width);
  for_each_cluster(
      q, rows, width, clusters, thread_pool, [&](Index cluster, RowView own, Matrix& part) {
        Vector errors(own.size);
        gather(residuals, own, errors.data());
        const Vector score = adjusted_score(part, std::move(errors), power, thread_pool);
        for (int j = 0; j < width; ++j) scores(cluster, j) = score[j];
      });
  return squares_of(scores, thread_pool);
}

Vector compute_cluster_df(const double* q, Index rows, const Clusters& clusters,
                          const Matrix& contrasts, int block_size, ThreadPool& thread_pool) {
  const auto width = static_cast<int>(contrasts.rows());
  std::vector<ClusterFactor> factors(clusters.count);
  for_each_cluster(q, rows, width, clusters, thread_pool,
                   [&](Index cluster, RowView, Matrix& part) {
                     factors[cluster] = factor_cluster(part, thread_pool);
                   });
  Vector df(contrasts.columns() / block_size);
  thread_pool.run(count_of(df), [&](Index block, int) {
    std::vector<AdjustedContrast> adjusted;
    adjusted.reserve(block_size);
    for (int s = 0; s < block_size; ++s) {
      adjusted.push_back(adjust_contrast(factors, contrasts.column(block * block_size + s), width));
    }
    double mean = 0;
    double variance = 0;
    for (int s = 0; s < block_size; ++s) {
      const Vector own = compute_cluster_products(adjusted[s], adjusted[s]);
      mean += std::accumulate(own.begin(), own.end(), 0.0) / block_size;
      for (int t = 0; t <= s; ++t) {
        variance +=
            (s == t ? 1 : 2) * compute_element_variance(adjusted[s], adjusted[t], thread_pool);
      }
    }
    df[block] = block_size * (block_size + 1) * mean * mean / variance;
  });
  return df;
}

}  // namespace thetahat
