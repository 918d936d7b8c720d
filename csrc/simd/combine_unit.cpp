#include "simd/combine.h"
#include "simd/dispatch.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

// N vectors of sums stay in registers through a row.
template <class T, int N>
void some_lanes(const Coefficients& coefficients, const T* kernel, Index stride, Index lanes,
                double* out) {
  for (Index row = 0; row < coefficients.rows; ++row) {
    Vec<double> sums[N] = {};
    const Index end = coefficients.row_start[row + 1];
    for (Index at = coefficients.row_start[row]; at < end; ++at) {
      const Vec<double> weight = splat(coefficients.values[at]);
      const T* values = kernel + coefficients.column_of[at] * stride;
      WIDEMARGIN_UNROLL for (int n = 0; n < N; ++n) {
        sums[n] = mul_add(weight, load_widened(values + n * kLanes<double>), sums[n]);
      }
    }
    WIDEMARGIN_UNROLL for (int n = 0; n < N; ++n) {
      store(out + row * lanes + n * kLanes<double>, sums[n]);
    }
  }
}

template <class T>
void product(const Coefficients& coefficients, const T* kernel, Index stride, Index lanes,
             double* out) {
  const FlushDenormals guard;
  constexpr int kMany = 8;  // enough sums to hide the latency of each
  constexpr int kFew = kCombinedLanes / kLanes<double>;
  Index lane = 0;
  for (; lane + kMany * kLanes<double> <= lanes; lane += kMany * kLanes<double>) {
    some_lanes<T, kMany>(coefficients, kernel + lane, stride, lanes, out + lane);
  }
  for (; lane < lanes; lane += kCombinedLanes) {
    some_lanes<T, kFew>(coefficients, kernel + lane, stride, lanes, out + lane);
  }
}

template <class T>
constexpr Combine<T> kCombine = {product<T>};

}  // namespace

template <>
const Combine<float>& table_for<Combine<float>, kIsa>() {
  return kCombine<float>;
}

template <>
const Combine<double>& table_for<Combine<double>, kIsa>() {
  return kCombine<double>;
}

}  // namespace widemargin::simd
