// The decision values of a linear model, in one pass over rows that nobody has checked.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace widemargin::linear {

// scores = queries * coefficients' + intercepts, rows by outputs. The coefficients are float64, and
// are read in place if they are dense and by columns. Sparse queries need not be sorted, and have
// row_start[rows] entries.
//
// False if the indices of sparse queries are out of range or a score is not finite, as it never is
// for a row that is not. The scores are then of no use.
bool score(const Matrix& queries, const Matrix& coefficients, const double* intercepts,
           double* scores, Team& team);

}  // namespace widemargin::linear
