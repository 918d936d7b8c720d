// Bounds on the margin, from any feasible b. They prove that there is none to find.
#pragma once

#include "qp/run.h"

namespace widemargin::qp {

// Any w that fits every row of a cone problem is at least this long: gain(b) <= |w| sqrt(b'Kb).
double norm_bound(const Run& run, Index active);

// Whether that leaves a margin too thin to count.
bool is_inseparable(const Run& run, double norm_bound);

// In nu classification, sqrt(b'Kb) / |b|_1 is half a distance between the classes' reduced hulls,
// and so bounds the margin. Every gradient must be up to date.
bool has_no_margin(const Run& run);

}  // namespace widemargin::qp
