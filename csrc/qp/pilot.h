// A start from the solution of a small sample, which tells which variables belong at their bounds.
//
// Where the sums force many variables off zero, nearly every one of an arbitrary start must be
// moved back and another moved out, each at the cost of a row of K. Where the start is zero, a
// pilot costs a quarter more kernel values and saves three rounds in four, which pays if the source
// is remote.
#pragma once

#include "qp/workspace.h"

namespace widemargin::qp {

struct Pilot {
  Expansion expansion;  // empty if it tells too little
  double multiplier = 0;
};

// `arbitrary_start` is the problem's.
bool wants_pilot(const Workspace& work, bool arbitrary_start);

// A rough solution of a sample of the problem. A large sample has a pilot of its own.
template <class T>
Pilot solve_pilot(const Workspace& work);

// Takes the gradient to be the pilot's, and leaves that of b = 0. From zero, the variables whose
// slopes lie beyond the pilot's `multiplier` go to their bounds. What a group's sum then lacks goes
// to those with the best slopes.
void follow_pilot(State& state, double multiplier, Team& team);

}  // namespace widemargin::qp
