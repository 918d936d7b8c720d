// When a hard margin is so thin beside the data that there is said to be none.
#pragma once

#include "linear/problem.h"

namespace widemargin::linear {

class Separability {
 public:
  // Nothing is ruled out unless the problem is a hard one.
  explicit Separability(const Problem& problem);

  // Given that no model shorter than this gives every row a margin of 1.
  [[nodiscard]] bool is_ruled_out(double norm_bound) const;
  // Whether the rows are far longer than the extent that the margin is judged by.
  [[nodiscard]] bool has_large_columns() const;

 private:
  bool hard_;
  double radius_ = 0;  // the length of the longest row
  double extent_ = 0;
};

}  // namespace widemargin::linear
