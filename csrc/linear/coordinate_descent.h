// Dual coordinate descent with shrinking and momentum, for the L2 penalty. Hsieh et al., ICML 2008.
//
// It gives one row at a time its best duals. A pass needs no matrix, and few are enough where rows
// are far from parallel, as in text. Elsewhere it crawls, but still finds most rows that do not
// matter. A free intercept is a penalised one whose centre follows it after each pass.
#pragma once

#include "linear/loss.h"
#include "linear/problem.h"

namespace widemargin::linear {

// Goes on from the iterate's duals, for at most `steps` steps of as many visits as there are rows.
// True if it reached the tolerance, and has concluded the iterate.
bool solve_by_coordinate_descent(const Problem& problem, const Loss& loss, double tol, Index steps,
                                 Iterate& iterate);

}  // namespace widemargin::linear
