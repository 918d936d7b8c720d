// A better start for problems whose sums force many variables off zero.
//
// From an arbitrary start, nearly every such variable must be moved back and another moved out,
// each at the cost of a row of K. The solution of a small sample tells which ones to start with.
#pragma once

#include "qp/workspace.h"

namespace widemargin::qp {

// A rough solution of a sample of the problem; or an empty one, where that would not pay.
template <class T>
Expansion solve_pilot(const Workspace& work);

// Takes the gradient to be the pilot's. Gives each group's sum to the variables with the best
// slopes, and leaves the gradient of b = 0.
void follow_pilot(State& state, Team& team);

}  // namespace widemargin::qp
