#include "linalg/block_root.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/dense.h"

namespace thetahat {
namespace {

int count_blocks(const std::vector<int>& blocks) {
  return blocks.empty() ? 0 : 1 + *std::max_element(blocks.begin(), blocks.end());
}

class BlockElimination {
 public:
  BlockElimination(const SymmetricMatrix& a, const SplitBlock& split, double shift)
      : a_(a), split_(split), shift_(shift), globals_(a.size()) {
    std::iota(globals_.begin(), globals_.end(), 0);
    if (a.layout()) globals_ = a.layout()->globals;
  }

  Matrix form_complement() {
    Matrix complement = gather(globals_);
    if (const SharedLayout& layout = a_.layout()) {
      out_.root.blocks = layout->blocks;
      out_.root.local.reset(a_.size(), layout->width);
      border_.reset(count_of(globals_), count_of(layout->members));
      for (int block = 0; block < layout->block_count(); ++block) eliminate(block);
      subtract_square(border_, complement);
    }
    return complement;
  }

  BlockInverse run() {
    const Subspaces found =
        split_(form_complement(), [this](const Vector& v) { return extend(v); });
    out_.root.global = extend_all(found.range_space);
    for (const Vector& v : found.null_space) add_null(extend(v));
    return std::move(out_);
  }

 private:
  Matrix gather(const std::vector<int>& indices) const {
    Matrix part(count_of(indices), count_of(indices));
    for (int j = 0; j < count_of(indices); ++j) {
      for (int i = 0; i < count_of(indices); ++i) part(i, j) = a_(indices[i], indices[j]);
      part(j, j) += shift_;
    }
    return part;
  }

  void add_null(Vector null) {
    check_dense_size(a_.size(), count_of(out_.null_space) + 1);
    out_.null_space.push_back(std::move(null));
  }

  // Column `width * block + k` of the border becomes B' times column k of the block's root.
  void eliminate(int block) {
    const BlockLayout& layout = *a_.layout();
    const auto first = layout.members.begin() + Index{block} * layout.width;
    members_.assign(first, std::find(first, first + layout.width, -1));
    if (members_.empty()) return;
    const auto place = [this](const Vector& v) {
      Vector whole(a_.size());
      for (int i = 0; i < count_of(members_); ++i) whole[members_[i]] = v[i];
      return whole;
    };
    const Subspaces found = split_(gather(members_), place);
    for (int k = 0; k < count_of(found.range_space); ++k) {
      double* column = border_.column(Index{block} * layout.width + k);
      for (int i = 0; i < count_of(members_); ++i) {
        const double entry = out_.root.local(members_[i], k) = found.range_space[k][i];
        const double* coupling = a_.storage().column(members_[i]) + layout.width;
        for (int g = 0; g < count_of(globals_); ++g) column[g] += entry * coupling[g];
      }
    }
    for (const Vector& v : found.null_space) add_null(place(v));
  }

  // Each column v over the globals, with -A^-1 B v for the local indices.
  Matrix extend_all(const std::vector<Vector>& columns) const {
    Matrix own(count_of(globals_), count_of(columns));
    for (int k = 0; k < count_of(columns); ++k) {
      std::copy(columns[k].begin(), columns[k].end(), own.column(k));
    }
    if (!a_.layout()) return own;
    const BlockLayout& layout = *a_.layout();
    const Matrix reduced = product(transposed(border_), own);
    Matrix whole(a_.size(), own.columns());
    for (Index k = 0; k < own.columns(); ++k) {
      for (int j = 0; j < a_.size(); ++j) {
        const Index block = layout.blocks[j];
        if (block < 0) whole(j, k) = own(layout.slots[j] - layout.width, k);
        for (int m = 0; block >= 0 && m < layout.width; ++m) {
          whole(j, k) -= out_.root.local(j, m) * reduced(block * layout.width + m, k);
        }
      }
    }
    return whole;
  }

  Vector extend(const Vector& v) const {
    const Matrix whole = extend_all({v});
    return {whole.data(), whole.data() + whole.size()};
  }

