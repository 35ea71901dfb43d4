#include "convert_model.h"

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "convert_design.h"
#include "dist/calls.h"
#include "dist/logs.h"
#include "errors/whitened_values.h"
#include "expr/function_table.h"
#include "expr/structure.h"
#include "linear/design.h"

namespace thetahat {
namespace {

bool is_list_or_null(SEXP value) { return Rf_isNull(value) || TYPEOF(value) == VECSXP; }

bool share_an_index(SEXP first, SEXP second) {
  const auto same = [&](const char* name) {
    return R_compute_identical(field(first, name), field(second, name), 0) == TRUE;
  };
  return same("index") && same("levels");
}

// One of a model's `slots`.
Slot slot_from_r(SEXP slot, SEXP slots, int dimension) {
  const auto kind = Rcpp::as<std::string>(field(slot, "kind"));
  Slot result;
  if (kind == "indexed") {
    result.kind = Slot::Kind::kIndexed;
    result.index = 0;
    while (!share_an_index(slot, VECTOR_ELT(slots, result.index))) ++result.index;
  }
  if (kind == "linear") result.kind = Slot::Kind::kLinear;
  result.offset = Rf_asInteger(field(slot, "offset"));
  result.size = Rf_asInteger(field(slot, "size"));
  result.held = Rf_asLogical(field(slot, "held")) == TRUE;
  check_consistent(result.offset >= 0 && result.size >= 0 &&
                       Index{result.offset} + result.size <= dimension &&
                       (result.kind != Slot::Kind::kScalar || result.size == 1),
                   "A parameter");
  return result;
}

SlotData slot_data_from_r(SEXP from, const Slot& slot, Index row_count) {
  SlotData data;
  if (SEXP codes = field(from, "codes"); !Rf_isNull(codes)) {
    check_consistent(TYPEOF(codes) == INTSXP && Rf_xlength(codes) == row_count, "An index");
    data.codes = INTEGER_RO(codes);
  }
  if (SEXP design = field(from, "bound"); !Rf_isNull(design)) {
    data.design = std::make_shared<const Design>(design_from_r(design));
    check_consistent(data.design->width() == slot.size && bound_rows(design) == row_count,
                     "A submodel");
  }
  return data;
}

// Throws unless the part has the columns, designs, levels and callback that its expressions read.
void check_part_data(const Part& part, const Model& model) {
  std::vector<Expr> roots;
  roots.reserve(part.expressions.size());
  for (const auto& named : part.expressions) roots.push_back(named.second);
  if (roots.empty()) return;
  const Flags needed = nodes_needed(roots);
  for (int id = 0; id < count_of(needed); ++id) {
    if (!needed[id]) continue;
    const Node& node = model.graph->node(id);
    if (node.kind == NodeKind::kColumn) {
      check_consistent(part.rows.columns[node.index] != nullptr, "A column");
    } else if (node.kind == NodeKind::kExternal) {
      check_consistent(part.rows.externals != nullptr, "A function");
    }
  }
  const Flags used = slots_used(roots, count_of(model.slots));
  for (int k = 0; k < count_of(model.slots); ++k) {
    const Slot& slot = model.slots[k];
    const SlotData& data = part.rows.slots[k];
    if (!used[k] || slot.kind == Slot::Kind::kScalar) continue;
    if (slot.kind == Slot::Kind::kLinear) {
      check_consistent(data.design != nullptr, "A submodel");
      continue;
    }
    check_consistent(data.codes != nullptr, "An index");
    bool are_valid = true;
    for (Index i = 0; i < part.rows.view.size; ++i) {
      const int code = data.codes[part.rows.view[i]];
      are_valid &= code >= 1 && code <= slot.size;
    }
    check_consistent(are_valid, "The level of an index");
  }
}

// See matrix_innovations() in R.
ExternalValues whitened_from_r(SEXP callback, const std::vector<Slot>& slots) {
  const auto inner = std::make_shared<const ModelFromR>(field(callback, "bound"));
  const RowView rows = inner->model().parts.at(0).rows.view;
  Matrix factor = matrix_from_r(field(callback, "factor"));
  check_consistent(factor.rows() == rows.size && factor.columns() == rows.size, "`cov`");
  const auto whitened = std::make_shared<WhitenedValues>(inner->model(), std::move(factor));
  return [inner, rows, whitened, slots](const CallbackNode& call, const double* theta,
                                        Vector& values) {
    std::vector<int> parameters = call.derivative;
    for (int& parameter : parameters) parameter = slots.at(parameter).offset;
    const double* found = whitened->at(theta, parameters);
    values.resize(inner->total_rows());
    for (Index i = 0; i < rows.size; ++i) values[rows[i]] = found[i];
  };
}

ExternalValues callback_from_r(SEXP callback, const Model& model, Index row_count) {
  if (Rf_isNull(callback)) return nullptr;
  if (TYPEOF(callback) == VECSXP) return whitened_from_r(callback, model.slots);
  const int dimension = model.dimension;
  return [callback, dimension, row_count](const CallbackNode& call, const double* theta,
                                          Vector& values) {
    Rcpp::IntegerVector slots(call.derivative.begin(), call.derivative.end());
    for (int& slot : slots) ++slot;
    const Rcpp::Function evaluate(callback);
    const Rcpp::NumericVector result =
        evaluate(call.call + 1, slots, Rcpp::NumericVector(theta, theta + dimension));
    check_consistent(result.size() == row_count, "The value of a function");
    values.assign(result.begin(), result.end());
  };
}

}  // namespace

ModelFromR::ModelFromR(SEXP bound)
    : bound_(bound), total_rows_(bound_rows(bound)), shared_(Rf_xlength(field(bound, "shared"))) {
  model_.graph = std::make_shared<Graph>();
  model_.dimension = Rf_asInteger(field(bound, "dimension"));
  check_consistent(model_.dimension >= 0, "The number of coefficients");
  for (const char* name : {"slots", "columns", "parts", "shared", "externals"}) {
    check_consistent(is_list_or_null(field(bound, name)), "A part of the model");
  }
  Rows rows;
  for (SEXP slot : Rcpp::List(field(bound, "slots"))) {
    model_.slots.push_back(slot_from_r(slot, field(bound, "slots"), model_.dimension));
    rows.slots.push_back(slot_data_from_r(slot, model_.slots.back(), total_rows_));
  }
  for (SEXP column : Rcpp::List(field(bound, "columns"))) {
    rows.columns.push_back(doubles_from_r(column, total_rows_));
  }
  for (SEXP from : Rcpp::List(field(bound, "parts"))) {
    Part& part = model_.parts.emplace_back();
    part.rows = rows;
    part.rows.view = views_.emplace_back(field(from, "index"), total_rows_).view();
    part.rows.externals = callback_from_r(field(from, "callback"), model_, total_rows_);
    SEXP expressions = field(from, "expressions");
    check_consistent(is_list_or_null(expressions), "A formula");
    SEXP names = Rf_getAttrib(expressions, R_NamesSymbol);
    for (R_xlen_t k = 0; k < Rf_xlength(names); ++k) {
      part.expressions[CHAR(STRING_ELT(names, k))] = read_known(VECTOR_ELT(expressions, k));
    }
    check_part_data(part, model_);
  }
  check_consistent(!model_.parts.empty(), "The list of formulas");
}

Expr ModelFromR::read(SEXP code) {
  recent_ = {};  // R may have put other code at those addresses.
  return read_known(code);
}

Expr ModelFromR::read_known(SEXP code) {
  auto& place = recent_[reinterpret_cast<std::uintptr_t>(code) % recent_.size()];
  if (place.first == code) return place.second;
  const Expr result = TYPEOF(code) == SYMSXP    ? read_symbol(CHAR(PRINTNAME(code)))
                      : TYPEOF(code) == LANGSXP ? read_call(code)
                                                : model_.graph->constant(Rcpp::as<double>(code));
  place = {code, result};
  return result;
}

Expr ModelFromR::read_symbol(const char* name) {
  const char kind = name[0] == '.' ? name[1] : '\0';
  const int index = kind != '\0' ? static_cast<int>(std::strtol(name + 2, nullptr, 10)) - 1 : -1;
  const auto is = [&](char requested, const char* list) {
    return kind == requested && index >= 0 && index < Rf_xlength(field(bound_, list));
  };
  if (is('c', "columns")) return model_.graph->column(index);
  if (is('p', "slots")) return model_.slot(index);
  if (is('s', "shared")) {
    if (shared_[index].graph == nullptr) {
      // Shared code uses only what comes before it, so reading it cannot recurse without end.
      check_consistent(index < shared_limit_, "A subexpression");
      const int outer_limit = std::exchange(shared_limit_, index);
      shared_[index] = read_known(VECTOR_ELT(field(bound_, "shared"), index));
      shared_limit_ = outer_limit;
    }
    return shared_[index];
  }
  if (!is('e', "externals")) Rcpp::stop("The engine has no value called %s.", name);
  CallbackNode call;
  call.call = index;
  SEXP slots = field(VECTOR_ELT(field(bound_, "externals"), index), "slots");
  call.slots = positions_from_r(slots, count_of(model_.slots));
  return model_.graph->external(call);
}

Expr ModelFromR::read_call(SEXP call) {
  const char* name = TYPEOF(CAR(call)) == SYMSXP ? CHAR(PRINTNAME(CAR(call))) : "";
  std::vector<Expr> arguments;
  arguments.reserve(Rf_length(call));
  for (SEXP rest = CDR(call); rest != R_NilValue; rest = CDR(rest)) {
    arguments.push_back(read_known(CAR(rest)));
  }
  if (std::string_view(name) == "log" && arguments.size() == 1 && holds_density(arguments[0])) {
    return stable_log(arguments[0]);
  }
  const NamedFunction* function = find_function(name, count_of(arguments));
  const Expr result =
      function != nullptr ? function->build(arguments.data()) : call_distribution(name, arguments);
  if (result.graph == nullptr) Rcpp::stop("The engine has no function called %s.", name);
  return result;
}

}  // namespace thetahat
