// Changes a group's sum by the moves that the gradient says cost least.
#pragma once

#include "qp/state.h"

namespace widemargin::qp {

// Adds `missing`, which must be within reach. All but one of the variables that move end at a bound
// or at zero. The gradient stays as it is.
void shift_sum(State& state, int group, CompensatedSum missing, Team& team);

}  // namespace widemargin::qp
