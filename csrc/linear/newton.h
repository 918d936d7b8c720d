// The method of multipliers, with Newton steps.
//
// A round minimises the objective with a smoothed loss (loss.h), which is piecewise quadratic in
// the model. It then centres the smoothing on the duals that it found, and narrows it. That is the
// proximal point method on the dual, so it converges without the smoothing going to zero, and its
// duals lie exactly on their bounds. Only rows whose duals are off their bounds enter a step's
// equations, and once those rows are the right ones, the rounds solve exactly for them. A squared
// loss is smooth already, and is smoothed only at first, when C is large.
#pragma once

#include "linear/deadline.h"
#include "linear/loss.h"
#include "linear/penalty.h"
#include "linear/problem.h"

namespace widemargin::linear {

// A gap pins the model only to its square root, so below this tolerance the last round is finished.
constexpr double kTightTolerance = 1e-8;

// Goes on from the iterate, whose duals are feasible, and concludes it.
void solve_by_newton(const Problem& problem, const Loss& loss, Penalty& penalty,
                     const Options& options, Deadline& deadline, Iterate& iterate);

}  // namespace widemargin::linear
