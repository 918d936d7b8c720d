// The lanes of a vector are outputs. Those beyond the last output gather junk, which nobody reads.
#include "simd/dispatch.h"
#include "simd/scores.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

constexpr int kStep = kLanes<double>;
// A tile's sums stay in registers: this many rows, by up to three vectors of outputs.
constexpr int kTileRows = kRegisters / 4;
constexpr int kMostAcross = 3;
// In values. The next tile of narrow rows is too near for a prefetch to arrive in time.
constexpr Index kLeastLead = 1024;

template <int Across>
WIDEMARGIN_INLINE void load_weights(const double* from, const double* end,
                                    Vec<double> (&weights)[Across]) {
  double last[Across * kStep];
  if (end - from < Across * kStep) [[unlikely]] {
    for (Index m = 0; m < Across * kStep; ++m) last[m] = m < end - from ? from[m] : 0;
    from = last;
  }
  WIDEMARGIN_UNROLL for (int v = 0; v < Across; ++v) weights[v] = load(from + v * kStep);
}

// value(i, at) is entry `at` of row i, and feature(at) is its feature.
template <int Rows, int Across, class Value, class Feature>
WIDEMARGIN_INLINE void add_tile(Index entries, const Value& value, const Feature& feature,
                                FeatureWeights model, double* sums, Index stride) {
  Vec<double> tile[Rows][Across];
  WIDEMARGIN_UNROLL for (int i = 0; i < Rows; ++i) {
    WIDEMARGIN_UNROLL for (int v = 0; v < Across; ++v) tile[i][v] =
        load(sums + i * stride + v * kStep);
  }
  for (Index at = 0; at < entries; ++at) {
    Vec<double> weights[Across];
    load_weights<Across>(model.values + feature(at) * model.outputs, model.end, weights);
    WIDEMARGIN_UNROLL for (int i = 0; i < Rows; ++i) {
      const Vec<double> x = splat<double>(value(i, at));
      WIDEMARGIN_UNROLL for (int v = 0; v < Across; ++v) tile[i][v] =
          mul_add(x, weights[v], tile[i][v]);
    }
  }
  WIDEMARGIN_UNROLL for (int i = 0; i < Rows; ++i) {
    WIDEMARGIN_UNROLL for (int v = 0; v < Across; ++v)
        store(sums + i * stride + v * kStep, tile[i][v]);
  }
}

template <int Rows, class Value, class Feature>
WIDEMARGIN_INLINE void add_tiles(Index entries, const Value& value, const Feature& feature,
                                 FeatureWeights model, double* sums, Index stride) {
  constexpr Index kWidth = kMostAcross * kStep;
  for (Index left = model.outputs; left > 0;
       left -= kWidth, model.values += kWidth, sums += kWidth) {
    if (left > 2 * kStep) {
      add_tile<Rows, kMostAcross>(entries, value, feature, model, sums, stride);
    } else if (left > kStep) {
      add_tile<Rows, 2>(entries, value, feature, model, sums, stride);
    } else {
      add_tile<Rows, 1>(entries, value, feature, model, sums, stride);
    }
  }
}

template <class T>
void dense_rows(const StridedRows<T>& given, const FeatureWeights& model, double* sums,
                Index stride) {
  const StridedRows<T> rows = given;  // a copy, which no store can alias
  Index first = 0;
  const auto value = [&](Index i, Index j) {
    return rows.values[(first + i) * rows.row_stride + j * rows.feature_stride];
  };
  // Each step of a tile prefetches its part of the next tile, or, by columns, of the next slab.
  const bool by_rows = rows.feature_stride == 1;
  const Index tile = kTileRows * rows.row_stride;
  const Index ahead = tile > kLeastLead ? tile : kLeastLead;
  const Index lead = by_rows ? ahead : rows.features * rows.feature_stride;
  const Index pace = by_rows ? kTileRows : rows.feature_stride;
  const auto feature = [&](Index j) {
    __builtin_prefetch(rows.values + first * rows.row_stride + lead + j * pace, 0, 2);
    return j;
  };
  for (; first + kTileRows <= rows.rows; first += kTileRows) {
    add_tiles<kTileRows>(rows.features, value, feature, model, sums + first * stride, stride);
  }
  for (; first < rows.rows; ++first) {
    add_tiles<1>(rows.features, value, feature, model, sums + first * stride, stride);
  }
}

void sparse_row(const double* values, const std::int32_t* features, Index entries,
                const FeatureWeights& model, double* sums) {
  if (model.outputs > 1) {
    return add_tiles<1>(
        entries, [=](Index, Index at) { return values[at]; },
        [=](Index at) { return Index{features[at]}; }, model, sums, 0);
  }
  // A whole vector for each weight would often cross into a second cache line.
  double sum = sums[0];
  for (Index at = 0; at < entries; ++at) {
    const double weight = model.values[features[at]];
    sum =
        kIsa == Isa::baseline ? values[at] * weight + sum : __builtin_fma(values[at], weight, sum);
  }
  sums[0] = sum;
}

constexpr Scores kScores = {dense_rows<float>, dense_rows<double>, sparse_row};

}  // namespace

template <>
const Scores& table_for<Scores, kIsa>() {
  return kScores;
}

}  // namespace widemargin::simd
