#include "objective/row_pass.h"

#include <algorithm>

#include "base/instruction_set.h"

namespace thetahat {

RowPass::RowPass(const std::vector<RowTerm>& terms, ThreadPool& thread_pool)
    : thread_pool_(thread_pool) {
  terms_.reserve(terms.size());
  for (const RowTerm& term : terms) {
    terms_.push_back({term, {}, {}});
    compute_kept(terms_.back());
  }
}

Index RowPass::rows() const {
  Index total = 0;
  for (const PreparedTerm& term : terms_) total += term.rows.view.size;
  return total;
}

void RowPass::set_rows(int index, const Rows& rows) {
  terms_[index].rows = rows;
  compute_kept(terms_[index]);
}

int RowPass::partition_count(int order, Index accumulator) const {
  constexpr double kMaxPartitions = 32;
  constexpr double kMaxAccumulated = 1 << 24;
  double cost = 0;
  for (const PreparedTerm& term : terms_) {
    cost += term.rows.view.size * term.function->row_cost(order);
  }
  const double affordable = std::min(cost / 20, kMaxAccumulated) / std::max<Index>(1, accumulator);
  const auto most = static_cast<int>(std::clamp(affordable, 1.0, kMaxPartitions));
  const int count = RowPartition(rows(), cost / std::max<Index>(1, rows()), most).count();
  return count > 1 ? count - count % 2 : 1;
}

void RowPass::compute_kept(PreparedTerm& term) {
  const RowFunction& function = *term.function;
  if (function.kept_count() == 0) return;
  const Index size = term.rows.view.size;
  term.kept.resize(function.kept_count());
  for (Vector& values : term.kept) values.resize(size + kMaxLanes);
  const RowPartition partitions(size, function.keeper().row_cost());
  thread_pool_.run(partitions.count(), [&](Index partition, int) {
    RowEvaluator evaluator(function, function.keeper());
    evaluator.set_parameters(nullptr);
    for (Index from = partitions.begin(partition); from < partitions.end(partition);
         from += kBlockRows) {
      evaluator.run(term, from);
      for (int k = 0; k < function.kept_count(); ++k) {
        std::copy_n(evaluator.output(k), evaluator.size(), term.kept[k].data() + from);
      }
    }
  });
}

void RowPass::prepare(const double* theta, int order) {
  const std::size_t requested = terms_.size() * thread_pool_.size();
  if (evaluators_.size() < requested) evaluators_.resize(requested);
  for (PreparedTerm& term : terms_) {
    const std::vector<CallbackNode>& externals = term.function->externals();
    if (externals.empty()) continue;
    term.externals.resize(externals.size());
    for (const Program::Input& input : term.function->program(order).inputs()) {
      if (input.kind != NodeKind::kExternal) continue;
      term.rows.externals(externals[input.index], theta, term.externals[input.index]);
    }
  }
}

RowEvaluator& RowPass::evaluator_for(int thread_index, int term, int order) {
  std::unique_ptr<RowEvaluator>& evaluator =
      evaluators_[thread_index * terms_.size() + term][order];
  if (!evaluator) {
    const RowFunction& function = *terms_[term].function;
    evaluator = std::make_unique<RowEvaluator>(function, function.program(order));
  }
  return *evaluator;
}

}  // namespace thetahat
