// Chooses the method for a linear problem from the shape of its data, and runs it.
#pragma once

#include "linear/problem.h"

namespace widemargin::linear {

// The iterate holds any start, which is dropped if it is worse than zero. `nonzeros` is the mean
// for a row, so that the choice is the same for dense and sparse storage.
void solve(const Problem& problem, double nonzeros, Options options, Iterate& iterate);

}  // namespace widemargin::linear
