// Checks rows against a model: who violates a margin, and what they add to the duality gap.
#pragma once

#include "base/matrix.h"
#include "base/team.h"
#include "partitioned/loss.h"

namespace widemargin::partitioned {

// A kernel model's dual coefficients b. Without them, every row counts as having b = 0.
struct Coefficients {
  Matrix values;                   // CSR, problems by support vectors; or no rows
  const Index* support = nullptr;  // the vectors' numbers in the whole data
  const double* intercepts = nullptr;
};

// One problem's evidence from some rows. The slopes are those of qp/state.h.
struct GapSums {
  double dual;  // their part of the dual objective
  double gap;   // and of the duality gap
  double least_raise;
  double greatest_lower;
};

// `scores` is rows by problems. Writes each row's greatest excess in any problem, which is minus
// infinity if it has no weight, and each problem's sums.
void check_rows(const Loss* losses, Index problems, const Batch& batch, const double* scores,
                const Coefficients& coefficients, double* excesses, GapSums* sums, Team& team);

}  // namespace widemargin::partitioned
