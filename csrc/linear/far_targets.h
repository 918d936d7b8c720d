// Regression where a few targets are far beyond the others, as codes for missing values are.
//
// Under a loss that is not squared, such a row pulls no harder than any other outside the tube. But
// its loss dwarfs the rest of the objective, so that any model at all is within a relative `tol`.
// Drawing its target in takes only a constant from the objective, as long as the row stays outside.
#pragma once

#include "linear/problem.h"

namespace widemargin::linear {

// As solve(), but first with any such targets drawn in. It leaves the problem as it was.
void solve_with_far_targets(Problem& problem, double nonzeros, const Options& options,
                            Iterate& iterate);

}  // namespace widemargin::linear
