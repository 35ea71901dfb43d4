#include "linalg/schur_solver.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/failure.h"
#include "base/random.h"
#include "base/rows.h"
#include "linalg/conjugate_gradients.h"

namespace thetahat {
namespace {

// A factorisation that takes fewer nanoseconds than this is always made.
constexpr double kCheapCost = 1e6;

constexpr Index kMaxComplementEntries = Index{1} << 27;
constexpr int kMaxIterations = 20000;

// A singular S is factored with this share of the diagonal of E added. The pivot of a dependent
// row is then a small multiple of that, and any other is at least about 1 / size.
constexpr double kSingularShift = 1e-14;
constexpr double kMinPivotShare = 1e-8;

[[noreturn]] void throw_too_large() {
  throw LimitExceeded("The factors after `|` have too many connected levels for this computation.");
}

// Multiplies each of `count` interleaved entries by `sign` and its own factor.
void scale_vectors(double* values, int stride, int count, double sign, const double* factors) {
  for (int i = 0; i < count; ++i, values += stride) {
    const double factor = sign * factors[i];
    for (int k = 0; k < stride; ++k) values[k] *= factor;
  }
}

}  // namespace

void SchurSolver::update(const Flags& pinned) {
  pinned_ = pinned;
  factorization_.reset();
  complement_.reset();
  reciprocals_ = system_.first_diagonal;
  forming_cost_ = 0;
  for (int i = 0; i < count_of(reciprocals_); ++i) {
    if (reciprocals_[i] > 0) reciprocals_[i] = 1 / reciprocals_[i];
    const double length = system_.coupling.starts[i + 1] - system_.coupling.starts[i];
    forming_cost_ += length * length;
  }
  is_direct_ |= forming_cost_ + std::pow(second_count(), 3) / 30 < kCheapCost;
}

template <typename Visit>
void SchurSolver::visit_coupling(Matrix& out, const Visit& visit) const {
  const SparseRows& coupling = system_.coupling;
  const int entry_count = count_of(coupling.values);
  const double row_cost =
      0.3 * static_cast<double>(out.rows()) * entry_count / std::max(1, coupling.row_count());
  const RowPartition partitions(coupling.row_count(), row_cost,
                                std::clamp(entry_count / (20 * second_count() + 1), 1, 8));
  std::vector<Matrix> sums(partitions.count());
  thread_pool_.run(partitions.count(), [&](Index partition, int) {
    sums[partition].reset(out.rows(), out.columns());
    Matrix workspace;
    for (Index from = partitions.begin(partition); from < partitions.end(partition);
         from += kBlockRows) {
      const Index count = std::min<Index>(kBlockRows, partitions.end(partition) - from);
      visit(coupling.view(static_cast<int>(from), static_cast<int>(count)), from,
            sums[partition].data(), workspace);
    }
  });
  for (const Matrix& sum : sums) out += sum;
}

void SchurSolver::multiply(const Matrix& x, Matrix& out) const {
  const SparseKernels& kernels = sparse_kernels();
  const auto stride = static_cast<int>(x.rows());
  for (Index j = 0; j < x.columns(); ++j) {
    for (int k = 0; k < stride; ++k) out(k, j) = system_.second_diagonal[j] * x(k, j);
  }
  kernels.add_product(system_.second_upper.view(), x.data(), stride, out.data());
  kernels.add_transposed_product(system_.second_upper.view(), x.data(), stride, out.data());
  visit_coupling(out, [&](const SparseView& rows, Index from, double* sums, Matrix& block) {
    block.reset(stride, rows.row_count);
    kernels.add_product(rows, x.data(), stride, block.data());
    scale_vectors(block.data(), stride, rows.row_count, -1, reciprocals_.data() + from);
    kernels.add_transposed_product(rows, block.data(), stride, sums);
  });
}

// The upper triangle of S, row by row (Gustavson 1978), with the identity for what is pinned.
SparseRows SchurSolver::form_complement(double shift) const {
  const SparseRows& coupling = system_.coupling;
  const SparseRows& upper = system_.second_upper;
  const SparseRows transposed = transpose_sparse(coupling, second_count());
  SparseRows result;
  Vector sums(second_count());
  std::vector<int> visits(second_count(), -1);
  for (int j = 0; j < second_count(); ++j) {
    const auto add_entry = [&](int column, double value) {
      if (column < j) return;
      if (std::exchange(visits[column], j) != j) result.columns.push_back(column);
      sums[column] += value;
    };
    add_entry(j, system_.second_diagonal[j] * (1 + shift));
    for (int k = upper.starts[j]; k < upper.starts[j + 1]; ++k) {
      add_entry(upper.columns[k], upper.values[k]);
    }
    for (int a = transposed.starts[j]; a < transposed.starts[j + 1]; ++a) {
      const int i = transposed.columns[a];
      const double factor = -transposed.values[a] * reciprocals_[i];
      for (int b = coupling.starts[i]; b < coupling.starts[i + 1]; ++b) {
        add_entry(coupling.columns[b], factor * coupling.values[b]);
      }
    }
    for (int k = result.starts[j]; k < count_of(result.columns); ++k) {
      const int column = result.columns[k];
      const double sum = std::exchange(sums[column], 0);
      result.values.push_back(pinned_[j] || pinned_[column] ? (column == j ? 1 : 0) : sum);
    }
    result.starts.push_back(count_of(result.columns));
    if (result.starts.back() > kMaxComplementEntries) return {};
    thread_pool_.check();
  }
  return result;
}

double SchurSolver::get_direct_cost() {
  if (!plan_) {
    complement_ = form_complement(0);
    const bool is_formed = complement_->row_count() == second_count();
    plan_ = is_formed ? plan_factorization(*complement_) : FactorizationPlan{{}, kInfinity};
  }
  return plan_->cost;
}

Factorization& SchurSolver::get_factorization() {
  if (factorization_) return *factorization_;
  if (get_direct_cost() == kInfinity) throw_too_large();
  factorization_ = factorize(complement_ ? *complement_ : form_complement(0), *plan_);
  complement_.reset();
  if (!factorization_) factorization_ = factorize(form_complement(kSingularShift), *plan_);
  if (!factorization_) {
    throw LimitExceeded("The weights differ too much to tell the levels after `|` apart.");
  }
  return *factorization_;
}

std::vector<int> SchurSolver::find_dependent() {
  if (get_direct_cost() == kInfinity) throw_too_large();
  std::unique_ptr<Factorization> shifted = factorize(form_complement(kSingularShift), *plan_);
  if (!shifted) shifted = factorize(form_complement(100 * kSingularShift), *plan_);
  if (!shifted) throw_too_large();
  std::vector<int> dependent;
  for (int j = 0; j < second_count(); ++j) {
    if (!pinned_[j] && shifted->get_pivot(j) < kMinPivotShare * system_.second_diagonal[j]) {
      dependent.push_back(j);
    }
  }
  return dependent;
}

Vector SchurSolver::compute_inverse_diagonal() const {
  const SparseRows& coupling = system_.coupling;
  Vector diagonal = system_.second_diagonal;
  for (int i = 0; i < coupling.row_count(); ++i) {
    for (int k = coupling.starts[i]; k < coupling.starts[i + 1]; ++k) {
      diagonal[coupling.columns[k]] -= coupling.values[k] * coupling.values[k] * reciprocals_[i];
    }
  }
  for (int j = 0; j < second_count(); ++j) {
    diagonal[j] = diagonal[j] > 1e-12 * system_.second_diagonal[j] ? 1 / diagonal[j] : 0;
  }
  return diagonal;
}

// Nothing is pinned here, since a pin leaves a tiny eigenvalue that slows the iteration.
bool SchurSolver::solve_iteratively(Matrix& second, const Vector& tolerances) {
  const double iteration_cost = (1 + 0.25 * static_cast<double>(second.rows())) *
                                (count_of(system_.coupling.values) +
                                 count_of(system_.second_upper.values) + 3 * second_count());
  const auto should_continue = [&](int iteration, double remaining) {
    thread_pool_.check();
    // The estimate is too low on a long chain of levels, and infinite during a brief stagnation.
    const double expected = std::clamp<double>(remaining, iteration / 2.0, 20.0 * iteration);
    const double cost = expected * iteration_cost;
    return iteration < kMaxIterations && (cost < 5 * forming_cost_ || cost < get_direct_cost());
  };
  return solve_conjugate_gradients([this](const Matrix& x, Matrix& out) { multiply(x, out); },
                                   compute_inverse_diagonal(), tolerances, should_continue, second);
}

std::optional<Vector> SchurSolver::probe_null_space() {
  RandomStream random(1, 0);
  Matrix drawn(get_interleaved_stride(1), second_count());
  double squares = 0;
  for (int j = 0; j < second_count(); ++j) {
    drawn(0, j) = random.normal();
    squares += system_.second_diagonal[j];
  }
  Matrix solution = drawn;
  multiply(drawn, solution);
  if (is_direct_ || !solve_iteratively(solution, {1e-20 * squares})) return std::nullopt;
  Vector null(second_count());
  for (int j = 0; j < second_count(); ++j) null[j] = drawn(0, j) - solution(0, j);
  return null;
}

void SchurSolver::solve_second(Matrix& second, const Vector& tolerances) {
  if (second_count() == 0 || (!is_direct_ && solve_iteratively(second, tolerances))) return;
  is_direct_ = true;
  const Factorization& factorization = get_factorization();
  thread_pool_.run(count_of(tolerances), [&](Index k, int) {
    Vector b(second_count());
    for (int j = 0; j < second_count(); ++j) b[j] = pinned_[j] ? 0 : second(k, j);
    factorization.solve(b.data());
    for (int j = 0; j < second_count(); ++j) second(k, j) = b[j];
  });
}

void SchurSolver::solve(double* first, Matrix& second, const Vector& tolerances) {
  const auto stride = static_cast<int>(second.rows());
  const SparseKernels& kernels = sparse_kernels();
  visit_coupling(second, [&](const SparseView& rows, Index from, double* sums, Matrix& block) {
    block.reset(stride, rows.row_count);
    std::copy_n(first + from * stride, block.size(), block.data());
    scale_vectors(block.data(), stride, rows.row_count, -1, reciprocals_.data() + from);
    kernels.add_transposed_product(rows, block.data(), stride, sums);
  });
  solve_second(second, tolerances);
  Matrix negated = second;
  for (Index i = 0; i < negated.size(); ++i) negated.data()[i] *= -1;
  Matrix no_sums(stride, 0);
  visit_coupling(no_sums, [&](const SparseView& rows, Index from, double*, Matrix&) {
    kernels.add_product(rows, negated.data(), stride, first + from * stride);
    scale_vectors(first + from * stride, stride, rows.row_count, 1, reciprocals_.data() + from);
  });
}

// The part of a query's variance that comes from S, by one solve.
double SchurSolver::solve_variance(const SchurQuery& query) {
  const SparseRows& coupling = system_.coupling;
  Matrix reduced(get_interleaved_stride(1), second_count());
  for (const int j : query.seconds) reduced(0, j) = 1;
  double scale = 0;
  for (const int j : query.seconds) scale += 1 / system_.second_diagonal[j];
  if (const int i = query.first; i >= 0) {
    scale += reciprocals_[i];
    for (int k = coupling.starts[i]; k < coupling.starts[i + 1]; ++k) {
      reduced(0, coupling.columns[k]) -= coupling.values[k] * reciprocals_[i];
    }
  }
  Matrix solution = reduced;
  solve_second(solution, {1e-16 * scale});
  double variance = 0;
  for (int j = 0; j < second_count(); ++j) variance += reduced(0, j) * solution(0, j);
  return variance;
}

Vector SchurSolver::compute_variances(Index count,
                                      const std::function<void(Index, SchurQuery&)>& get_query) {
  constexpr Index kMaxSolves = 20;
  const SparseRows& coupling = system_.coupling;
  const bool is_inverted = second_count() > 0 && (count > kMaxSolves || is_direct_);
  if (is_inverted) get_factorization().invert();
  is_direct_ |= is_inverted;
  const auto get_entry = [this](int a, int b) {
    return pinned_[a] || pinned_[b] ? 0 : factorization_->get_inverse_entry(a, b);
  };
  // Row j of S^-1 times row i of D^-1 C, which is kept while i stays the same.
  Vector products(second_count());
  std::vector<int> owners(second_count(), -1);
  const auto get_product = [&](int i, int j) {
    if (std::exchange(owners[j], i) == i) return products[j];
    double sum = 0;
    for (int k = coupling.starts[i]; k < coupling.starts[i + 1]; ++k) {
      sum += get_entry(j, coupling.columns[k]) * coupling.values[k];
    }
    return products[j] = sum * reciprocals_[i];
  };
  Vector variances(count);
  SchurQuery query;
  int last_first = -1;
  double first_variance = 0;
  for (Index index = 0; index < count; ++index) {
    get_query(index, query);
    const int i = query.first;
    double variance = is_inverted || second_count() == 0 ? 0 : kNaN;
    if (is_inverted && i >= 0) {
      if (std::exchange(last_first, i) != i) {
        first_variance = 0;
        for (int k = coupling.starts[i]; k < coupling.starts[i + 1]; ++k) {
          first_variance += get_product(i, coupling.columns[k]) * coupling.values[k];
        }
      }
      variance = first_variance * reciprocals_[i];
      for (const int j : query.seconds) variance -= 2 * get_product(i, j);
    }
    for (int a = 0; is_inverted && a < count_of(query.seconds); ++a) {
      for (const int j : query.seconds) variance += get_entry(query.seconds[a], j);
    }
    if (std::isnan(variance)) variance = solve_variance(query);
    variances[index] = variance + (i >= 0 ? reciprocals_[i] : 0);
    if (index % kBlockRows == 0) thread_pool_.check();
  }
  return variances;
}

}  // namespace thetahat
