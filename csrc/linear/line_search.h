// The minimum of a convex, piecewise quadratic function of a step.
#pragma once

#include <cmath>

#include "linear/loss.h"

namespace widemargin::linear {

// derivatives_at(step) gives the derivatives; `first_slope`, at zero, is negative. Newton's method
// on the slope, from a step of 1, falling back on bisection when it leaves the bracket.
template <class DerivativesAt>
double find_step(double first_slope, double longest, const DerivativesAt& derivatives_at) {
  constexpr double kFlat = 1e-2;  // of the first slope: about 1e-4 of the decrease is left
  constexpr int kMostTrials = 60;
  double low = 0;
  double high = kInfinity;
  double step = 1;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const Derivatives derivatives = derivatives_at(step);
    if (std::abs(derivatives.slope) <= -kFlat * first_slope) return step;
    (derivatives.slope < 0 ? low : high) = step;
    if (low >= longest || high - low <= kFlat * kFlat * low) break;
    step -= derivatives.slope / derivatives.curvature;
    if (step > low && step < high) continue;
    if (std::isinf(high)) {
      step = 4 * low;
    } else {
      step = low > 0 ? std::sqrt(low * high) : high / 8;
    }
  }
  return low;
}

}  // namespace widemargin::linear
