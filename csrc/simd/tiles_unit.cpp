// A tile stays in registers from its metric, through the link, to the sink that takes its values.
#include "simd/dispatch.h"
#include "simd/links.h"
#include "simd/tiles.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

// Two vectors a term; three quarters of the registers hold sums.
constexpr int kHeight = kRegisters * 3 / 8;
constexpr int kLinked = 3;  // terms that pass through the link in step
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
    static_assert(metric == Metric::chi2);
    constexpr T kLeast = static_cast<T>(sizeof(T) == 4 ? __FLT_MIN__ : __DBL_MIN__);
    return mul_add((x - z) / max(x + z, splat(kLeast)), x - z, sum);
  }
}

// value(t, k) is feature k of the tile's term t.
template <class T, Metric metric, int height, class Value>
WIDEMARGIN_INLINE void measure_dense(const Value& value, const T* panel, Index features,
                                     Tile<T>& sums) {
  _Pragma("GCC unroll 2") for (Index k = 0; k < features; ++k) {
    const Vec<T> left = load(panel + k * kWidth<T>);
    const Vec<T> right = load(panel + k * kWidth<T> + kLanes<T>);
    WIDEMARGIN_UNROLL for (int t = 0; t < height; ++t) {
      const Vec<T> x = splat(value(t, k));
      sums[t][0] = add_feature<T, metric>(sums[t][0], x, left);
      sums[t][1] = add_feature<T, metric>(sums[t][1], x, right);
    }
  }
}

