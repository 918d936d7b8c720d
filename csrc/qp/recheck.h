// Recomputes gradients from scratch in float64, where their rounding could change the verdict.
#pragma once

#include <span>

#include "qp/workspace.h"

namespace widemargin::qp {

// Afterwards the extreme slopes, and so the violation and the multipliers, are those of float64.
void recheck_extremes(Workspace& work);

// Afterwards so is the slope of every variable that may be in a violating pair.
void recheck_violators(Workspace& work);

// Afterwards the objective is good to about `fraction` of itself.
void recheck_objective(Workspace& work, double fraction);

// Recomputes the gradients at these positions. Returns the largest error found, as a multiple of
// its variable's gradient_error.
double recompute(Workspace& work, std::span<const Index> positions);

}  // namespace widemargin::qp
