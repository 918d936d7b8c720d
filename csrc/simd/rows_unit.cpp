// The caller's rows are read in place. A width that is no multiple of the lanes ends in a vector
// that overlaps the one before it.
#include "simd/dispatch.h"
#include "simd/rows.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

constexpr int kStep = kLanes<double>;
constexpr int kTogether = 4;  // rows that share each load of the vector

// Zeroes the lanes of a row's last vector that earlier vectors have covered.
WIDEMARGIN_INLINE Vec<double> only_new_lanes(Vec<double> last, Index width) {
  Vec<double> lane;
  WIDEMARGIN_UNROLL for (int at = 0; at < kStep; ++at) lane[at] = at;
  return lane >= splat(static_cast<double>((kStep - width % kStep) % kStep)) ? last : Vec<double>{};
}

template <class T, int N>
WIDEMARGIN_INLINE void some_products(const ChosenRows<T>& rows, Index first, const double* vector,
                                     Vec<double> tail, double* out) {
  const Index last = rows.width - kStep;
  const T* row[N];
  Vec<double> even[N];
  Vec<double> odd[N] = {};
  WIDEMARGIN_UNROLL for (int k = 0; k < N; ++k) {
    row[k] = rows.values + rows.chosen[first + k] * rows.stride;
    even[k] = load_widened(row[k] + last) * tail;
  }
  Index j = 0;
  for (; j + kStep < last; j += 2 * kStep) {
    WIDEMARGIN_UNROLL for (int k = 0; k < N; ++k) {
      odd[k] = mul_add(load_widened(row[k] + j), load(vector + j), odd[k]);
      even[k] = mul_add(load_widened(row[k] + j + kStep), load(vector + j + kStep), even[k]);
    }
  }
  WIDEMARGIN_UNROLL for (int k = 0; k < N; ++k) {
    if (j < last) odd[k] = mul_add(load_widened(row[k] + j), load(vector + j), odd[k]);
    out[first + k] = total<double>(even[k] + odd[k]);
  }
}

template <class T>
void products(const ChosenRows<T>& chosen, const double* vector, double* out) {
  const ChosenRows<T> rows = chosen;
  if (rows.width < kStep) {
    for (Index k = 0; k < rows.count; ++k) {
      const T* row = rows.values + rows.chosen[k] * rows.stride;
      double sum = 0;
      for (Index j = 0; j < rows.width; ++j) sum += row[j] * vector[j];
      out[k] = sum;
    }
    return;
  }
  const Vec<double> tail = only_new_lanes(load(vector + rows.width - kStep), rows.width);
  Index k = 0;
  for (; k + kTogether <= rows.count; k += kTogether) {
    some_products<T, kTogether>(rows, k, vector, tail, out);
  }
  for (; k < rows.count; ++k) some_products<T, 1>(rows, k, vector, tail, out);
}

// Returns the rows' part of the last vector, which is added once, at the end.
template <class T, int N>
WIDEMARGIN_INLINE Vec<double> combine_some(const ChosenRows<T>& rows, Index first,
                                           const double* weights, double* sum) {
  const T* row[N];
  Vec<double> weight[N];
  WIDEMARGIN_UNROLL for (int k = 0; k < N; ++k) {
    row[k] = rows.values + rows.chosen[first + k] * rows.stride;
    weight[k] = splat(weights[first + k]);
  }
  const auto part = [&](Index j) {
    Vec<double> value = weight[0] * load_widened(row[0] + j);
    WIDEMARGIN_UNROLL for (int k = 1; k < N; ++k) {
      value = mul_add(weight[k], load_widened(row[k] + j), value);
    }
    return value;
  };
  const Index last = rows.width - kStep;
  for (Index j = 0; j < last; j += kStep) store(sum + j, load(sum + j) + part(j));
  return part(last);
}

template <class T>
void combine(const ChosenRows<T>& chosen, const double* weights, double* sum) {
  const ChosenRows<T> rows = chosen;
  if (rows.width < kStep) {
    for (Index k = 0; k < rows.count; ++k) {
      const T* row = rows.values + rows.chosen[k] * rows.stride;
      for (Index j = 0; j < rows.width; ++j) sum[j] += weights[k] * row[j];
    }
    return;
  }
  Vec<double> tail = {};
  Index k = 0;
  for (; k + kTogether <= rows.count; k += kTogether) {
    tail += combine_some<T, kTogether>(rows, k, weights, sum);
  }
  for (; k < rows.count; ++k) tail += combine_some<T, 1>(rows, k, weights, sum);
  double* end = sum + rows.width - kStep;
  store(end, load(end) + only_new_lanes(tail, rows.width));
}

// A tile is three vectors wide, and as high as divides that and leaves registers for the operands.
constexpr int kAcross = 3;
constexpr int kStripWidth = kAcross * kStep;
constexpr int kTileHeight = kStep == 2 ? 3 : kStep;

WIDEMARGIN_INLINE void add_tile(const double* left, const double* right, Index depth, double sign,
                                double* tile, Index stride) {
  Vec<double> sums[kTileHeight][kAcross] = {};
  for (Index k = 0; k < depth; ++k, left += kStripWidth, right += kStripWidth) {
    const Vec<double> across[kAcross] = {load(right), load(right + kStep), load(right + 2 * kStep)};
    WIDEMARGIN_UNROLL for (int i = 0; i < kTileHeight; ++i) {
      const Vec<double> down = splat(left[i]);
      WIDEMARGIN_UNROLL for (int v = 0; v < kAcross; ++v) {
        sums[i][v] = mul_add(down, across[v], sums[i][v]);
      }
    }
  }
  WIDEMARGIN_UNROLL for (int i = 0; i < kTileHeight; ++i) {
    WIDEMARGIN_UNROLL for (int v = 0; v < kAcross; ++v) {
      double* out = tile + i * stride + v * kStep;
      store(out, mul_add(splat(sign), sums[i][v], load(out)));
    }
  }
}

void add_square(const double* packed, Index depth, Index strip, double sign, double* square,
                Index stride) {
  const FlushDenormals guard;
  const double* right = packed + strip * depth * kStripWidth;
  for (Index i = 0; i < (strip + 1) * kStripWidth; i += kTileHeight) {
    const double* left = packed + i / kStripWidth * depth * kStripWidth + i % kStripWidth;
    add_tile(left, right, depth, sign, square + i * stride + strip * kStripWidth, stride);
  }
}

template <class T>
constexpr RowSums<T> kRowSums = {products<T>, combine<T>};
constexpr Strips kStrips = {kStripWidth, add_square};

}  // namespace

template <>
const RowSums<float>& table_for<RowSums<float>, kIsa>() {
  return kRowSums<float>;
}

template <>
const RowSums<double>& table_for<RowSums<double>, kIsa>() {
  return kRowSums<double>;
}

template <>
const Strips& table_for<Strips, kIsa>() {
  return kStrips;
}

}  // namespace widemargin::simd
