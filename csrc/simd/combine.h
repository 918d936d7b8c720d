// Decision values from kernel values: a sparse matrix times a dense one.
#pragma once

#include <cstdint>

#include "base/index.h"

namespace widemargin::simd {

// A multiple of every vector's lanes in float64.
constexpr Index kCombinedLanes = 8;

// CSR.
struct Coefficients {
  Index rows;
  const Index* row_start;
  const std::int32_t* column_of;
  const double* values;
};

template <class T>
struct Combine {
  // out[row][lane] = the sum over a row's entries of value * kernel[column * stride + lane], in
  // float64 and from left to right. `lanes` is a multiple of kCombinedLanes, and may pass `stride`.
  void (*product)(const Coefficients&, const T* kernel, Index stride, Index lanes, double* out);
};

}  // namespace widemargin::simd
