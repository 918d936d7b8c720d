// Gradient updates for problems in which two variables share each sample, as in nu regression.
// Both have the same row of K, so its values are computed once.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "kernel/source.h"
#include "qp/workspace.h"
#include "simd/tiles.h"

namespace widemargin::qp {

template <class T>
class DistinctColumns {
 public:
  explicit DistinctColumns(Workspace& work) : work_(work) {}

  // Call when the variables have changed places.
  void forget() { range_ = {}; }

  // As Columns::accumulate, for a range that needs no padding.
  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums) {
    if (range.begin != range_.begin || range.end != range_.end) pack(range);
    std::vector<double> shared(round_up(distinct_, simd::kPadding));
    columns_->accumulate(samples, weights, {0, std::ssize(shared)}, shared.data(), work_.team);
    for (Index p = range.begin; p < range.end; ++p) sums[p] += shared[column_[p - range.begin]];
  }

 private:
  // The two variables of a sample are neighbours in the problem: their ids differ in the last bit.
  void pack(Range range) {
    const State& state = work_.state;
    std::vector<Index> samples;
    column_.resize(range.size());
    for (Index p = range.begin; p < range.end; ++p) {
      work_.team.check_now_and_then(p);
      const Index other = state.position_of(state[p].id ^ 1);
      const bool seen = other >= range.begin && other < p;
      column_[p - range.begin] = seen ? column_[other - range.begin] : std::ssize(samples);
      if (!seen) samples.push_back(state[p].sample);
    }
    columns_.reset();
    columns_ = work_.source.columns<T>(samples, work_.team);
    distinct_ = std::ssize(samples);
    range_ = range;
  }

  Workspace& work_;
  Range range_;  // what is packed
  Index distinct_ = 0;
  std::vector<Index> column_;  // by position in that range
  std::unique_ptr<Columns<T>> columns_;
};

}  // namespace widemargin::qp
