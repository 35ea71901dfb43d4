#include "likelihood/centring.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "base/dense.h"
#include "expr/arithmetic.h"
#include "expr/structure.h"
#include "likelihood/traits.h"
#include "linear/basis.h"
#include "linear/design_loader.h"
#include "objective/row_values.h"
#include "search/annotated_expression.h"

namespace thetahat {
namespace {

// A column that is this many of its spreads from zero costs a Hessian half of its digits.
constexpr double kRemote = 1e4;

constexpr Index kSample = 32;

// Who uses each node of the log likelihoods.
class Users {
 public:
  explicit Users(const Model& model) : graph_(*model.graph) {
    const Flags needed = nodes_needed(log_likelihoods(model));
    counts_.resize(needed.size());
    last_.resize(needed.size());
    for (int id = 0; id < count_of(needed); ++id) {
      const Node& node = graph_.node(id);
      for (int k = 0; needed[id] && k < node.arity(); ++k) {
        ++counts_[node.arguments[k]];
        last_[node.arguments[k]] = id;
      }
    }
  }

  int size() const { return count_of(counts_); }
  bool has_one(int id) const { return counts_[id] == 1; }

  // The largest sum through which alone a node acts, and the sign that it has there.
  std::pair<int, double> enclosing_sum(int id) const {
    double sign = 1;
    while (has_one(id)) {
      const Expr user = graph_.at(last_[id]);
      if (!user.is(kAdd) && !user.is(kSubtract) && !user.is(kNegate)) break;
      if (user.is(kNegate) || (user.is(kSubtract) && user.argument(1).id == id)) sign = -sign;
      id = user.id;
    }
    return {id, sign};
  }

