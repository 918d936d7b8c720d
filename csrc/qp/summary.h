// Turns the end of a solve into a Solution, with its multipliers, objectives and duality gap.
#pragma once

#include "qp/workspace.h"

namespace widemargin::qp {

Solution summarise(const Workspace& work, Status status);

// For a solve whose time ended before its gradient was complete. The multipliers are estimated from
// the active variables, or if there are none from a sample of the rows, and the violation and
// objectives are NaN.
Solution summarise_unfinished(Workspace& work);

}  // namespace widemargin::qp
