// Recomputes gradients from scratch in float64, where their rounding could change the verdict.
#pragma once

#include <span>

#include "qp/descent.h"

namespace widemargin::qp {

// Afterwards the extreme slopes, and so the violation and the levels, are those of float64.
void recheck_extremes(Run& run);

// Afterwards so is the slope of every variable that may be in a violating pair.
void recheck_violators(Run& run);

// Afterwards the objective is good to about `share` of itself.
void recheck_objective(Run& run, double share);

// Returns the largest error found, as a multiple of its variable's doubt.
double recompute(Run& run, std::span<const Index> positions);

// The rounding that remains in the violation even when it is computed from scratch in float64.
double residual_noise(const Run& run, const GroupExtremes& extremes);

}  // namespace widemargin::qp
