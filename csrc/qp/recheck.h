// Recomputes gradients from scratch in float64, where their rounding could change the verdict.
// A recheck returns false if it was given up for lack of time; what it has done still stands.
#pragma once

#include <optional>
#include <span>

#include "qp/workspace.h"

namespace widemargin::qp {

// Afterwards the extreme slopes, and so the violation and the multipliers, are those of float64.
bool recheck_extremes(Workspace& work);

// Afterwards so is the slope of every variable that may be in a violating pair.
bool recheck_violators(Workspace& work);

// Afterwards the objective is good to about `fraction` of itself.
bool recheck_objective(Workspace& work, double fraction);

// Recomputes the gradients at these positions. Returns the largest error found, as a multiple of
// its variable's gradient_error; or nothing if time ran out, which it never does in the first 256.
std::optional<double> recompute(Workspace& work, std::span<const Index> positions);

}  // namespace widemargin::qp
