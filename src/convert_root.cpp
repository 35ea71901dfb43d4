#include "convert_root.h"

#include <algorithm>
#include <vector>

namespace thetahat {
namespace {

constexpr int kMaxBlock = 1 << 26;

bool stays_in_blocks(const BlockRoot& root) { return count_of(root.blocks) > 300; }

}  // namespace

SEXP to_r(BlockRoot root) {
  if (!stays_in_blocks(root)) {
    root.make_dense();
    return to_r(root.global);
  }
  for (int& block : root.blocks) ++block;
  return Rcpp::List::create(Rcpp::Named("global") = to_r(root.global),
                            Rcpp::Named("local") = to_r(root.local),
                            Rcpp::Named("blocks") = root.blocks);
}

SEXP covariance_to_r(const BlockRoot& root) {
  return stays_in_blocks(root) ? to_r(root) : SEXP(to_r(root.form_covariance()));
}

BlockRoot block_root_from_r(SEXP root) {
  BlockRoot result = {matrix_from_r(field(root, "global")), matrix_from_r(field(root, "local")),
                      Rcpp::as<std::vector<int>>(field(root, "blocks"))};
  const int size = count_of(result.blocks);
  const auto is_valid = [](int block) { return block >= 0 && block <= kMaxBlock; };
  check_consistent(result.global.rows() == size && result.local.rows() == size &&
                       std::all_of(result.blocks.begin(), result.blocks.end(), is_valid),
                   "A covariance");
  for (int& block : result.blocks) --block;
  return result;
}

}  // namespace thetahat
