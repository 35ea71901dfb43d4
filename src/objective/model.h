// A model as the core sees it: expressions over columns and slots, and the rows that they run on.
#ifndef THETAHAT_OBJECTIVE_MODEL_H_
#define THETAHAT_OBJECTIVE_MODEL_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/rows.h"
#include "base/types.h"
#include "expr/graph.h"

namespace thetahat {

class Design;

// A run of the parameter vector, and how it gives each row one value. Two indexed slots may share a
// run, as in skill[home] - skill[away].
struct Slot {
  enum class Kind { kScalar, kIndexed, kLinear };

  Kind kind = Kind::kScalar;
  int offset = 0;
  int size = 1;
  bool held = false;  // Fixed: its derivatives are taken as 0, even where they do not exist.
  int index = -1;     // If indexed, a number that slots with the same index and levels share.
};

// What one slot needs of the data.
struct SlotData {
  const int* codes = nullptr;  // An indexed slot's level on each row, from 1.
  std::shared_ptr<const Design> design;
};

// Fills `values` with an external's value on every row of the data. It is called on the thread that
// calls the objective, so a model with externals must not be fitted inside a parallel run.
using ExternalValues =
    std::function<void(const CallbackNode&, const double* theta, Vector& values)>;

// Borrowed data, cheap to copy. A group or a resample is a copy with another view, and a simulated
// response is a copy with another column. Columns are indexed by row of the data, not of the view.
struct Rows {
  RowView view;
  std::vector<const double*> columns;
  std::vector<SlotData> slots;
  ExternalValues externals;
};

// One formula of a model: its expressions, by the names that R gave them, on its usable rows.
struct Part {
  std::map<std::string, Expr> expressions;
  Rows rows;

  bool has(const std::string& name) const { return expressions.count(name) > 0; }
  Expr operator[](const std::string& name) const { return expressions.at(name); }
};

// Building expressions changes the graph, so compile all that is needed before threads start.
struct Model {
  std::shared_ptr<Graph> graph;
  std::vector<Slot> slots;
  int dimension = 0;
  std::vector<Part> parts;

  Expr slot(int index) const {
    return graph->slot(index, slots[index].kind != Slot::Kind::kScalar);
  }
};

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_MODEL_H_
