#include "linear/predict.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/parallel.h"
#include "dense/vector.h"
#include "simd/dispatch.h"
#include "simd/scores.h"

namespace widemargin::linear {
namespace {

// Coefficients that are not stored by feature are copied so, this many outputs at a time.
constexpr Index kPackedOutputs = 24;
constexpr Index kMostPackedValues = Index{1} << 25;
// Under sparse queries that copy must pay. Looking up one entry's weight costs as much as copying
// this many, if it takes a search.
constexpr Index kCopiesASearch = 16;
// The tiles read the last few weights slowly. In a model this small that counts, so it is padded.
constexpr Index kMostPaddedValues = 4096;
// Queries stored by column are read in slabs: each prefetches the next, and fits in cache.
constexpr Index kSlabRows = 248;
constexpr Index kSlabFeatures = 32;
// A task's rows: some tiles' worth at least, and few enough that their sums stay in cache.
constexpr Index kLeastRows = 8;
constexpr Index kMostSums = Index{1} << 15;

// An index or its distance from the last sets the sign bit if it is out of range. That vectorises.
bool are_within(std::span<const std::int32_t> indices, Index count) {
  const auto last = static_cast<std::uint32_t>(std::min(count, Index{1} << 31) - 1);
  std::uint32_t bits = 0;
  for (const std::int32_t j : indices) {
    bits |= static_cast<std::uint32_t>(j) | (last - static_cast<std::uint32_t>(j));
  }
  return bits >> 31 == 0;
}

// The coefficients of some outputs.
class Outputs {
 public:
  Outputs(const Matrix& coefficients, Range range) : all_(coefficients), range_(range) {}

  [[nodiscard]] Index first() const { return range_.begin; }
  [[nodiscard]] Index size() const { return range_.size(); }

  // Writes the weights of these features, one feature after another.
  void copy(Range features, double* out) const {
    if (!all_.is_sparse()) {
      for (Index j = features.begin; j < features.end; ++j) {
        for (Index m = range_.begin; m < range_.end; ++m)
          *out++ = all_.float64[m * all_.columns + j];
      }
      return;
    }
    std::fill_n(out, features.size() * size(), 0.0);
    for (Index m = 0; m < size(); ++m) {
      const std::int32_t* end = all_.column_of + all_.row_start[first() + m + 1];
      const std::int32_t* at = all_.column_of + all_.row_start[first() + m];
      for (at = std::lower_bound(at, end, features.begin); at < end && *at < features.end; ++at) {
        out[(*at - features.begin) * size() + m] = all_.float64[at - all_.column_of];
      }
    }
  }

 private:
  const Matrix& all_;
  Range range_;
};

class Scorer {
 public:
  Scorer(const Matrix& queries, Index outputs, const double* intercepts, double* scores, Team& team)
      : queries_(queries),
        outputs_(outputs),
        intercepts_(intercepts),
        scores_(scores),
        team_(team),
        tiles_(simd::dispatch<simd::Scores>(team.isa())) {}

  // `by_feature` has all these outputs' weights. If it is null, those in use are looked up.
  bool run(const Outputs& outputs, const double* by_feature) const {
    const Index stride = round_up(outputs.size(), simd::kOutputPadding);
    const Index products = (queries_.stored() / queries_.rows + 1) * stride / simd::kOutputPadding;
    const Index wanted =
        queries_.by_columns ? kSlabRows : static_cast<Index>(kTaskCycles) / products;
    const Index grain = round_up(std::min(wanted, kMostSums / stride) + 1, kLeastRows);
    const Index size = by_feature == nullptr ? 0 : queries_.columns * outputs.size();
    simd::FeatureWeights weights{by_feature, outputs.size(), by_feature + size};
    Vector padded;
    if (size > 0 && size <= std::min(kMostPaddedValues, queries_.rows)) {
      padded.resize(size + simd::kOutputPadding);
      std::copy_n(by_feature, size, padded.begin());
      weights = {padded.data(), outputs.size(), padded.data() + padded.size()};
    }
    std::atomic<bool> sound = true;
    team_.for_each_piece({0, queries_.rows}, grain, [&](Range rows) {
      Buffer<double> sums(rows.size() * stride);
      std::fill_n(sums.data(), rows.size() * stride, 0.0);
      if (!(add(rows, outputs, weights, sums.data(), stride) &&
            write(rows, outputs, sums.data(), stride))) {
        sound = false;
      }
    });
    return sound;
  }

