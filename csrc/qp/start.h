// A feasible starting point, from nothing or from an earlier solution.
#pragma once

#include "base/math.h"
#include "base/team.h"
#include "qp/problem.h"

namespace widemargin::qp {

// Moves the values of one group into their boxes, then changes as few as it can to give them the
// sum `wanted`, which must be within reach.
void make_feasible(Problem& problem, int group, double wanted, Team& team);

// Moves the value toward `limit` by as much of `missing` as fits.
void absorb(double& value, double limit, CompensatedSum& missing);

}  // namespace widemargin::qp
