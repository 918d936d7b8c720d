// The outer level: rounds of select, fill the block, run SMO, update the gradient and shrink.
#pragma once

#include "qp/workspace.h"

namespace widemargin::qp {

// Descends with kernel values of precision T. Ends with every gradient up to date, time allowing,
// and its gradient_error raised by the rounding met on the way. The status is judged by those
// gradients.
template <class T>
Status descend(Workspace& work);

}  // namespace widemargin::qp
