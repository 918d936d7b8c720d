// A tile's metric is summed in registers. A chunk of tiles then passes through L1 to the link and
// the weighted sum, which keeps the metrics and the links independent of each other.
#include "simd/dispatch.h"
#include "simd/links.h"
#include "simd/tiles.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

// Two vectors a term; three quarters of the registers hold sums.
constexpr int kHeight = kRegisters * 3 / 8;
template <class T>
constexpr int kWidth = 2 * kLanes<T>;

template <class T>
using Tile = Vec<T>[kHeight][2];
template <class T>
using Chunk = Vec<T>[kTermChunk][2];

template <class T, Metric metric>
WIDEMARGIN_INLINE Vec<T> add_feature(Vec<T> sum, Vec<T> x, Vec<T> z) {
  if constexpr (metric == Metric::dot) {
    return mul_add(x, z, sum);
  } else if constexpr (metric == Metric::squared_distance) {
    return mul_add(x - z, x - z, sum);
  } else if constexpr (metric == Metric::manhattan) {
    return sum + max(x - z, z - x);
  } else {
    constexpr T kLeast = static_cast<T>(sizeof(T) == 4 ? __FLT_MIN__ : __DBL_MIN__);
    return mul_add((x - z) / max(x + z, splat(kLeast)), x - z, sum);
  }
}

template <class T, Metric metric>
void measure_dense(const T* terms, Index count, const T* panel, Index features, Chunk<T>& out) {
  for (Index first = 0; first < count; first += kHeight, terms += kHeight * features) {
    Tile<T> sums = {};
    _Pragma("GCC unroll 2") for (Index k = 0; k < features; ++k) {
      const Vec<T> left = load(panel + k * kWidth<T>);
      const Vec<T> right = load(panel + k * kWidth<T> + kLanes<T>);
      WIDEMARGIN_UNROLL for (int t = 0; t < kHeight; ++t) {
        const Vec<T> x = splat(terms[t * features + k]);
        sums[t][0] = add_feature<T, metric>(sums[t][0], x, left);
        sums[t][1] = add_feature<T, metric>(sums[t][1], x, right);
      }
    }
    WIDEMARGIN_UNROLL for (int t = 0; t < kHeight; ++t) {
      out[first + t][0] = sums[t][0];
      out[first + t][1] = sums[t][1];
    }
  }
}

// Loads bound this loop, and each entry takes two of its own, so it serves N panels at once and
// 1 / N of a tile's terms.
template <class T, int N>
void measure_compressed(const Terms<T>& terms, Index first_term, Index count, const T* panel,
                        Index panel_size, Chunk<T>* out) {
  constexpr int kTerms = kHeight / N;
  for (Index first = first_term; first < first_term + count; first += kTerms) {
    const Index* tile_start = terms.tile_start + first / kHeight;
    const Entry<T>* entries = terms.entries + first % kHeight;
    Vec<T> sums[kTerms][N][2] = {};
    for (Index at = tile_start[0]; at < tile_start[1]; at += kHeight) {
      WIDEMARGIN_UNROLL for (int t = 0; t < kTerms; ++t) {
        const Vec<T> x = splat(entries[at + t].value);
        WIDEMARGIN_UNROLL for (int n = 0; n < N; ++n) {
          const T* lanes = panel + n * panel_size + entries[at + t].offset;
          sums[t][n][0] = mul_add(x, load(lanes), sums[t][n][0]);
          sums[t][n][1] = mul_add(x, load(lanes + kLanes<T>), sums[t][n][1]);
        }
      }
    }
    WIDEMARGIN_UNROLL for (int t = 0; t < kTerms; ++t) {
      const int place = terms.place[first + t];
      WIDEMARGIN_UNROLL for (int n = 0; n < N; ++n) {
        out[n][place][0] = sums[t][n][0];
        out[n][place][1] = sums[t][n][1];
      }
    }
  }
}

// One chunk of terms against one panel.
template <class T>
struct Meeting {
  const Formula<T>& formula;
  const Terms<T>& terms;
  const Panels<T>& panels;
  Index first;     // term
  Index count;     // of terms
  Index position;  // of the panel's first sample
};

// Measures one panel, or two if that is faster and `end` allows; returns how many.
template <class T>
int measure(const Meeting<T>& at, Index end, Chunk<T> (&out)[2]) {
  const Index features = at.panels.features;
  const T* panel = at.panels.values + at.position * features;
  if (at.terms.values == nullptr) {
    const Index count = (at.count + kHeight - 1) / kHeight * kHeight;
    const bool two = at.position + kWidth<T> < end;
    (two ? measure_compressed<T, 2> : measure_compressed<T, 1>)(at.terms, at.first, count, panel,
                                                                features * kWidth<T>, out);
    return two ? 2 : 1;
  }
  constexpr void (*kByMetric[])(const T*, Index, const T*, Index, Chunk<T>&) = {
      measure_dense<T, Metric::dot>, measure_dense<T, Metric::squared_distance>,
      measure_dense<T, Metric::manhattan>, measure_dense<T, Metric::chi2>};
  const T* terms = at.terms.values + at.first * features;
  kByMetric[static_cast<int>(at.formula.metric)](terms, at.count, panel, features, out[0]);
  return 1;
}

