// A feasible starting point, from nothing or from an earlier solution.
#pragma once

#include "qp/problem.h"

namespace widemargin {

// Moves the values of one group into their boxes, then changes as few as it can to give them the
// sum `wanted`, which must be within reach.
void make_feasible(qp::Problem& problem, int group, double wanted);

}  // namespace widemargin
