// Dual coordinate descent for the L2 penalty (Hsieh et al., ICML 2008), with shrinking, momentum
// and a preconditioner. This is its schedule; dual_passes.h has the passes.
//
// A pass needs no matrix, and few are enough where rows are far from parallel, as in text. With
// many noisy rows for each unknown it crawls, but still finds most of the rows that do not matter.
#pragma once

#include "linear/deadline.h"
#include "linear/loss.h"
#include "linear/problem.h"

namespace widemargin::linear {

// Goes on from the iterate's duals. An epoch is as many visits as there are rows, and one for each
// output counts as a step. True if it reached the tolerance, and has concluded the iterate.
bool solve_by_coordinate_descent(const Problem& problem, const Loss& loss, double tol,
                                 Index most_epochs, Deadline& deadline, Iterate& iterate);

}  // namespace widemargin::linear
