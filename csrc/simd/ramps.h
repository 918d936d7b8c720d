// Passes over the rows of a linear problem with one output; linear/loss.h has the maths.
//
// A row's share is a ramp in its point z: clamp(shrink(z, epsilon) / (smoothing + damping)).
// Ranges are multiples of kPadding.
#pragma once

#include "base/index.h"

namespace widemargin::simd {

struct Ramps {
  const double* target;
  const double* cost;
  const double* low;
  const double* high;
  double epsilon;
  double damping;
};

// The arrays that move with the model, one value for each row and output.
struct Moving {
  double* point;      // z = residual + smoothing * centre
  double* centre;     // the shares that the smoothing pulls toward
  double* share;      // a
  double* change;     // of cost * share, in the last move
  double* curvature;  // the cost where the share is off its bounds, and else zero
  double smoothing;
};

// The first two derivatives of a function along a line.
struct Bend {
  double slope;
  double curvature;
};

struct LossSums {
  double loss;
  double gain;       // the dual objective, but for the penalty's part
  double gain_size;  // the sum of its terms' sizes, which sets its rounding
  double shift;      // the sum of cost * (share - centre)^2
  double worst;      // the largest error of a row
};

struct RampPasses {
  // The smoothed loss at the points z - step * rate, as a function of the step.
  Bend (*bend)(const Ramps&, const Moving&, const double* rate, double step, Index begin,
               Index end);

  // Moves there.
  void (*advance)(const Ramps&, const Moving&, const double* rate, double step, Index begin,
                  Index end);

  // Reads only the points, centres and shares.
  LossSums (*measure)(const Ramps&, const Moving&, Index begin, Index end);
};

}  // namespace widemargin::simd