 private:
  bool add(Range rows, const Outputs& outputs, const simd::FeatureWeights& weights, double* sums,
           Index stride) const {
    if (!queries_.is_sparse()) {
      if (queries_.float32 != nullptr) {
        add_dense(queries_.float32, tiles_.float32, rows, weights, sums, stride);
      } else {
        add_dense(queries_.float64, tiles_.float64, rows, weights, sums, stride);
      }
      return true;
    }
    for (Index row = rows.begin; row < rows.end; ++row, sums += stride) {
      const Index first = queries_.row_start[row];
      const std::span features(queries_.column_of + first, queries_.row_start[row + 1] - first);
      if (!are_within(features, queries_.columns)) return false;
      if (weights.values == nullptr) {
        add_by_lookup(queries_.float64 + first, features, outputs, sums);
      } else {
        tiles_.sparse_row(queries_.float64 + first, features.data(), std::ssize(features), weights,
                          sums);
      }
    }
    return true;
  }

  template <class T, class Tiles>
  void add_dense(const T* values, Tiles tiles, Range rows, simd::FeatureWeights weights,
                 double* sums, Index stride) const {
    const Index width = queries_.columns;
    if (!queries_.by_columns) {
      return tiles({values + rows.begin * width, rows.size(), width, width, 1}, weights, sums,
                   stride);
    }
    for (Index j = 0; j < width; j += kSlabFeatures) {
      const T* slab = values + j * queries_.rows + rows.begin;
      const simd::FeatureWeights from_here{weights.values + j * weights.outputs, weights.outputs,
                                           weights.end};
      tiles({slab, rows.size(), std::min(kSlabFeatures, width - j), 1, queries_.rows}, from_here,
            sums, stride);
    }
  }

  void add_by_lookup(const double* values, std::span<const std::int32_t> features,
                     const Outputs& outputs, double* sums) const {
    Vector found(features.size() * outputs.size());
    std::vector<std::int32_t> places(features.size());
    std::iota(places.begin(), places.end(), 0);
    for (const Index at : places) {
      outputs.copy({features[at], Index{features[at]} + 1}, &found[at * outputs.size()]);
    }
    tiles_.sparse_row(values, places.data(), std::ssize(places),
                      {found.data(), outputs.size(), found.data() + found.size()}, sums);
  }

  bool write(Range rows, const Outputs& outputs, const double* sums, Index stride) const {
    bool finite = true;
    for (Index row = rows.begin; row < rows.end; ++row, sums += stride) {
      double* out = scores_ + row * outputs_ + outputs.first();
      for (Index m = 0; m < outputs.size(); ++m) {
        out[m] = sums[m] + intercepts_[outputs.first() + m];
        finite &= std::isfinite(out[m]);
      }
    }
    return finite;
  }

  const Matrix& queries_;
  Index outputs_;
  const double* intercepts_;
  double* scores_;
  Team& team_;
  const simd::Scores& tiles_;
};

bool copying_pays(const Matrix& queries, const Matrix& coefficients, Index outputs) {
  const Index worth = queries.stored() * (coefficients.is_sparse() ? kCopiesASearch : 1);
  return !queries.is_sparse() ||
         (queries.columns <= worth && queries.columns * outputs <= kMostPackedValues);
}

}  // namespace

bool score(const Matrix& queries, const Matrix& coefficients, const double* intercepts,
           double* scores, Team& team) {
  if (queries.rows == 0) return true;
  if (!queries.has_ordered_rows()) return false;
  const Scorer scorer(queries, coefficients.rows, intercepts, scores, team);
  if (!coefficients.is_sparse() && (coefficients.by_columns || coefficients.rows == 1)) {
    return scorer.run({coefficients, {0, coefficients.rows}}, coefficients.float64);
  }
  Buffer<double> packed;
  for (Index first = 0; first < coefficients.rows; first += kPackedOutputs) {
    const Outputs outputs(coefficients,
                          {first, std::min(first + kPackedOutputs, coefficients.rows)});
    const bool copies = copying_pays(queries, coefficients, outputs.size());
    if (copies) {
      packed.reserve(coefficients.columns * outputs.size());
      sweep({0, coefficients.columns}, 2.0 * kPackedOutputs, team, [&](Range features) {
        outputs.copy(features, packed.data() + features.begin * outputs.size());
      });
    }
    if (!scorer.run(outputs, copies ? packed.data() : nullptr)) return false;
  }
  return true;
}

}  // namespace widemargin::linear
