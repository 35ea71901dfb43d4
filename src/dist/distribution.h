// A probability distribution, as expressions in its arguments. Names, defaults and
// parameterisations are those of R's stats package. To add one: a file here, a line in registry.cpp
// and a row in the table of tests/testthat/test-distributions.R.
#ifndef THETAHAT_DIST_DISTRIBUTION_H_
#define THETAHAT_DIST_DISTRIBUTION_H_

#include <string_view>
#include <utility>
#include <vector>

#include "base/random.h"
#include "expr/functions.h"

namespace thetahat {

// The values that an argument may take.
enum class Domain { kReal, kPositive, kUnit, kCount };

struct Argument {
  const char* name;
  Domain domain;
  double preset = kNaN;  // The default, or NaN if there is none.
};

// An end of the support: a number, or else the argument in this position.
struct SupportEnd {
  double value;
  int argument = -1;
};

enum class Values {
  kClosed,  // Continuous, and the ends of the support can be observed.
  kOpen,    // Continuous, but the density at an end is 0 or infinite for most arguments.
  kWhole
};

struct Signature {
  const char* key;    // Unique: "gamma_scale".
  const char* name;   // What follows the d in R, shared by parameterisations: "gamma".
  const char* title;  // For a sentence: "gamma".
  std::vector<Argument> arguments;
  int centre;  // The argument that usually carries a regression.
  Values values = Values::kClosed;
  SupportEnd lower = {-kInfinity};
  SupportEnd upper = {kInfinity};
};

// What starting values are made from. The logs are those of the positive values, and no measure of
// spread is 0.
struct SampleSummary {
  double mean, variance, log_mean, log_variance, least, greatest, median, median_deviation;
};

// A probability with its complement, so that both tails keep their digits.
struct Tails {
  Expr below;
  Expr above;
};

// The expressions assume that each argument is in its domain and `y` inside the support. Those of
// dist/checked.h do not.
class Distribution {
 public:
  using Arguments = const Expr*;

  explicit Distribution(Signature signature) : signature_(std::move(signature)) {}
  virtual ~Distribution() = default;

  const Signature& signature() const { return signature_; }
  int arity() const { return count_of(signature_.arguments); }

  virtual Expr log_density(Expr y, Arguments a) const = 0;
  virtual Expr log_cdf(Expr y, Arguments a) const = 0;       // log P(Y <= y)
  virtual Expr log_survival(Expr y, Arguments a) const = 0;  // log P(Y > y)
  virtual Expr quantile(Tails p, Arguments a) const = 0;

  // NaN or infinite where they do not exist.
  virtual Expr mean(Arguments a) const = 0;
  virtual Expr variance(Arguments a) const = 0;

  // Rough arguments for a sample. `known` has the typical value of each argument that is not
  // estimated, and NaN for the others.
  virtual Vector guess(const SampleSummary& sample, const Vector& known) const = 0;

  // NaN where an argument is outside its domain.
  double draw(RandomStream& stream, const double* a) const;

 private:
  virtual double draw_valid(RandomStream& stream, const double* a) const = 0;

  Signature signature_;
};

const std::vector<const Distribution*>& distributions();

// Null if there is none.
const Distribution* find_distribution(std::string_view key);

}  // namespace thetahat

#endif  // THETAHAT_DIST_DISTRIBUTION_H_
