// The products of rows with the weights of a linear model.
//
// Each is one running sum over the row's entries from left to right, in float64. So no bit depends
// on the batch, on the other outputs, or on how the rows or the weights are stored.
#pragma once

#include <cstdint>

#include "base/index.h"

namespace widemargin::simd {

// A row of sums has room for a multiple of this many outputs.
constexpr Index kOutputPadding = 8;

// The weight of feature j in output m is values[j * outputs + m].
struct FeatureWeights {
  const double* values;
  Index outputs;
  const double* end;  // whole vectors are loaded, but never from here on
};

// Entry j of row i is values[i * row_stride + j * feature_stride].
template <class T>
struct StridedRows {
  const T* values;
  Index rows;
  Index features;
  Index row_stride;
  Index feature_stride;
};

// Each adds to its rows of sums.
struct Scores {
  void (*float32)(const StridedRows<float>&, const FeatureWeights&, double* sums, Index stride);
  void (*float64)(const StridedRows<double>&, const FeatureWeights&, double* sums, Index stride);
  void (*sparse_row)(const double* values, const std::int32_t* features, Index entries,
                     const FeatureWeights&, double* sums);
};

}  // namespace widemargin::simd
