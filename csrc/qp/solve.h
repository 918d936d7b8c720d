// Solves a Problem: the bulk in float32 where rounding allows, and the verdict in float64.
#pragma once

#include "base/team.h"
#include "kernel/source.h"
#include "qp/problem.h"

namespace widemargin::qp {

Solution solve(Problem problem, const Source& source, const Options& options, Team& team);

}  // namespace widemargin::qp
