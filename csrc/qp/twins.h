// Gradient updates for problems in which two variables share each sample, as in nu regression.
// Twins have the same row of K, so its values are computed once for both.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "kernel/source.h"
#include "qp/run.h"
#include "simd/tiles.h"

namespace widemargin::qp {

template <class T>
class Twins {
 public:
  explicit Twins(Run& run) : run_(run) {}

  // Call when the variables have changed places.
  void forget() { range_ = {}; }

  // As Columns::accumulate, for a range that needs no padding.
  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums) {
    if (range.begin != range_.begin || range.end != range_.end) pack(range);
    std::vector<double> shared(round_up(distinct_, simd::kPadding));
    columns_->accumulate(samples, weights, {0, std::ssize(shared)}, shared.data(), run_.team);
    for (Index p = range.begin; p < range.end; ++p) sums[p] += shared[column_[p - range.begin]];
  }

 private:
  // Twins are neighbours in the problem: their ids differ in the last bit.
  void pack(Range range) {
    const State& state = run_.state;
    std::vector<Index> samples;
    column_.resize(range.size());
    for (Index p = range.begin; p < range.end; ++p) {
      const Index twin = state.position_of(state[p].id ^ 1);
      const bool seen = twin >= range.begin && twin < p;
      column_[p - range.begin] = seen ? column_[twin - range.begin] : std::ssize(samples);
      if (!seen) samples.push_back(state[p].sample);
    }
    columns_.reset();
    columns_ = run_.source.columns<T>(samples, run_.team);
    distinct_ = std::ssize(samples);
    range_ = range;
  }

  Run& run_;
  Range range_;  // what is packed
  Index distinct_ = 0;
  std::vector<Index> column_;  // by position in that range
  std::unique_ptr<Columns<T>> columns_;
};

}  // namespace widemargin::qp
