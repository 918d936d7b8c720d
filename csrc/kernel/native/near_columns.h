// Columns of K whose sums skip far tiles. The spatial order is their own affair: the range that is
// asked for is packed in that order, and kept until it changes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "kernel/native/boxed_panels.h"
#include "kernel/native/dense_columns.h"
#include "kernel/native/skipping.h"

namespace widemargin {

template <class T>
class NearColumns final : public Columns<T> {
 public:
  NearColumns(const Embedding& embedding, const Skipping& skipping, std::span<const Index> samples)
      : embedding_(embedding), skipping_(skipping), samples_(samples.begin(), samples.end()) {}

  void swap(std::span<const Swap> swaps, Team& team) override {
    for (const auto [front, back] : swaps) std::swap(samples_[front], samples_[back]);
    if (dense_) dense_->swap(swaps, team);
    packed_ = {};
  }

  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    if (const std::scoped_lock lock(mutex_); !dense_)
      dense_ = std::make_unique<DenseColumns<T>>(embedding_, samples_, team);
    dense_->fill_rows(samples, range, rows, team);
  }

  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    range.end = std::min(range.end, std::ssize(samples_));
    if (range.begin != packed_.begin || range.end != packed_.end) pack(range, team);
    // With the terms in order too, each batch is near few regions, and fills the tiles there.
    const std::vector<Index> places = skipping_.order.sort(samples, team);
    Buffer<Index> rows(std::ssize(places));
    Buffer<T> ordered_weights(std::ssize(places));
    sweep({0, std::ssize(places)}, 2 * kGatherCycles, team, [&](Range piece) {
      for (Index t = piece.begin; t < piece.end; ++t) {
        rows[t] = samples[places[t]];
        ordered_weights[t] = static_cast<T>(weights[places[t]]);
      }
    });
    met_.assign(panels_->regions(), 0);
    const Index batch = std::max(kBatchValues / embedding_.features(), kLeastBatch);
    for (Index first = 0; first < std::ssize(places); first += batch) {
      const Index count = std::min(batch, std::ssize(places) - first);
      terms_.pack(embedding_, embedding_.own_rows().matrix, std::span(&rows[first], count), team);
      const Index grain = ceil_div(kTaskTerms, round_up(terms_.size(), simd::kPadding));
      team.for_each_piece({0, panels_->regions()}, grain, [&](Range piece) {
        for (Index region = piece.begin; region < piece.end; ++region)
          add_region(region, &ordered_weights[first], team);
      });
    }
    sweep({0, range.size()}, kGatherCycles, team, [&](Range piece) {
      // Regions that no term met are read from one place that holds zero, without a branch.
      const double* ordered = ordered_sums_.data();
      const Index zero = panels_->regions() * Panels::kRegionSize;
      for (Index p = piece.begin; p < piece.end; ++p) {
        const std::array<Index, 2> place{zero, rank_[p]};
        sums[range.begin + p] += ordered[place[met_[rank_[p] / Panels::kRegionSize]]];
      }
    });
  }

 private:
  using Panels = BoxedPanels<T>;

  // A batch of terms stays in L2 while each region tests it.
  static constexpr Index kBatchValues = Index{1} << 17;
  static constexpr Index kLeastBatch = 1024;
  static constexpr double kGatherCycles = 10;
  // A task tests about this many pairs of a term and a region.
  static constexpr Index kTaskTerms = 96;

  void pack(Range range, Team& team) {
    const auto samples = std::span(samples_).subspan(range.begin, range.size());
    std::vector<Index> ordered = skipping_.order.sort(samples, team);
    rank_.reserve(range.size());
    sweep({0, range.size()}, kGatherCycles, team, [&](Range piece) {
      for (Index k = piece.begin; k < piece.end; ++k) {
        rank_[ordered[k]] = static_cast<std::uint32_t>(k);
        ordered[k] = samples[ordered[k]];
      }
    });
    packed_ = {};
    panels_.reset();  // first, so that the two are never held together
    panels_ = std::make_unique<Panels>(embedding_, ordered, team);
    ordered_sums_.reserve(panels_->regions() * Panels::kRegionSize + 1);
    ordered_sums_[panels_->regions() * Panels::kRegionSize] = 0;
    packed_ = range;
  }

  void add_region(Index region, const T* weights, const Team& team) {
    double* sums = ordered_sums_.data();

    const simd::Tiles<T>& tiles = tiles_for<T>(team.isa());
    std::array<T, Panels::kBatchSize + 1> near_weights;
    const std::int32_t* batch = nullptr;
    panels_->for_each_near(region, terms_, [&](const auto& near) {
      if (std::exchange(met_[region], 1) == 0) {
        std::fill_n(sums + region * Panels::kRegionSize, Panels::kRegionSize, 0.0);
      }
      if (std::exchange(batch, near.batch.data()) != near.batch.data()) {
        *std::ranges::transform(near.batch, near_weights.begin(), [&](Index t) {
           return weights[t];
         }).out = 0;
      }
      tiles.accumulate(embedding_.formula<T>(), near.terms, near_weights.data(), near.panels, 0,
                       Panels::kLeafSize, sums + near.first);
    });
  }

  const Embedding& embedding_;
  const Skipping& skipping_;
  std::vector<Index> samples_;
  std::mutex mutex_;                        // guards the making of dense_
  std::unique_ptr<DenseColumns<T>> dense_;  // for rows, which are wanted in full
  Range packed_;
  Buffer<std::uint32_t> rank_;  // by position in that range: its place in the panels
  std::unique_ptr<Panels> panels_;
  TermsByFeature<T> terms_;
  Buffer<double> ordered_sums_;
  std::vector<std::uint8_t> met_;  // by region: whether it has sums in this call
};

}  // namespace widemargin
