// A source for many tiny problems among a few hundred samples. Their blocks would be mostly
// padding, so K over all those samples is computed once, and each block is looked up in it.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "kernel/source.h"
#include "simd/tiles.h"

namespace widemargin {

class TableSource final : public SourceProxy {
 public:
  using SourceProxy::fill_square;
  using SourceProxy::SourceProxy;

  // Until the next call, blocks are of these samples alone.
  void tabulate(std::vector<Index> samples, Team& team) {
    samples_ = std::move(samples);
    std::ranges::sort(samples_);
    const Index stride = round_up(std::ssize(samples_), simd::kPadding) | simd::kPadding;
    values_.reserve(std::ssize(samples_) * stride);
    rows_.resize(samples_.size());
    for (Index t = 0; t < std::ssize(rows_); ++t) rows_[t] = values_.data() + t * stride;
    SourceProxy::fill_square(samples_, rows_.data(), team);
  }

  void fill_square(std::span<const Index> samples, double* const* rows,
                   Team& /*team*/) const override {
    const Index count = std::ssize(samples);
    std::vector<Index> places(count);
    std::ranges::transform(samples, places.begin(), [this](Index sample) {
      return std::ranges::lower_bound(samples_, sample) - samples_.begin();
    });
    for (Index t = 0; t < count; ++t) {
      const double* row = rows_[places[t]];
      std::ranges::transform(places, rows[t], [row](Index place) { return row[place]; });
      std::fill(rows[t] + count, rows[t] + round_up(count, simd::kPadding), 0.0);
    }
  }

 private:
  std::vector<Index> samples_;
  Buffer<double> values_;
  std::vector<double*> rows_;
};

}  // namespace widemargin
