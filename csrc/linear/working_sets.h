// The L1 penalty on wide data, by working sets of columns. Johnson and Guestrin, ICML 2015.
//
// Few weights end up nonzero, yet every Newton step reads whole rows. So the columns in use, and
// those with the largest dual weights, are copied out, and the problem is solved on them alone. A
// certificate on all the columns then either ends the fit or chooses the next set.
#pragma once

#include "linear/deadline.h"
#include "linear/loss.h"
#include "linear/problem.h"

namespace widemargin::linear {

// Goes on from the iterate, whose duals are feasible, and concludes it.
void solve_l1(const Problem& problem, const Loss& loss, const Options& options, Deadline& deadline,
              Iterate& iterate);

}  // namespace widemargin::linear
