#include <string>
#include <vector>

#include "base/instruction_set.h"
#include "convert.h"

using thetahat::InstructionSet;

// [[Rcpp::export(rng = false)]]
int cpp_available_cores() { return thetahat::available_cores(); }

// The names of the kernels that this processor can run, the best last.
// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_available_kernels() {
  std::vector<std::string> names = {"baseline", "avx2", "avx512"};
  names.resize(static_cast<int>(thetahat::best_instruction_set()) + 1);
  return names;
}

// [[Rcpp::export(rng = false)]]
void cpp_use_kernels(const std::string& name) {
  thetahat::use_instruction_set(name == "avx512" ? InstructionSet::kAvx512
                                : name == "avx2" ? InstructionSet::kAvx2
                                                 : InstructionSet::kBaseline);
}