  const SymmetricMatrix& a_;
  const SplitBlock& split_;
  double shift_;
  std::vector<int> globals_;
  std::vector<int> members_;
  Matrix border_;
  BlockInverse out_;
};

}  // namespace

double BlockRoot::get_covariance(int i, int j) const {
  double sum = 0;
  for (Index k = 0; k < global.columns(); ++k) sum += global(i, k) * global(j, k);
  if (blocks.empty() || blocks[i] != blocks[j]) return sum;
  for (Index k = 0; k < local.columns(); ++k) sum += local(i, k) * local(j, k);
  return sum;
}

Vector BlockRoot::multiply_covariance(const Vector& x) const {
  Vector reduced(global.columns());
  Vector result(x.size());
  transposed_product(global, x.data(), reduced.data());
  product(global, reduced.data(), result.data());
  for (Index k = 0; k < local.columns(); ++k) {
    reduced.assign(count_blocks(blocks) + 1, 0.0);
    for (int j = 0; j < count_of(x); ++j) reduced[blocks[j] + 1] += local(j, k) * x[j];
    for (int j = 0; j < count_of(x); ++j) result[j] += local(j, k) * reduced[blocks[j] + 1];
  }
  return result;
}

Matrix BlockRoot::form_covariance() const {
  check_dense_size(global.rows(), global.rows());
  Matrix covariance = product(global, transposed(global));
  for (int j = 0; j < count_of(blocks); ++j) {
    for (int i = 0; blocks[j] >= 0 && i <= j; ++i) {
      if (blocks[i] == blocks[j]) covariance(i, j) = get_covariance(i, j);
    }
  }
  mirror_upper(covariance);
  return covariance;
}

void BlockRoot::scale_rows(const Vector& factors) {
  for (Matrix* part : {&global, &local}) {
    for (Index k = 0; k < part->columns(); ++k) {
      for (Index j = 0; j < part->rows(); ++j) (*part)(j, k) *= factors[j];
    }
  }
}

// The root is block triangular.
double BlockRoot::compute_log_determinant() const {
  std::vector<std::vector<int>> members(count_blocks(blocks) + 1);
  for (int j = 0; j < global.rows(); ++j) members[blocks.empty() ? 0 : blocks[j] + 1].push_back(j);
  double sum = 0;
  for (int block = 0; block < count_of(members); ++block) {
    const int size = count_of(members[block]);
    if (size == 0) continue;
    const Matrix& part = block == 0 ? global : local;
    Matrix square(size, size);
    for (int j = 0; j < size; ++j) {
      for (int k = 0; k < size; ++k) square(k, j) = part(members[block][j], k);
    }
    const Matrix upper = triangular_factor(std::move(square));
    for (int j = 0; j < size; ++j) sum += std::log(std::abs(upper(j, j)));
  }
  return sum;
}

void BlockRoot::make_dense() {
  if (blocks.empty()) return;
  // A column of a block that is all zeros, as for a fixed parameter, is left out.
  std::vector<int> targets(count_blocks(blocks) * local.columns(), -1);
  const auto for_each_nonzero = [&](const auto& visit) {
    for (int j = 0; j < count_of(blocks); ++j) {
      for (Index k = 0; blocks[j] >= 0 && k < local.columns(); ++k) {
        if (local(j, k) != 0) visit(j, targets[blocks[j] * local.columns() + k], local(j, k));
      }
    }
  };
  int count = 0;
  for_each_nonzero([&](int, int& target, double) {
    if (target < 0) target = count++;
  });
  check_dense_size(global.rows(), count + global.columns());
  Matrix dense(global.rows(), count + global.columns());
  for_each_nonzero([&](int j, int target, double entry) { dense(j, target) = entry; });
  std::copy_n(global.data(), global.size(), dense.column(count));
  *this = {std::move(dense), {}, {}};
}

BlockInverse invert_by_blocks(const SymmetricMatrix& a, const SplitBlock& split, double shift) {
  return BlockElimination(a, split, shift).run();
}

Matrix eliminate_blocks(const SymmetricMatrix& a, const SplitBlock& split) {
  return BlockElimination(a, split, 0).form_complement();
}

std::vector<Vector> invert_cholesky_factor(Matrix a, double min_pivot) {
  std::vector<Vector> columns;
  if (a.size() == 1 && a(0, 0) > min_pivot) return {{1 / std::sqrt(a(0, 0))}};
  if (a.size() == 0 || !cholesky(a)) return columns;
  for (Index j = 0; j < a.rows(); ++j) {
    if (a(j, j) * a(j, j) < min_pivot) return columns;
  }
  const Matrix root = inverse_of_upper(a);
  for (Index j = 0; j < a.rows(); ++j)
    columns.emplace_back(root.column(j), root.column(j) + a.rows());
  return columns;
}

}  // namespace thetahat
