// The vector type of one instruction set, and the only intrinsics. For *_unit.cpp alone.
#pragma once

#include <cstdint>

#include "base/index.h"
#include "base/isa.h"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(WIDEMARGIN_NEON)
#include <arm_neon.h>
#endif

#define WIDEMARGIN_INLINE [[gnu::always_inline]] inline
#define WIDEMARGIN_UNROLL _Pragma("GCC unroll 32")

namespace widemargin::simd {
namespace {

constexpr Isa kIsa = Isa::WIDEMARGIN_UNIT_ISA;
constexpr int kVectorBytes = kIsa == Isa::avx512 ? 64 : (kIsa == Isa::avx2 ? 32 : 16);
constexpr int kRegisters = kIsa == Isa::avx512 || kIsa == Isa::neon ? 32 : 16;

template <class T, int bytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(bytes)));  // NOLINT: GCC ignores this on an alias
};

template <class T, int bytes = kVectorBytes>
using Vec = typename VectorOf<T, bytes>::Type;

template <class T>
constexpr int kLanes = kVectorBytes / static_cast<int>(sizeof(T));

template <class T>
WIDEMARGIN_INLINE Vec<T> load(const T* from) {
  Vec<T> vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class T>
WIDEMARGIN_INLINE void store(T* to, Vec<T> vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// x - 0 is x for every x, so this compiles to a bare broadcast.
template <class T>
WIDEMARGIN_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// One vector's worth of doubles, from memory of either precision.
WIDEMARGIN_INLINE Vec<double> load_widened(const double* from) { return load(from); }
WIDEMARGIN_INLINE Vec<double> load_widened(const float* from) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
  return Vec<double>{from[0], from[1]};
#endif
}

// mul_add(a, b, c) is a * b + c, rounded once where the hardware can.
// min and max give their second argument if the first is NaN.
#if defined(__AVX512F__)
using Floats = Vec<float>;
using Doubles = Vec<double>;
WIDEMARGIN_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
WIDEMARGIN_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) {
  return _mm512_fmadd_pd(a, b, c);
}
// The masked forms, as GCC 12 reports the plain ones as reading an uninitialised value.
WIDEMARGIN_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, a, b); }
WIDEMARGIN_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
WIDEMARGIN_INLINE Doubles min(Doubles a, Doubles b) { return _mm512_maskz_min_pd(0xff, a, b); }
WIDEMARGIN_INLINE Doubles max(Doubles a, Doubles b) { return _mm512_maskz_max_pd(0xff, a, b); }
#elif defined(__AVX2__)
using Floats = Vec<float>;
using Doubles = Vec<double>;
WIDEMARGIN_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
WIDEMARGIN_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) {
  return _mm256_fmadd_pd(a, b, c);
}
WIDEMARGIN_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
WIDEMARGIN_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
WIDEMARGIN_INLINE Doubles min(Doubles a, Doubles b) { return _mm256_min_pd(a, b); }
WIDEMARGIN_INLINE Doubles max(Doubles a, Doubles b) { return _mm256_max_pd(a, b); }
#elif defined(WIDEMARGIN_NEON)
using Floats = Vec<float>;
using Doubles = Vec<double>;
WIDEMARGIN_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
WIDEMARGIN_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
WIDEMARGIN_INLINE Floats min(Floats a, Floats b) { return vminnmq_f32(a, b); }
WIDEMARGIN_INLINE Floats max(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
WIDEMARGIN_INLINE Doubles min(Doubles a, Doubles b) { return vminnmq_f64(a, b); }
WIDEMARGIN_INLINE Doubles max(Doubles a, Doubles b) { return vmaxnmq_f64(a, b); }
#else
template <class V>
WIDEMARGIN_INLINE V mul_add(V a, V b, V c) {
  return a * b + c;
}
template <class V>
WIDEMARGIN_INLINE V min(V a, V b) {
  return a < b ? a : b;
}
template <class V>
WIDEMARGIN_INLINE V max(V a, V b) {
  return a > b ? a : b;
}
#endif

// Folds the lanes with combine(a, b), half against half.
template <class T, int bytes = kVectorBytes, class Combine>
WIDEMARGIN_INLINE T reduce(Vec<T, bytes> vector, const Combine& combine) {
  if constexpr (bytes == 2 * sizeof(T)) {
    return combine(T{vector[0]}, T{vector[1]});
  } else {
    Vec<T, bytes / 2> halves[2];
    __builtin_memcpy(halves, &vector, bytes);
    return reduce<T, bytes / 2>(combine(halves[0], halves[1]), combine);
  }
}

template <class T>
WIDEMARGIN_INLINE T least(Vec<T> vector) {
  return reduce<T>(vector, [](auto a, auto b) { return a < b ? a : b; });
}

template <class T>
WIDEMARGIN_INLINE T greatest(Vec<T> vector) {
  return reduce<T>(vector, [](auto a, auto b) { return a > b ? a : b; });
}

template <class T>
WIDEMARGIN_INLINE T total(Vec<T> vector) {
  return reduce<T>(vector, [](auto a, auto b) { return a + b; });
}

WIDEMARGIN_INLINE void transpose_square(Vec<double, 16> (&x)[2]) {
  const Vec<double, 16> first{x[0][0], x[1][0]};
  x[1] = Vec<double, 16>{x[0][1], x[1][1]};
  x[0] = first;
}

// Two perfect shuffles.
WIDEMARGIN_INLINE void transpose_square(Vec<float, 16> (&x)[4]) {
  using Four = Vec<float, 16>;
  const auto low = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
  const Four y[] = {low(x[0], x[2]), high(x[0], x[2]), low(x[1], x[3]), high(x[1], x[3])};
  x[0] = low(y[0], y[2]);
  x[1] = high(y[0], y[2]);
  x[2] = low(y[1], y[3]);
  x[3] = high(y[1], y[3]);
}

// Treats denormals as zero while it lives: on x86 each one costs a hundred cycles or more.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
#ifdef __x86_64__
  FlushDenormals() { _mm_setcsr(saved_ | kFlushInputsAndResults); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushInputsAndResults = 0x8040;
  unsigned saved_ = _mm_getcsr();
#else
  FlushDenormals() {}  // NOLINT: not defaulted, so that a guard counts as used
#endif
};

}  // namespace
}  // namespace widemargin::simd
