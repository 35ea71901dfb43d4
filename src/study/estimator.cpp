#include "study/estimator.h"

#include <algorithm>

namespace thetahat {
namespace {

struct Workspace {
  std::unique_ptr<Estimator> estimator;
  Sample sample;
  std::vector<Vector> responses;
  Estimate estimate;
};

PartSample sample_of(const PartSamples& all, Index k, Index total_rows, Vector& response) {
  PartSample sample = {all.rows};
  if (all.index != nullptr) {
    const Index from = k == 0 ? 0 : all.ends[k - 1];
    sample.view = {0, all.ends[k] - from, all.index + from};
  }
  if (all.responses != nullptr) {
    response.resize(total_rows);
    const double* values = all.responses + k * all.rows.size;
    for (Index i = 0; i < all.rows.size; ++i) response[all.rows[i]] = values[i];
    sample.response = response.data();
  }
  return sample;
}

}  // namespace

void fit_samples(const EstimatorMaker& make, const std::vector<PartSamples>& parts, Index count,
                 Index total_rows, ThreadPool& thread_pool,
                 const std::function<void(Index, const Estimate&)>& keep) {
  // Small fits go in runs, so that threads seldom meet.
  const Index run = std::clamp<Index>(count / (Index{32} * thread_pool.size()), 1, 32);
  std::vector<std::unique_ptr<Workspace>> spaces(thread_pool.size());
  thread_pool.run((count + run - 1) / run, [&](Index task, int thread_index) {
    if (!spaces[thread_index]) {
      spaces[thread_index] = std::make_unique<Workspace>();
      spaces[thread_index]->estimator = make();
      spaces[thread_index]->sample.parts.resize(parts.size());
      spaces[thread_index]->responses.resize(parts.size());
    }
    Workspace& own = *spaces[thread_index];
    const Index end = std::min(count, (task + 1) * run);
    for (Index k = task * run; k < end; ++k) {
      own.sample.number = k;
      for (int part = 0; part < count_of(parts); ++part) {
        own.sample.parts[part] = sample_of(parts[part], k, total_rows, own.responses[part]);
      }
      own.estimator->fit(own.sample, own.estimate);
      keep(k, own.estimate);
    }
    thread_pool.advance(end - task * run);
  });
}

double point_at(const Sample& sample, const Model& model, std::vector<Rows>& rows) {
  double observations = 0;
  for (int k = 0; k < count_of(rows); ++k) {
    const Part& part = model.parts[k];
    const RowView& view = rows[k].view = sample.parts[k].view;
    if (sample.parts[k].response != nullptr) {
      rows[k].columns[part["response"].node().index] = sample.parts[k].response;
    }
    if (!part.has("counts")) {
      observations += static_cast<double>(view.size);
      continue;
    }
    const double* counts = rows[k].columns[part["counts"].node().index];
    for (Index i = 0; i < view.size; ++i) observations += counts[view[i]];
  }
  return observations;
}

}  // namespace thetahat
