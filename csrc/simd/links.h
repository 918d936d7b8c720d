// The functions that turn a metric into a kernel value. For *_unit.cpp alone.
//
// Each works on N vectors in step, so that their long chains of dependent operations overlap.
#pragma once

#include "simd/tiles.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

// kSeries holds q, highest power first, where 2^f = 1 + f q(f) on [-1/2, 1/2]: Chebyshev fits
// with errors of 2e-7 and 7e-18. Adding kRound leaves round(x) + kBias in the low mantissa bits.
template <class T>
struct Exp2;

template <>
struct Exp2<float> {
  using Bits = std::uint32_t;
  static constexpr int kMantissa = 23;
  static constexpr float kBias = 127;
  static constexpr float kRound = 0x1.8p23F + kBias;
  static constexpr int kTerms = 5;
  static constexpr float kSeries[] = {1.33813025e-3F, 9.66636852e-3F, 5.55038101e-2F,
                                      2.40223490e-1F, 6.93147181e-1F};  // NOLINT: a fit, not ln 2
};

template <>
struct Exp2<double> {
  using Bits = std::uint64_t;
  static constexpr int kMantissa = 52;
  static constexpr double kBias = 1023;
  static constexpr double kRound = 0x1.8p52 + kBias;
  static constexpr int kTerms = 11;
  static constexpr double kSeries[] = {
      4.45496059818651839e-10, 7.07258594926922370e-9, 1.01780624458457735e-7,
      1.32154425879216897e-6,  1.52527338298361184e-5, 1.54035304417360502e-4,
      1.33335581464169353e-3,  9.61812910760688853e-3, 5.55041086648215943e-2,
      2.40226506959100982e-1,  6.93147180559945309e-1};  // NOLINT: a fit, not ln 2
};

// x becomes 2^x, or 2^x - 1 without cancellation. 2^x is exactly 0 below the normal range, and for
// the NaN that an overflowed distance gives.
template <class T, bool minus_one, int N>
WIDEMARGIN_INLINE void exp2_all(Vec<T> (&x)[N]) {
  using E = Exp2<T>;
  using Bits = Vec<typename E::Bits>;
  Vec<T> whole[N];
  Vec<T> series[N];
  WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) {
    x[v] = max(x[v], splat(-E::kBias));
    const Vec<T> rounded = x[v] + E::kRound;
    x[v] -= rounded - E::kRound;
    whole[v] = __builtin_bit_cast(Vec<T>, __builtin_bit_cast(Bits, rounded) << E::kMantissa);
    series[v] = splat(E::kSeries[0]);
  }
  WIDEMARGIN_UNROLL for (int k = 1; k < E::kTerms; ++k) {
    WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) {
      series[v] = mul_add(series[v], x[v], splat(E::kSeries[k]));
    }
  }
  WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) {
    x[v] = mul_add(series[v] * x[v], whole[v], minus_one ? whole[v] - T{1} : whole[v]);
  }
}

#ifdef __AVX512F__
// With a table in two registers, 2^x takes 7 operations, not 11: 2^floor(x) times 2^(j / 32) times
// a quadratic fit on [0, 1 / 32], whose error is 7e-8. Here a NaN stays one, which is safe, as
// float32 is used only where no distance overflows.
template <int N>
WIDEMARGIN_INLINE void exp2_by_table(Vec<float> (&x)[N]) {
  static constexpr float kPowers[] = {
      1.000000000F, 1.021897149F, 1.044273782F, 1.067140401F, 1.090507733F, 1.114386743F,
      1.138788635F, 1.163724859F, 1.189207115F, 1.215247360F, 1.241857812F, 1.269050957F,
      1.296839555F, 1.325236643F, 1.354255547F, 1.383909882F, 1.414213562F, 1.445180807F,
      1.476826146F, 1.509164428F, 1.542210825F, 1.575980845F, 1.610490332F, 1.645755478F,
      1.681792831F, 1.718619298F, 1.756252160F, 1.794709075F, 1.834008086F, 1.874167634F,
      1.915206561F, 1.957144124F};  // NOLINT: one is the root of 2
  constexpr int kDown = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
  constexpr __mmask16 kAll = 0xffff;  // see min and max in vec.h
  WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) {
    const Vec<float> j_in_low_bits = _mm512_maskz_add_round_ps(kAll, x[v], splat(0x1.8p18F), kDown);
    const Vec<float> f = _mm512_maskz_reduce_ps(kAll, x[v], (5 << 4) | kDown);
    const Vec<float> power = _mm512_permutex2var_ps(
        load(kPowers), _mm512_castps_si512(j_in_low_bits), load(kPowers + 16));
    const Vec<float> rest =
        mul_add(f, splat(0.242670722F), splat(0.693123253F));  // NOLINT: a fit, not ln 2
    x[v] = _mm512_maskz_scalef_ps(kAll, mul_add(rest, f * power, power), x[v]);
  }
}
#endif

// tanh x = (e^2x - 1) / (e^2x + 1), which rounds to 1 from x = 20 on.
template <class T, int N>
WIDEMARGIN_INLINE void tanh_all(Vec<T> (&x)[N]) {
  constexpr T kTwoOverLn2 = static_cast<T>(2.8853900817779268);
  WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) x[v] = min(x[v], splat(T{20})) * kTwoOverLn2;
  exp2_all<T, true>(x);
  WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) x[v] /= x[v] + T{2};
}

template <class T, int N>
WIDEMARGIN_INLINE void power_all(Vec<T> (&x)[N], int degree) {
  Vec<T> base[N];
  WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) {
    base[v] = x[v];
    if (degree % 2 == 0) x[v] = splat(T{1});
  }
  for (int rest = degree / 2; rest > 0; rest /= 2) {
    WIDEMARGIN_UNROLL for (int v = 0; v < N; ++v) {
      base[v] *= base[v];
      if (rest % 2 == 1) x[v] *= base[v];
    }
  }
}

template <class T, Link link, int N>
WIDEMARGIN_INLINE void apply_link(Vec<T> (&x)[N], [[maybe_unused]] int degree) {
#ifdef __AVX512F__
  if constexpr (link == Link::exp2 && sizeof(T) == sizeof(float)) return exp2_by_table(x);
#endif
  if constexpr (link == Link::exp2) {
    exp2_all<T, false>(x);
  } else if constexpr (link == Link::tanh) {
    tanh_all<T>(x);
  } else if constexpr (link == Link::power) {
    power_all<T>(x, degree);
  } else {
    static_assert(link == Link::identity);
  }
}

}  // namespace
}  // namespace widemargin::simd