// Loads bound this loop, and each entry takes two of its own, so it serves N panels at once and
// 1 / N of a tile's terms.
template <class T, int N>
void measure_compressed(const Terms<T>& terms, Range chunk, const T* panel, Index panel_size,
                        Chunk<T>* out) {
  constexpr int kTerms = kHeight / N;
  const Index end = (chunk.end + kHeight - 1) / kHeight * kHeight;
  for (Index first = chunk.begin; first < end; first += kTerms) {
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

// What stays the same throughout a call.
template <class T>
struct TileCall {
  const Formula<T>& formula;
  const Terms<T>& terms;
  const Panels<T>& panels;
  Range positions;
};

// A sink takes the kernel values of one chunk of terms, padding included, against one panel.
template <class T>
struct WeightedSum {
  static constexpr int kTerms = kHeight;  // in a tile
  const T* weights;
  double* sums;
  Vec<T> part[2] = {};

  WIDEMARGIN_INLINE void seed(Index /*term*/, Index /*position*/, T /*scale*/,
                              Vec<T> (& /*metric*/)[2]) const {}

  WIDEMARGIN_INLINE void take(Index /*turn*/, Index term, Index /*position*/, Vec<T> left,
                              Vec<T> right) {
    part[0] = mul_add(splat(weights[term]), left, part[0]);
    part[1] = mul_add(splat(weights[term]), right, part[1]);
  }

  WIDEMARGIN_INLINE void close(Index position) const {
    T lanes[kWidth<T>];
    store(lanes, part[0]);
    store(lanes + kLanes<T>, part[1]);
    WIDEMARGIN_UNROLL for (int lane = 0; lane < kWidth<T>; lane += kLanes<double>) {
      double* sum = sums + position + lane;
      store(sum, load(sum) + load_widened(lanes + lane));
    }
  }
};

template <class T, int height = kHeight>
struct RowWriter {
  static constexpr int kTerms = height;
  T* const* rows;
  Index count;
  bool seeded;

  WIDEMARGIN_INLINE void seed(Index term, Index position, T scale, Vec<T> (&metric)[2]) const {
    if (!seeded || term >= count) return;
    metric[0] += scale * load(rows[term] + position);
    metric[1] += scale * load(rows[term] + position + kLanes<T>);
  }

  WIDEMARGIN_INLINE void take(Index turn, Index /*term*/, Index position, Vec<T> left,
                              Vec<T> right) const {
    if (turn >= count) return;
    T* out = rows[turn] + position;
    __builtin_prefetch(out + 2 * kWidth<T>, 1);  // there are too many rows for the hardware's own
    store(out, left);
    store(out + kLanes<T>, right);
  }

  WIDEMARGIN_INLINE void close(Index /*position*/) const {}
};

// measure(first, tile) adds the metric to a tile, whose row t is of the term term_at(first + t).
template <class T, Metric metric, Link link, class TermAt, class Measure, class Sink>
WIDEMARGIN_INLINE void evaluate_panel(const TileCall<T>& at, Range chunk, Index position,
                                      const TermAt& term_at, const Measure& measure, Sink sink) {
  constexpr int kInStep = Sink::kTerms < kLinked ? Sink::kTerms : kLinked;
  constexpr bool kPrescaled = kIsPrescaled<T> && metric == Metric::dot && link == Link::exp2;
  const T* term_biases = at.terms.biases;
  const T* lane_biases = at.panels.biases + position;
  const auto bias = [&](Index term, int v) __attribute__((always_inline)) {
    return load(lane_biases + v * kLanes<T>) + term_biases[term];
  };
  for (Index first = chunk.begin; first < chunk.end; first += kHeight) {
    Tile<T> tile;
    WIDEMARGIN_UNROLL for (int v = 0; v < 2 * kHeight; ++v) {
      tile[v / 2][v % 2] = kPrescaled ? bias(term_at(first + v / 2), v % 2) : Vec<T>{};
    }
    measure(first, tile);
    WIDEMARGIN_UNROLL for (int t = 0; t < Sink::kTerms; ++t) {
      sink.seed(first + t, position, kPrescaled ? at.formula.scale : 1, tile[t]);
      WIDEMARGIN_UNROLL for (int v = 0; v < 2; ++v) {
        if (!kPrescaled)
          tile[t][v] = mul_add(splat(at.formula.scale), tile[t][v], bias(term_at(first + t), v));
      }
    }
    WIDEMARGIN_UNROLL for (int t = 0; t < Sink::kTerms; t += kInStep) {
      Vec<T> x[2 * kInStep];
      WIDEMARGIN_UNROLL for (int v = 0; v < 2 * kInStep; ++v) x[v] = tile[t + v / 2][v % 2];
      apply_link<T, link>(x, at.formula.degree);
      WIDEMARGIN_UNROLL for (int k = 0; k < kInStep; ++k) {
        sink.take(first + t + k, term_at(first + t + k), position, x[2 * k], x[2 * k + 1]);
      }
    }
  }
  sink.close(position);
}

constexpr auto kInOrder = [](Index turn) { return turn; };

template <class T, Metric metric, Link link, class Sink>
[[gnu::noinline]] void evaluate_dense(const TileCall<T>& at, Range chunk, const Sink& sink) {
  const Index features = at.panels.features;
  const T* terms = at.terms.values;
  for (Index position = at.positions.begin; position < at.positions.end; position += kWidth<T>) {
    const T* panel = at.panels.values + position * features;
    const auto measure = [=](Index first, Tile<T>& tile) __attribute__((always_inline)) {
      const T* rows = terms + first * features;
      measure_dense<T, metric, Sink::kTerms>([=](int t, Index k) { return rows[t * features + k]; },
                                             panel, features, tile);
    };
    evaluate_panel<T, metric, link>(at, chunk, position, kInOrder, measure, sink);
  }
}

template <class T, Metric metric, class Sink>
[[gnu::noinline]] void evaluate_chosen(const TileCall<T>& at, Range chunk, const Sink& sink) {
  const Index features = at.panels.features;
  const Index stride = at.terms.stride;
  const T* terms = at.terms.values;
  const auto term_at = [chosen = at.terms.chosen](Index turn) { return Index{chosen[turn]}; };
  for (Index position = at.positions.begin; position < at.positions.end; position += kWidth<T>) {
    const T* panel = at.panels.values + position * features;
    const auto measure = [=](Index first, Tile<T>& tile) __attribute__((always_inline)) {
      measure_dense<T, metric, Sink::kTerms>(
          [=](int t, Index k) { return (terms + k * stride)[term_at(first + t)]; }, panel, features,
          tile);
    };
    evaluate_panel<T, metric, Link::exp2>(at, chunk, position, term_at, measure, sink);
  }
}

// Compressed terms are out of order, so their metrics pass through L1 to be put back.
template <class T, Link link, class Sink>
[[gnu::noinline]] void evaluate_compressed(const TileCall<T>& at, Range chunk, const Sink& sink) {
  const Index features = at.panels.features;
  Chunk<T> metrics[2];
  for (Index position = at.positions.begin; position < at.positions.end;) {
    const int panels = position + kWidth<T> < at.positions.end ? 2 : 1;
    (panels == 2 ? measure_compressed<T, 2>
                 : measure_compressed<T, 1>)(at.terms, chunk,
                                             at.panels.values + position * features,
                                             features * kWidth<T>, metrics);
    for (int n = 0; n < panels; ++n, position += kWidth<T>) {
      const auto measure = [&](Index first, Tile<T>& tile) __attribute__((always_inline)) {
        WIDEMARGIN_UNROLL for (int v = 0; v < 2 * kHeight; ++v) {
          tile[v / 2][v % 2] += metrics[n][first - chunk.begin + v / 2][v % 2];
        }
      };
      evaluate_panel<T, Metric::dot, link>(at, chunk, position, kInOrder, measure, sink);
    }
  }
}

template <class T, Link link, class Sink>
void evaluate_dot(const TileCall<T>& at, Range chunk, const Sink& sink) {
  if (at.terms.values == nullptr) return evaluate_compressed<T, link>(at, chunk, sink);
  evaluate_dense<T, Metric::dot, link>(at, chunk, sink);
}

template <class T, class Sink>
using ChunkLoop = void (*)(const TileCall<T>&, Range, const Sink&);

template <class T, class Sink>
ChunkLoop<T, Sink> dot_loop_for(Link link) {
  switch (link) {
    case Link::identity:
      return evaluate_dot<T, Link::identity>;
    case Link::power:
      return evaluate_dot<T, Link::power>;
    case Link::exp2:
      return evaluate_dot<T, Link::exp2>;
    case Link::tanh:
      return evaluate_dot<T, Link::tanh>;
  }
  throw_unknown_formula();
}

template <class T, class Sink>
ChunkLoop<T, Sink> loop_for(const Formula<T>& formula) {
  if (formula.metric != Metric::dot && formula.link != Link::exp2) throw_unknown_formula();
  switch (formula.metric) {
    case Metric::dot:
      return dot_loop_for<T, Sink>(formula.link);
    case Metric::squared_distance:
      return evaluate_dense<T, Metric::squared_distance, Link::exp2>;
    case Metric::manhattan:
      return evaluate_dense<T, Metric::manhattan, Link::exp2>;
    case Metric::chi2:
      return evaluate_dense<T, Metric::chi2, Link::exp2>;
  }
  throw_unknown_formula();
}

template <class T, class Sink>
ChunkLoop<T, Sink> chosen_loop_for(const Formula<T>& formula) {
  if (formula.link != Link::exp2) throw_unknown_formula();
  switch (formula.metric) {
    case Metric::dot:
      return evaluate_chosen<T, Metric::dot>;
    case Metric::squared_distance:
      return evaluate_chosen<T, Metric::squared_distance>;
    case Metric::manhattan:
      return evaluate_chosen<T, Metric::manhattan>;
    case Metric::chi2:
      break;
  }
  throw_unknown_formula();
}

template <class T, class Sink>
void evaluate_tiles(const TileCall<T>& at, const Sink& sink) {
  const ChunkLoop<T, Sink> evaluate_chunk = at.terms.chosen != nullptr
                                                ? chosen_loop_for<T, Sink>(at.formula)
                                                : loop_for<T, Sink>(at.formula);
  const FlushDenormals guard;
  const Index count = at.terms.count;
  for (Index first = 0; first < count; first += kTermChunk) {
    const Range chunk{first, first + kTermChunk < count ? first + kTermChunk : count};
    evaluate_chunk(at, chunk, sink);
  }
}

template <class T>
void accumulate(const Formula<T>& formula, const Terms<T>& terms, const T* weights,
                const Panels<T>& panels, Index begin, Index end, double* sums) {
  evaluate_tiles<T>({formula, terms, panels, {begin, end}}, WeightedSum<T>{weights, sums});
}

template <class T>
void fill_rows(const Formula<T>& formula, const Terms<T>& terms, const Panels<T>& panels,
               Index begin, Index end, T* const* rows, bool seeded) {
  const TileCall<T> call{formula, terms, panels, {begin, end}};
  // A lone term, such as one query, gets a tile without padding.
  if (terms.count == 1) return evaluate_tiles<T>(call, RowWriter<T, 1>{rows, 1, seeded});
  evaluate_tiles<T>(call, RowWriter<T>{rows, terms.count, seeded});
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

template <class T, Metric metric>
void add_gaps(const Box<T>& box, const T* terms, Index stride, Index count, T* sums) {
  constexpr int kVectors = kPadding / kLanes<T> < 4 ? kPadding / kLanes<T> : 4;
  for (Index first = 0; first < count; first += kVectors * kLanes<T>) {
    Vec<T> sum[kVectors];
    WIDEMARGIN_UNROLL for (int v = 0; v < kVectors; ++v) sum[v] =
        load(sums + first + v * kLanes<T>);
    for (Index k = 0; k < box.count; ++k) {
      const T* values = terms + box.features[k] * stride + first;
      WIDEMARGIN_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vec<T> x = load(values + v * kLanes<T>);
        sum[v] =
            add_feature<T, metric>(sum[v], x, min(max(x, splat(box.low[k])), splat(box.high[k])));
      }
    }
    WIDEMARGIN_UNROLL for (int v = 0; v < kVectors; ++v)
        store(sums + first + v * kLanes<T>, sum[v]);
  }
}

template <class T>
void add_box_distances(const Box<T>& box, bool squares, const T* terms, Index stride, Index count,
                       T* sums) {
  (squares ? add_gaps<T, Metric::squared_distance>
           : add_gaps<T, Metric::manhattan>)(box, terms, stride, count, sums);
}

// to(j)[i] = from(i)[j], in squares of 16-byte vectors, which every instruction set shuffles well.
template <class T, bool ahead, class From, class To>
WIDEMARGIN_INLINE void transpose_rows(Index rows, Index columns, const From& from, const To& to) {
  using Short = Vec<T, 16>;
  constexpr int kSide = 16 / sizeof(T);
  const Index whole_rows = rows / kSide * kSide;
  const Index whole_columns = columns / kSide * kSide;
  for (Index j = 0; j < whole_columns; j += kSide) {
    T* out[kSide];
    WIDEMARGIN_UNROLL for (int k = 0; k < kSide; ++k) out[k] = to(j + k);
    if (ahead && j + 3 * kSide <= columns) {
      for (Index i = 0; i < rows; i += 64 / sizeof(T)) {
        WIDEMARGIN_UNROLL for (int k = 0; k < kSide; ++k)
            __builtin_prefetch(to(j + 2 * kSide + k) + i, 1);
      }
    }
    for (Index i = 0; i < whole_rows; i += kSide) {
      Short x[kSide];
      WIDEMARGIN_UNROLL for (int k = 0; k < kSide; ++k)
          __builtin_memcpy(x + k, from(i + k) + j, 16);
      transpose_square(x);
      WIDEMARGIN_UNROLL for (int k = 0; k < kSide; ++k) __builtin_memcpy(out[k] + i, x + k, 16);
    }
  }
  for (Index j = whole_rows < rows ? 0 : whole_columns; j < columns; ++j) {
    for (Index i = j < whole_columns ? whole_rows : 0; i < rows; ++i) to(j)[i] = from(i)[j];
  }
}

template <class T>
void transpose(const T* rows, Index features, T* panel) {
  transpose_rows<T, false>(
      kWidth<T>, features, [=](Index lane) { return rows + lane * features; },
      [=](Index k) { return panel + k * kWidth<T>; });
}

template <class T>
void mirror(T* const* rows, Range below, Range before) {
  transpose_rows<T, true>(
      below.end - below.begin, before.end - before.begin,
      [=](Index t) { return rows[below.begin + t] + before.begin; },
      [=](Index p) { return rows[before.begin + p] + below.begin; });
}

template <class T>
constexpr Tiles<T> kTiles = {kHeight,      kWidth<T>,   accumulate<T>,
                             fill_rows<T>, add_rows<T>, add_box_distances<T>,
                             transpose<T>, mirror<T>};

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
