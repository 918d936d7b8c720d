// Mends duals for the few columns that are on a far larger scale than the rest, such as a
// timestamp.
//
// The least error in the duals throws such a column's dual weight far from the model's weight, and
// spoils the dual objective. An equally small change, made for the purpose, puts it right.
#pragma once

#include "linear/problem.h"

namespace widemargin::linear {

inline bool can_repair(const Problem& problem) {
  return problem.design.stored() != nullptr && !problem.l1;
}

// Keeps the duals feasible, and a free intercept balanced.
// False, and the duals are then of no use, unless a few columns hold most of the distance from the
// dual weights to the model, and the duals have room to mend those.
bool repair_large_columns(const Problem& problem, const Vector& model, const Vector& dual_weights,
                          Vector& duals);

}  // namespace widemargin::linear
