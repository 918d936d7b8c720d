// A feasible starting point, from nothing or from an earlier solution.
#pragma once

#include "base/math.h"
#include "base/team.h"
#include "qp/problem.h"

namespace widemargin::qp {

// Moves the values of one group into their boxes, then changes as few as it can to give them the
// sum `wanted`, which must be within reach.
void make_feasible(Problem& problem, int group, double wanted, Team& team);

// Moves the value toward `limit` by as much of `missing` as fits. A rounding error moves nothing
// off a bound or short of one; that is what is small beside both the room and, unless it is zero,
// the `sum` that `missing` is left of.
void absorb(double& value, double limit, double sum, CompensatedSum& missing);

}  // namespace widemargin::qp
