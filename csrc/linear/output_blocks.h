// A preconditioner for a problem of several outputs: each one's own block of Newton's matrix. On
// correlated columns it does far better than the diagonal.
#pragma once

#include <vector>

#include "dense/cholesky.h"
#include "linear/problem.h"

namespace widemargin::linear {

class OutputBlocks {
 public:
  // Whether there is room for them, and whether they are likely to repay their cost.
  static bool fit(const Problem& problem);
  static bool pay(const Problem& problem);

  // The problem must outlive this.
  explicit OutputBlocks(const Problem& problem) : problem_(problem), factors_(problem.outputs) {}

  // Sets an output's block to A' diag(weights) A + diag(ridge), with A the rows that are curved in
  // it. `ridge` covers all the unknowns. Different outputs may be set at once.
  void set(Index output, const Design& curved, const Vector& weights, const Vector& ridge);

  // values = the blocks' inverse times values. The loss ignores a shift that all outputs share, so
  // that part is only multiplied by `inverse_scale`. It is mostly rounding, which is largest in the
  // largest columns.
  void solve(Vector& values, const Vector& inverse_scale) const;

 private:
  const Problem& problem_;
  std::vector<dense::Cholesky> factors_;
};

}  // namespace widemargin::linear
