// The outer level: rounds of select, fill the block, run SMO, update the gradient and shrink.
#pragma once

#include "base/team.h"
#include "kernel/source.h"
#include "qp/problem.h"
#include "qp/state.h"

namespace widemargin::qp {

// What the descents of one solve share.
struct Run {
  State state;
  const Source& source;
  const Options& options;
  Team& team;
  Counters counters{};
  Index steps = 0;
  bool started = false;        // K b of the starting point is in the gradient
  bool gradient_known = true;  // false if time ran out in the middle of an update
  double radius = 0;           // of the data in feature space, as far as seen
};

// Descends with kernel values of precision T. Ends with every gradient up to date, and with each
// variable's doubt raised by the rounding met on the way; the status is as that gradient has it.
template <class T>
Status descend(Run& run);

// Any w that fits every row of a cone problem is at least this long: gain(b) <= |w| sqrt(b'Kb).
double norm_bound(const Run& run, Index active);

// The typical rounding error of a gradient is this, times roundoff, its row's roughness, and the
// root of the sum of (value * magnitude)^2. Roughness is a bound; errors are smaller and random.
constexpr double kTypicalShare = 0.25;

}  // namespace widemargin::qp
