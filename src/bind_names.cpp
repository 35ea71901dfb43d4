// The names in an R expression. Every fit asks for them several times.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "convert.h"

namespace {

class NameFinder {
 public:
  std::vector<SEXP> variables;
  std::vector<SEXP> functions;

  void visit(SEXP expression) {
    if (TYPEOF(expression) == SYMSXP) {
      if (expression != R_MissingArg && !holds(bound_, expression)) note(variables, expression);
    } else if (TYPEOF(expression) == EXPRSXP) {
      for (R_xlen_t i = 0; i < Rf_xlength(expression); ++i) visit(VECTOR_ELT(expression, i));
    } else if (TYPEOF(expression) == LANGSXP) {
      if (++depth_ > kMaxDepth) Rcpp::stop("The expression is nested too deeply.");
      visit_call(CAR(expression), CDR(expression));
      --depth_;
    }
  }

 private:
  static constexpr int kMaxDepth = 10000;

  static bool holds(const std::vector<SEXP>& names, SEXP name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  }

  static void note(std::vector<SEXP>& names, SEXP name) {
    if (!holds(names, name)) names.push_back(name);
  }

  void visit_each(SEXP arguments) {
    for (; arguments != R_NilValue; arguments = CDR(arguments)) visit(CAR(arguments));
  }

  void visit_call(SEXP head, SEXP arguments) {
    const char* name = TYPEOF(head) == SYMSXP ? CHAR(PRINTNAME(head)) : "";
    const auto is = [name](const char* other) { return std::strcmp(name, other) == 0; };
    if (is("::") || is(":::")) return;
    if (is("$") || is("@")) {
      visit(CAR(arguments));
    } else if (is("function") && Rf_isList(CAR(arguments))) {
      const std::size_t outer = bound_.size();
      for (SEXP formal = CAR(arguments); formal != R_NilValue; formal = CDR(formal)) {
        bound_.push_back(TAG(formal));
      }
      visit_each(CAR(arguments));
      visit(CADR(arguments));
      bound_.resize(outer);
    } else {
      const bool syntax =
          is("list") || is("I") ||
          (name[0] != 0 && name[1] == 0 && std::strchr("~+-*/^:([", name[0]) != nullptr);
      if (TYPEOF(head) != SYMSXP) {
        visit(head);
      } else if (!syntax) {
        note(functions, head);
      }
      visit_each(arguments);
    }
  }

  std::vector<SEXP> bound_;
  int depth_ = 0;
};

SEXP names_of(const std::vector<SEXP>& symbols) {
  SEXP names = Rf_allocVector(STRSXP, static_cast<R_xlen_t>(symbols.size()));
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) SET_STRING_ELT(names, i, PRINTNAME(symbols[i]));
  return names;
}

}  // namespace

// The distinct names that are used as variables or, if `functions`, that are called.
// [[Rcpp::export(rng = false)]]
SEXP cpp_expression_names(SEXP expression, bool functions) {
  NameFinder finder;
  finder.visit(expression);
  return names_of(functions ? finder.functions : finder.variables);
}

// The distinct variables of a list of frozen terms.
// [[Rcpp::export(rng = false)]]
SEXP cpp_term_variables(const Rcpp::List& terms) {
  NameFinder finder;
  for (R_xlen_t k = 0; k < Rf_xlength(terms); ++k) {
    finder.visit(thetahat::field(VECTOR_ELT(terms, k), "expression"));
  }
  return names_of(finder.variables);
}

// The numbers of the terms, slots and externals in a list of code and in the `shared` code that it
// uses: see R/model-translate.R.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_code_numbers(SEXP codes, const Rcpp::List& shared) {
  NameFinder finder;
  for (SEXP code : Rcpp::List(codes)) finder.visit(code);
  std::vector<int> terms;
  std::vector<int> slots;
  std::vector<int> externals;
  // Visiting shared code lengthens the list.
  for (std::size_t i = 0; i < finder.variables.size(); ++i) {  // NOLINT(modernize-loop-convert)
    const char* name = CHAR(PRINTNAME(finder.variables[i]));
    if (name[0] != '.' || name[1] == '\0') continue;
    const auto number = static_cast<int>(std::strtol(name + 2, nullptr, 10));
    if (name[1] == 'c') terms.push_back(number);
    if (name[1] == 'p') slots.push_back(number);
    if (name[1] == 'e') externals.push_back(number);
    if (name[1] == 's' && number >= 1 && number <= Rf_xlength(shared)) {
      finder.visit(VECTOR_ELT(shared, number - 1));
    }
  }
  return Rcpp::List::create(Rcpp::Named("terms") = terms, Rcpp::Named("slots") = slots,
                            Rcpp::Named("externals") = externals);
}
