// Passes over the rows of a linear problem with one output; linear/loss.h has the maths.
//
// A row's dual is a ramp in its point z: clamp(shrink(z, epsilon) / (smoothing + damping)).
// Ranges are multiples of kPadding.
#pragma once

#include "base/index.h"

namespace widemargin::simd {

// The loss of each row, as in linear/problem.h.
struct HingeTerms {
  const double* target;
  const double* cost;
  const double* low;
  const double* high;
  double epsilon;
  double damping;
};

// The arrays that change with the model, one value for each row and output.
struct RowState {
  double* point;      // z = residual + smoothing * centre
  double* centre;     // the duals that the smoothing pulls toward
  double* duals;      // a
  double* change;     // of cost * dual, in the last move
  double* curvature;  // the cost where the dual is off its bounds, and else zero
  double smoothing;
};

// The first two derivatives of a function along a line.
struct Derivatives {
  double slope;
  double curvature;
};

struct LossSums {
  double loss;
  double dual_term;       // the dual objective, but for the penalty's part
  double dual_term_size;  // the sum of its terms' sizes, which sets its rounding
  double shift;           // the sum of cost * (dual - centre)^2
  double worst;           // the largest error of a row
};

struct HingePasses {
  // The smoothed loss at the points z - step * rate, as a function of the step.
  Derivatives (*derivatives)(const HingeTerms&, const RowState&, const double* rate, double step,
                             Index begin, Index end);

  // Moves there.
  void (*advance)(const HingeTerms&, const RowState&, const double* rate, double step, Index begin,
                  Index end);

  // Reads only the points, centres and duals.
  LossSums (*measure)(const HingeTerms&, const RowState&, Index begin, Index end);
};

}  // namespace widemargin::simd
