// The outer level: rounds of select, fill the block, run SMO, update the gradient and shrink.
#pragma once

#include "qp/run.h"

namespace widemargin::qp {

// Descends with kernel values of precision T. Ends with every gradient up to date, and with each
// variable's doubt raised by the rounding met on the way; the status is as that gradient has it.
template <class T>
Status descend(Run& run);

// The typical rounding error of a gradient is this, times roundoff, its row's roughness, and the
// root of the sum of (value * magnitude)^2. Roughness is a bound; errors are smaller and random.
constexpr double kTypicalShare = 0.25;

}  // namespace widemargin::qp
