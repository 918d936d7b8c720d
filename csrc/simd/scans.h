// Passes over slopes: the two of an SMO step, and the outer level's summaries.
//
// Raising variable p changes the objective at the rate gradient[p] + raise_offset[p], and lowering
// it at minus (gradient[p] + lower_offset[p]). An infinite offset forbids the move, so no pass
// branches. Ranges are multiples of kPadding, or for the two of a step of kStepPadding.
#pragma once

#include <cstdint>

#include "base/index.h"

namespace widemargin::simd {

// Two of the widest vectors.
template <class T>
constexpr Index kStepPadding = 128 / sizeof(T);

template <class T>
struct Slopes {
  T* gradient;
  const T* raise_offset;
  const T* lower_offset;
  const T* diagonal;
};

template <class T>
struct StepResult {
  T least_raise;
  T greatest_lower;
  Index best_to_raise;
};

template <class T>
struct SlopeSummary {
  T least_raise;
  T greatest_lower;
  T free_count;  // of variables whose two offsets are equal
  T free_sum;    // of their slopes
};

template <class T>
struct Scans {
  // gradient += step * (raised - lowered), for two rows of K; then finds the extremes.
  StepResult<T> (*step)(const Slopes<T>&, const T* raised, const T* lowered, T step, Index begin,
                        Index end);

  // The variable to lower with `raised`, whose row of K is `row`, for the greatest decrease:
  // (difference of slopes)^2 / curvature. Fan, Chen and Lin, JMLR 6 (2005).
  Index (*best_to_lower)(const Slopes<T>&, Index raised, const T* row, T least_curvature,
                         Index begin, Index end);

  // These read neither the diagonal nor anything from `end` on.
  SlopeSummary<T> (*summarise)(const Slopes<const T>&, Index end);
  // The variables with a raise slope up to `raise_threshold`, or a lower slope from
  // `lower_threshold`.
  Index (*count_beyond)(const Slopes<const T>&, T raise_threshold, T lower_threshold, Index end);
  // A bit for each of the kPadding variables from `first`: set for those, and for slopes of NaN.
  std::uint32_t (*mark_beyond)(const Slopes<const T>&, T raise_threshold, T lower_threshold,
                               Index first);
};

}  // namespace widemargin::simd
