#include "bayes/row_summaries.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/vector_math.h"
#include "objective/block_kernels.h"
#include "objective/row_pass.h"
#include "sample/diagnostics.h"

namespace thetahat {
namespace {

// The values that a thread holds at once. A function in the host language works on all rows at each
// point whatever the run, so its runs are longer.
constexpr Index kRunCells = Index{1} << 18;
constexpr Index kHostRunCells = Index{1} << 22;

// Reorders `values`.
void summarise(const RowQuestion& question, Vector& values, Index row, Matrix& out) {
  const int count = count_of(values);
  if (question.chains > 0) {
    const double top = *std::max_element(values.begin(), values.end());
    for (double& value : values) value -= top;
    vector_math().exp(values.data(), values.data(), count);
    out(row, 0) = effective_size(values, question.chains);
    return;
  }
  // Measured from one of the values, so that equal ones give exactly their own mean.
  const double origin = std::isfinite(values[0]) ? values[0] : 0;
  Vector gaps = values;
  for (double& gap : gaps) gap -= origin;
  const double shift = block_kernels().sum(gaps.data(), count) / count;
  for (double& gap : gaps) gap = (gap - shift) * (gap - shift);
  out(row, 0) = origin + shift;
  out(row, 1) = std::sqrt(block_kernels().sum(gaps.data(), count) / (count - 1.0));
  const bool defined = !std::isnan(shift) || std::none_of(values.begin(), values.end(),
                                                          [](double x) { return std::isnan(x); });
  for (int k = 0; k < count_of(question.probabilities); ++k)
    out(row, 2 + k) = defined ? sample_quantile(values, question.probabilities[k]) : kNaN;
}

}  // namespace

Matrix summarise_rows(const RowQuestion& question, const Matrix& points, ThreadPool& thread_pool) {
  const std::vector<RowTerm>& terms = question.terms;
  const RowView all = terms[0].rows.view;
  const Index count = points.columns();
  const Index cells = terms[0].rows.externals ? kHostRunCells : kRunCells;
  // A wide design takes longer to set up for each point, which a longer run repays.
  const Index least = points.rows() > 16 && count_of(terms) == 1 ? 128 : 32;
  const Index length = (std::min(std::max(cells / count, least), all.size / 2) + 8) / 16 * 16 + 8;
  Matrix out(all.size, question.chains > 0 ? 1 : 2 + count_of(question.probabilities));
  std::vector<Matrix> buffers(thread_pool.size());
  thread_pool.run((all.size + length - 1) / length, [&](Index run, int thread_index) {
    const Index size = std::min(length, all.size - run * length);
    Matrix& held = buffers[thread_index];  // A column for each term at each point.
    if (held.size() == 0) held.reset(length, count * count_of(terms));
    for (int t = 0; t < count_of(terms); ++t) {
      RowTerm term = terms[t];
      term.rows.view = all.slice(run * length, size);
      RowPass pass({term}, thread_pool);
      for (Index k = 0; k < count; ++k) {
        pass.run(points.column(k), 0, 1, [&](int, int, const RowEvaluator& block) {
          std::copy_n(block.value(), block.size(), held.column(t * count + k) + block.position());
        });
      }
    }
    Vector values(count);
    for (Index i = 0; i < size; ++i) {
      thread_pool.check();
      RandomStream stream(0, 0);
      double arguments[kMaxArguments];
      for (Index k = 0; k < count; ++k) {
        values[k] = held(i, k);
        if (question.distribution == nullptr) continue;
        for (int t = 0; t < count_of(terms); ++t) arguments[t] = held(i, t * count + k);
        values[k] = question.distribution->draw(stream, arguments);
      }
      summarise(question, values, run * length + i, out);
    }
  });
  return out;
}

}  // namespace thetahat
