// The decision values of a linear model.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace widemargin::linear {

// scores = queries * coefficients', for dense float64 coefficients.
void score(const Matrix& queries, const Matrix& coefficients, double* scores, Team& team);

}  // namespace widemargin::linear