// Calls take(term, left, right) with the kernel values of each term of a chunk, padding included.
template <class T, Link link, class Take>
WIDEMARGIN_INLINE void finish_as(const Meeting<T>& at, const Chunk<T>& metrics, const Take& take) {
  const Vec<T> scale = splat(at.formula.scale);
  const int degree = at.formula.degree;
  const Index count = at.count;
  const T* term_biases = at.terms.biases + at.first;
  const T* lane_biases = at.panels.biases + at.position;
  for (Index t = 0; t < count; t += 2) {
    Vec<T> x[4];
    WIDEMARGIN_UNROLL for (int v = 0; v < 4; ++v) {
      const Vec<T> bias = load(lane_biases + v % 2 * kLanes<T>) + term_biases[t + v / 2];
      x[v] = mul_add(scale, metrics[t + v / 2][v % 2], bias);
    }
    apply_link<T, link>(x, degree);
    take(t, x[0], x[1]);
    take(t + 1, x[2], x[3]);
  }
}

template <class T, class Take>
WIDEMARGIN_INLINE void finish(const Meeting<T>& at, const Chunk<T>& metrics, const Take& take) {
  switch (at.formula.link) {
    case Link::identity:
      return finish_as<T, Link::identity>(at, metrics, take);
    case Link::power:
      return finish_as<T, Link::power>(at, metrics, take);
    case Link::exp2:
      return finish_as<T, Link::exp2>(at, metrics, take);
    case Link::tanh:
      return finish_as<T, Link::tanh>(at, metrics, take);
  }
}

template <class T, class Visit>
WIDEMARGIN_INLINE void for_each_meeting(const Formula<T>& formula, const Terms<T>& terms,
                                        const Panels<T>& panels, Index begin, Index end,
                                        const Visit& visit) {
  const FlushDenormals guard;
  Chunk<T> metrics[2];
  for (Index first = 0; first < terms.count; first += kTermChunk) {
    const Index count = terms.count - first < kTermChunk ? terms.count - first : kTermChunk;
    for (Meeting<T> at{formula, terms, panels, first, count, begin}; at.position < end;) {
      const int measured = measure(at, end, metrics);
      for (int n = 0; n < measured; ++n, at.position += kWidth<T>) visit(at, metrics[n]);
    }
  }
}

template <class T>
void accumulate(const Formula<T>& formula, const Terms<T>& terms, const T* weights,
                const Panels<T>& panels, Index begin, Index end, double* sums) {
  for_each_meeting(formula, terms, panels, begin, end, [&](const auto& at, const auto& metrics) {
    Vec<T> left_sum = {};
    Vec<T> right_sum = {};
    const T* chunk_weights = weights + at.first;
    finish<T>(at, metrics, [&](Index t, Vec<T> left, Vec<T> right) {
      left_sum = mul_add(splat(chunk_weights[t]), left, left_sum);
      right_sum = mul_add(splat(chunk_weights[t]), right, right_sum);
    });
    T part[kWidth<T>];
    store(part, left_sum);
    store(part + kLanes<T>, right_sum);
    WIDEMARGIN_UNROLL for (int lane = 0; lane < kWidth<T>; lane += kLanes<double>) {
      double* sum = sums + at.position + lane;
      store(sum, load(sum) + load_widened(part + lane));
    }
  });
}

template <class T>
void fill_rows(const Formula<T>& formula, const Terms<T>& terms, const Panels<T>& panels,
               Index begin, Index end, T* const* rows, bool seeded) {
  for_each_meeting(formula, terms, panels, begin, end, [&](const auto& at, auto& metrics) {
    T* const* chunk_rows = rows + at.first;
    const Index position = at.position;
    const Index count = at.count;
    for (Index t = 0; seeded && t < count; ++t) {
      metrics[t][0] += load(chunk_rows[t] + position);
      metrics[t][1] += load(chunk_rows[t] + position + kLanes<T>);
    }
    finish<T>(at, metrics, [=](Index t, Vec<T> left, Vec<T> right) {
      if (t == count) return;
      T* out = chunk_rows[t] + position;
      store(out, left);
      store(out + kLanes<T>, right);
    });
  });
}

template <class T, int N>
WIDEMARGIN_INLINE void add_some_rows(const T* const* rows, const double* weights, Index begin,
                                     Index end, double* sums) {
  const T* row[N];
  Vec<double> weight[N];
  WIDEMARGIN_UNROLL for (int t = 0; t < N; ++t) {
    row[t] = rows[t];
    weight[t] = splat(weights[t]);
  }
  for (Index p = begin; p < end; p += kLanes<double>) {
    Vec<double> sum = load(sums + p);
    WIDEMARGIN_UNROLL for (int t = 0; t < N; ++t) {
      sum = mul_add(weight[t], load_widened(row[t] + p), sum);
    }
    store(sums + p, sum);
  }
}

template <class T>
void add_rows(const T* const* rows, const double* weights, Index count, Index begin, Index end,
              double* sums) {
  const FlushDenormals guard;
  constexpr int kTogether = 6;  // enough to hide the traffic on the sums
  Index t = 0;
  for (; t + kTogether <= count; t += kTogether) {
    add_some_rows<T, kTogether>(rows + t, weights + t, begin, end, sums);
  }
  for (; t < count; ++t) add_some_rows<T, 1>(rows + t, weights + t, begin, end, sums);
}

template <class T>
void transpose(const T* __restrict rows, Index features, T* __restrict panel) {
  for (Index k = 0; k < features; ++k) {
    WIDEMARGIN_UNROLL for (int lane = 0; lane < kWidth<T>; ++lane) {
      panel[k * kWidth<T> + lane] = rows[lane * features + k];
    }
  }
}

template <class T>
constexpr Tiles<T> kTiles = {kHeight,      kWidth<T>,   accumulate<T>,
                             fill_rows<T>, add_rows<T>, transpose<T>};

}  // namespace

template <>
const Tiles<float>& table_for<Tiles<float>, kIsa>() {
  return kTiles<float>;
}

template <>
const Tiles<double>& table_for<Tiles<double>, kIsa>() {
  return kTiles<double>;
}

}  // namespace widemargin::simd
