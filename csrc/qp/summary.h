// Turns the end of a run into a Solution, with its levels, objectives and duality gap.
#pragma once

#include "qp/descent.h"

namespace widemargin::qp {

Solution summarise(const Run& run, Status status);

// For a run whose time ended before its gradient was complete. The levels are estimated from a
// sample of the rows, and the violation and objectives are NaN.
Solution summarise_unfinished(Run& run);

}  // namespace widemargin::qp
