// The variance behind gamma="scale".
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace widemargin {

// Of all entries of `data`, each row counted `weights[row]` times. Dense and sparse forms of one
// matrix give the same bits.
double weighted_variance(const Matrix& data, const double* weights, Team& team);

}  // namespace widemargin
