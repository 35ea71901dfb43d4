#include "linear/design.h"

#include <algorithm>
#include <map>
#include <utility>

namespace thetahat {
namespace {

// Up to this many indicator columns are quicker as dense ones.
constexpr int kMaxDenseIndicators = 5;

// Sorts the factors and merges powers of one source, so that equal products compare equal.
void normalize(Monomial& column) {
  std::sort(column.picks.begin(), column.picks.end());
  std::sort(column.powers.begin(), column.powers.end());
  for (int i = count_of(column.powers) - 1; i > 0; --i) {
    if (column.powers[i].source != column.powers[i - 1].source) continue;
    column.powers[i - 1].exponent += column.powers[i].exponent;
    column.powers.erase(column.powers.begin() + i);
  }
}

int degree_of(const Monomial& column) {
  int degree = 0;
  for (const Power& power : column.powers) degree += power.exponent;
  return degree;
}

}  // namespace

Design::Design(std::vector<NumericColumn> sources, std::vector<Coding> codings,
               std::vector<Monomial> columns, Basis basis)
    : sources_(std::move(sources)),
      codings_(std::move(codings)),
      columns_(std::move(columns)),
      basis_(std::move(basis)) {
  for (Monomial& column : columns_) normalize(column);
  find_lowered();
  find_runs();
}

Design Design::select(const std::vector<int>& columns) const {
  std::vector<Monomial> chosen;
  chosen.reserve(columns.size());
  for (const int position : columns) chosen.push_back(columns_.at(position));
  return {sources_, codings_, std::move(chosen)};
}

bool Design::has_intercept() const {
  return width() > 0 && columns_[0].powers.empty() && columns_[0].picks.empty();
}

int Design::lowered(int position, int source) const {
  int i = 0;
  while (columns_[position].powers[i].source != source) ++i;
  return lowered_[position][i];
}

double Design::row_cost() const {
  const double dense = count_of(dense_) + 1;
  const double runs = count_of(runs_);
  return 0.7 * dense + 0.025 * dense * dense + 0.6 * runs * (dense + runs + 2);
}

void Design::find_lowered() {
  centrable_.assign(width(), 1);
  lowered_.resize(width());
  // Only a column of less than the highest degree can be a lowered one. Those with and without
  // picks are counted apart.
  int highest[2] = {0, 0};
  const auto highest_like = [&](const Monomial& column) -> int& {
    return highest[column.picks.empty() ? 0 : 1];
  };
  for (const Monomial& column : columns_) {
    highest_like(column) = std::max(highest_like(column), degree_of(column));
  }
  std::map<Monomial, int> earlier;
  Monomial lower;
  for (int j = 0; j < width(); ++j) {
    for (int i = 0; i < count_of(columns_[j].powers); ++i) {
      lower = columns_[j];
      if (--lower.powers[i].exponent == 0) lower.powers.erase(lower.powers.begin() + i);
      const auto found = earlier.find(lower);
      if (found == earlier.end()) {
        centrable_[j] = 0;
        break;
      }
      lowered_[j].push_back(found->second);
    }
    if (centrable(j) && degree_of(columns_[j]) < highest_like(columns_[j]))
      earlier.emplace(columns_[j], j);
  }
}

void Design::find_runs() {
  std::map<std::pair<Monomial, bool>, std::vector<int>> families;
  for (int j = 0; j < width(); ++j) {
    const std::vector<Pick>& picks = columns_[j].picks;
    const auto indicates = [&](Pick pick) { return !codings_[pick.coding].columns.empty(); };
    if (picks.empty() || !std::all_of(picks.begin(), picks.end(), indicates) ||
        std::binary_search(basis_.swept.begin(), basis_.swept.end(), j)) {
      dense_.push_back(j);
      continue;
    }
    Monomial family = columns_[j];
    for (Pick& pick : family.picks) pick.column = 0;
    families[{std::move(family), centrable(j)}].push_back(j);
  }
  for (const auto& [family, members] : families) {
    if (count_of(members) <= kMaxDenseIndicators) {
      dense_.insert(dense_.end(), members.begin(), members.end());
      continue;
    }
    Run run{members[0], {}, {}};
    Index cells = 1;
    for (const Pick& pick : family.first.picks) {
      run.codings.push_back(pick.coding);
      cells *= codings_[pick.coding].width;
    }
    run.offsets.assign(cells, -1);
    for (const int j : members) {
      Index cell = 0;
      for (auto pick = columns_[j].picks.rbegin(); pick != columns_[j].picks.rend(); ++pick) {
        cell = cell * codings_[pick->coding].width + pick->column;
      }
      if (run.offsets[cell] < 0) {
        run.offsets[cell] = j - run.first;
      } else {
        dense_.push_back(j);  // A repeated column.
      }
    }
    runs_.push_back(std::move(run));
  }
  std::sort(dense_.begin(), dense_.end());
}

}  // namespace thetahat