 private:
  Graph& graph_;
  std::vector<int> counts_;
  std::vector<int> last_;
};

// The values of `x` on a sample of the rows. Empty unless they are finite.
Vector sample_values(const Model& model, Expr x, ThreadPool& thread_pool) {
  for (const Part& part : model.parts) {
    if (!nodes_needed({part["log_likelihood"]})[x.id] || part.rows.view.size == 0) continue;
    std::vector<int> index;
    const Rows rows = sample_rows(part.rows, kSample, index);
    Vector values(rows.view.size);
    evaluate_rows(make_term(x, model.slots, rows, 0), nullptr, {values.data()}, thread_pool);
    if (std::all_of(values.begin(), values.end(), [](double v) { return std::isfinite(v); }))
      return values;
    break;
  }
  return {};
}

// A value near the middle, and the width of the range.
std::pair<double, double> locate(Vector values) {
  if (values.empty()) return {0, 0};
  std::sort(values.begin(), values.end());
  return {values[values.size() / 2], values.back() - values.front()};
}

double compute_length(const Vector& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

// The largest size that each column of a design has on a sample, or 1 if it has none.
void find_spreads(const Design& design, const RowView& rows, double* spreads) {
  std::vector<int> index;
  DesignLoader loader(design);
  const DesignBlock& block = loader.load(sample_view(rows, kBlockRows, index));
  const auto largest = [&](const double* values) {
    double size = 0;
    for (int i = 0; values != nullptr && i < block.rows; ++i)
      size = std::max(size, std::abs(values[i]));
    return size > 0 ? size : 1;
  };
  for (const DenseColumn& column : block.dense) spreads[column.position] = largest(column.values);
  for (int r = 0; r < count_of(block.coded); ++r) {
    const double size = largest(block.coded[r].values);
    for (const int offset : design.runs()[r].offsets) {
      if (offset >= 0) spreads[block.coded[r].position + offset] = size;
    }
  }
}

}  // namespace

Centring::Centring(Model& model, const Ranges& bounds, ThreadPool& thread_pool)
    : spreads_(model.dimension, 1.0), designs_(model.slots.size()) {
  Flags kept(model.dimension, false);
  for (int j = 0; j < count_of(bounds); ++j)
    kept[j] = bounds[j].lower > -kInfinity || bounds[j].upper < kInfinity;
  // A function in the host language sees the user's own parameters.
  if (!model.graph->externals().empty()) return;
  for (int slot = 0; slot < count_of(model.slots); ++slot) {
    if (model.slots[slot].kind == Slot::Kind::kLinear)
      centre_design(model, slot, kept, thread_pool);
  }
  for (Part& part : model.parts) adopt(part.rows);
  centre_sums(model, kept, thread_pool);
}

void Centring::centre_design(Model& model, int slot, const Flags& kept, ThreadPool& thread_pool) {
  // Slots that share a run must share a basis.
  for (int first = 0; first < slot; ++first) {
    if (model.slots[first].offset != model.slots[slot].offset) continue;
    if (!designs_[first]) return;
    const Design& own = *model.parts.at(0).rows.slots[slot].design;
    designs_[slot] = std::make_shared<const Design>(own.with_basis(designs_[first]->basis()));
    return;
  }
  const auto user =
      std::find_if(model.parts.begin(), model.parts.end(), [&](const Part& part) -> bool {
        return slots_used({part["log_likelihood"]}, count_of(model.slots))[slot];
      });
  if (user == model.parts.end() || user->rows.view.size == 0) return;
  const Design& design = *user->rows.slots[slot].design;
  Basis basis = choose_basis(design, user->rows.view);
  std::vector<Dependency> dependencies =
      orthogonalize_columns(basis, design, user->rows.view, {}, thread_pool);
  const int offset = model.slots[slot].offset;
  std::vector<Entry> forward;
  std::vector<Entry> backward;
  const auto add = [offset](const Combination& shares, int j, std::vector<Entry>& entries) {
    for (const Share& share : shares) {
      if (share.position == j || share.factor.high == 0) continue;
      entries.push_back({offset + share.position, offset + j, share.factor.high});
    }
  };
  for (int j = 0; j < design.width(); ++j) {
    add(in_user_columns(design, basis, j), j, forward);
    add(in_basis_columns(design, basis, j), j, backward);
  }
  const auto disturbs = [&](const Entry& entry) { return kept[entry.row]; };
  const auto is_remote = [&](const Entry& entry) {
    return std::abs(entry.value) * spreads_[entry.row] > kRemote * spreads_[entry.column];
  };
  if (forward.empty()) return;
  auto centred = std::make_shared<const Design>(design.with_basis(basis));
  if (std::any_of(forward.begin(), forward.end(), disturbs)) {
    find_spreads(*centred, user->rows.view, spreads_.data() + offset);
    if (basis.swept.empty() && std::none_of(forward.begin(), forward.end(), is_remote)) return;
    model.slots[slot].held = false;
  }
  for (Dependency& dependency : dependencies) {
    dependency.column += offset;
    for (int& column : dependency.on) column += offset;
    dependencies_.push_back(std::move(dependency));
  }
  forward_.insert(forward_.end(), forward.begin(), forward.end());
  backward_.insert(backward_.end(), backward.begin(), backward.end());
  designs_[slot] = std::move(centred);
}

// Two timestamps may agree to many more digits than centring removes. `magnitude` is the size of
// the term's values before they were centred. Returns whether it has changed the term.
bool Centring::orthogonalize(Model& model, const std::vector<SumTerm>& earlier, double magnitude,
                             SumTerm& term) {
  const int count = count_of(earlier);
  const auto size = static_cast<Index>(term.values.size());
  const auto has_same_rows = [&](const SumTerm& other) { return count_of(other.values) == size; };
  if (count == 0 || size < 2 * count + 2 ||
      !std::all_of(earlier.begin(), earlier.end(), has_same_rows))
    return false;
  Matrix columns(size, count + 1);
  for (int j = 0; j <= count; ++j) {
    const Vector& values = j < count ? earlier[j].values : term.values;
    const double mean =
        std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(size);
    for (Index i = 0; i < size; ++i) columns(i, j) = values[i] - mean;
  }
  Matrix factor = triangular_factor(std::move(columns));
  const double rest = std::abs(std::exchange(factor(count, count), 1));
  Vector combination(count + 1);
  combination[count] = 1;
  solve_upper(factor, combination.data());
  const bool is_close = rest < 1e-3 * compute_length(term.values) && rest > 1e-13 * magnitude;
  if (!is_close || !std::isfinite(compute_length(combination))) return false;
  const int own = model.slots[term.slot].offset;
  for (int j = 0; j < count; ++j) {
    const double weight = combination[j];
    const int other = model.slots[earlier[j].slot].offset;
    model.slots[earlier[j].slot].held = false;
    term.column = term.column + weight * earlier[j].column;
    for (Index i = 0; i < size; ++i) term.values[i] += weight * earlier[j].values[i];
    for (int k = 0, end = count_of(forward_); k < end; ++k) {
      const Entry entry = forward_[k];
      if (entry.column == other) forward_.push_back({entry.row, own, weight * entry.value});
    }
    forward_.push_back({other, own, weight});
    backward_.push_back({other, own, -weight});
  }
  spreads_[own] = locate(term.values).second;
  return true;
}

void Centring::centre_sums(Model& model, const Flags& kept, ThreadPool& thread_pool) {
  Graph& graph = *model.graph;
  const Users users(model);
  const auto is_intercept = [&](const Slot& slot) {
    const auto shares_run = [&](const Slot& other) { return other.offset == slot.offset; };
    return slot.kind != Slot::Kind::kLinear &&
           std::count_if(model.slots.begin(), model.slots.end(), shares_run) == 1;
  };
  std::map<int, std::pair<int, double>> intercepts;  // The slot and its sign, by sum.
  for (int id = 0; id < users.size(); ++id) {
    const int slot = slot_of(graph.at(id));
    if (slot < 0 || !users.has_one(id) || !is_intercept(model.slots[slot])) continue;
    const auto [sum, sign] = users.enclosing_sum(id);
    if (sum != id) intercepts[sum] = {slot, sign};
  }

  std::map<int, Expr> centred;
  std::map<int, std::vector<SumTerm>> terms;  // Those with a slope of their own, by sum.
  for (int id = 0; id < users.size() && !intercepts.empty(); ++id) {
    const Expr product = graph.at(id);
    if (!product.is(kMultiply) || !users.has_one(id)) continue;
    const int side = slot_of(product.argument(0)) >= 0 ? 0 : 1;
    const int slope = slot_of(product.argument(side));
    const Expr x = product.argument(1 - side);
    const auto [sum, sign] = users.enclosing_sum(id);
    if (slope < 0 || intercepts.count(sum) == 0 || x.node().uses_parameters ||
        !x.node().varies_by_row) {
      continue;
    }
    const bool is_common = model.slots[slope].kind == Slot::Kind::kScalar;
    Slot& intercept = model.slots[intercepts[sum].first];
    if (!is_common && (intercept.index < 0 || intercept.index != model.slots[slope].index))
      continue;
    const auto first = kept.begin() + intercept.offset;
    const bool is_kept = std::find(first, first + intercept.size, true) != first + intercept.size;
    Vector values = sample_values(model, x, thread_pool);
    const auto [centre, width] = locate(values);
    if (!(width > 0 && std::abs(centre) > (is_kept ? kRemote : 3) * width)) continue;
    intercept.held = false;
    centred[id] = product.argument(side) * (x - centre);
    const double share = sign * intercepts[sum].second * centre;
    for (int j = intercept.offset; j < intercept.offset + intercept.size; ++j) {
      const int own_slope = model.slots[slope].offset + (is_common ? 0 : j - intercept.offset);
      spreads_[own_slope] = width;
      forward_.push_back({j, own_slope, -share});
      backward_.push_back({j, own_slope, share});
    }
    if (!is_common || !users.has_one(product.argument(side).id)) continue;
    for (double& value : values) value = sign * (value - centre);
    SumTerm term = {slope, sign * (x - centre), std::move(values)};
    if (orthogonalize(model, terms[sum], std::abs(centre), term)) {
      centred[id] = product.argument(side) * (sign * term.column);
    }
    terms[sum].push_back(std::move(term));
  }
  if (centred.empty()) return;
  for (Part& part : model.parts) {
    for (auto& [name, expression] : part.expressions) {
      expression = substitute(expression, [&](Expr old) {
        return centred.count(old.id) > 0 ? centred[old.id] : Expr{};
      });
    }
  }
}

void Centring::adopt(Rows& rows) const {
  for (int slot = 0; slot < count_of(designs_); ++slot) {
    if (designs_[slot]) rows.slots[slot].design = designs_[slot];
  }
}

bool Centring::mixes(int j) const {
  return std::any_of(forward_.begin(), forward_.end(),
                     [j](const Entry& entry) { return entry.row == j; });
}

bool Centring::keeps_blocks(const BlockLayout& layout) const {
  return std::all_of(forward_.begin(), forward_.end(), [&](const Entry& entry) {
    const int block = layout.blocks[entry.column];
    return block < 0 || block == layout.blocks[entry.row];
  });
}

LinearEqualityConstraints Centring::ties(const Vector& values, const Ranges& bounds) const {
  LinearEqualityConstraints ties;
  Vector freedom(values.size());
  for (int j = 0; j < count_of(values); ++j)
    freedom[j] = bounds[j].is_point() ? 0 : 1 / spreads_[j];
  for (int j = count_of(values) - 1; j >= 0; --j) {
    if (std::isnan(values[j])) continue;
    Vector row(values.size());
    row[j] = 1;
    for (const Entry& entry : forward_) {
      if (entry.row == j) row[entry.column] += entry.value;
    }
    ties.add(std::move(row), values[j], freedom);
  }
  return ties;
}

Vector Centring::apply(const std::vector<Entry>& entries, const Vector& x) {
  Vector result = x;
  for (const Entry& entry : entries) result[entry.row] += entry.value * x[entry.column];
  return result;
}

Vector Centring::direction_to_user(const Vector& inner) const {
  Vector result = to_user(inner);
  Vector sizes(inner.size());
  for (const Entry& entry : forward_)
    sizes[entry.row] += std::abs(entry.value * inner[entry.column]);
  for (int j = 0; j < count_of(result); ++j) {
    if (std::abs(result[j]) < 1e-4 * sizes[j]) result[j] = 0;
  }
  return result;
}

}  // namespace thetahat
