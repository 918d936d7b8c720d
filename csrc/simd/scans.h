// The two passes of an SMO step over a working set.
//
// Raising variable p changes the objective at the rate gradient[p] + raise_offset[p], and lowering
// it at minus (gradient[p] + lower_offset[p]). An infinite offset forbids the move, so no pass
// branches. Ranges are multiples of kPadding.
#pragma once

#include "base/index.h"

namespace widemargin::simd {

template <class T>
struct Slopes {
  T* gradient;
  const T* raise_offset;
  const T* lower_offset;
  const T* diagonal;
};

template <class T>
struct Extremes {
  T least_raise;
  T greatest_lower;
  Index best_to_raise;
};

template <class T>
struct Scans {
  // gradient += step * (raised - lowered), for two rows of K; then finds the extremes.
  Extremes<T> (*step)(const Slopes<T>&, const T* raised, const T* lowered, T step, Index begin,
                      Index end);

  // The variable to lower with `raised`, whose row of K is `row`, for the greatest decrease:
  // (difference of slopes)^2 / curvature. Fan, Chen and Lin, JMLR 6 (2005).
  Index (*best_to_lower)(const Slopes<T>&, Index raised, const T* row, T least_curvature,
                         Index begin, Index end);
};

}  // namespace widemargin::simd
