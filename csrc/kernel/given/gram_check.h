// Checks a precomputed kernel matrix, in one pass over it.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace widemargin {

struct GramCheck {
  bool sums_are_finite;  // if not, it holds NaN, infinity, or values whose sum overflows
  bool is_symmetric;     // as far as rounding to float32 can explain
};

// The matrix is dense and square.
GramCheck check_gram(const Matrix& gram, Team& team);

}  // namespace widemargin
