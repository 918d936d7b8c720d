// Dense linear algebra for the linear machines. All sums are in float64, in a fixed order.
#pragma once

#include "base/index.h"

namespace widemargin::simd {

// Rows chosen from a row-major matrix: row k is the `width` values from values[chosen[k] * stride].
template <class T>
struct ChosenRows {
  const T* values;
  Index stride;
  Index width;
  const Index* chosen;
  Index count;
};

template <class T>
struct RowSums {
  // out[k] = row k . vector, the same bit for bit wherever the row stands.
  void (*products)(const ChosenRows<T>&, const double* vector, double* out);

  // sum += the sum over k of weights[k] * row k.
  void (*combine)(const ChosenRows<T>&, const double* weights, double* sum);
};

// A multiple of every strip width.
constexpr Index kStripPadding = 24;

// A matrix B of `depth` rows is packed as strips of columns: [strip][row][column in strip].
struct Strips {
  Index width;

  // Adds sign * B'B to the columns of one strip of `square`, down to the diagonal block.
  void (*add_square)(const double* packed, Index depth, Index strip, double sign, double* square,
                     Index stride);
};

}  // namespace widemargin::simd
