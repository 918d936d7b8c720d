// What the descents and rechecks of one solve share.
#pragma once

#include "base/team.h"
#include "kernel/source.h"
#include "qp/problem.h"
#include "qp/state.h"

namespace widemargin::qp {

struct Workspace {
  State state;
  const Source& source;
  const Options& options;
  Team& team;
  bool wants_pilot = false;
  Counters counters{};
  Index steps = 0;
  bool started = false;        // K b of the starting point is in the gradient
  bool gradient_known = true;  // false if time ran out in the middle of an update
  double radius = 0;           // of the data in feature space, as far as seen
};

}  // namespace widemargin::qp
