// Passes over the rows of a Crammer-Singer problem; linear/simplex_loss.cpp has the maths.
//
// Each lane takes a row. Ranges are multiples of kPadding.
#pragma once

#include "base/index.h"
#include "simd/hinge.h"

namespace widemargin::simd {

// The scratch that a pass needs for each class: the widest vector.
constexpr Index kScratchPerClass = 8;

struct SimplexTerms {
  Index classes;
  Index stride;       // from one class to the next, in the arrays of a RowState
  const double* own;  // each row's class
  const double* cost;
  double own_bound;  // on the dual of that class; the others' is zero
};

// The first three are as in HingePasses.
struct SimplexPasses {
  Derivatives (*derivatives)(const SimplexTerms&, const RowState&, const double* rate, double step,
                             Index begin, Index end, double* scratch);
  void (*advance)(const SimplexTerms&, const RowState&, const double* rate, double step,
                  Index begin, Index end, double* scratch);
  LossSums (*measure)(const SimplexTerms&, const RowState&, Index begin, Index end);

  // Replaces one row's points, of which the first is its own class's, by their duals.
  void (*project)(double* points, Index count, double smoothing, double own_bound);
};

}  // namespace widemargin::simd
