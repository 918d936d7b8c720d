// Columns of K for wide sparse data: the index gives the rare part, and the tiles add the rest.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "kernel/native/embedding.h"
#include "kernel/native/packed.h"
#include "kernel/native/rare_index.h"
#include "kernel/row_sums.h"
#include "kernel/source.h"

namespace widemargin {

template <class T>
class WideColumns final : public Columns<T> {
 public:
  // Rows go to one task this many at a time: whole tiles on every instruction set.
  static constexpr Index kRowsTogether = 24;

  WideColumns(const Embedding& embedding, std::span<const Index> samples, Team& team)
      : embedding_(embedding),
        tiles_(tiles_for<T>(team.isa())),
        samples_(samples.begin(), samples.end()),
        index_(embedding, samples, team) {
    panels_.pack(embedding, embedding.own_rows(), samples, tiles_, team);
  }

  void swap(std::span<const Swap> swaps, Team& team) override {
    if (swaps.empty()) return;
    panels_.swap(swaps, team);
    for (const auto [front, back] : swaps) std::swap(samples_[front], samples_[back]);
    index_ = RareIndex<T>(embedding_, samples_, team);
  }

  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    team.for_each_piece({0, std::ssize(samples)}, kRowsTogether, [&](Range piece) {
      fill_rows_of(embedding_.own_rows(), samples.subspan(piece.begin, piece.size()), range,
                   rows + piece.begin);
    });
  }

  void fill_square(std::span<const Index> samples, T* const* rows, Team& team) override {
    this->fill_by_symmetry(samples, rows, embedding_.value_cost(), std::ssize(samples), team);
  }

  // fill_rows on one thread, for rows of any matrix.
  void fill_rows_of(const SizedRows& data, std::span<const Index> samples, Range range,
                    T* const* rows) const {
    const auto typical = static_cast<Index>(data.matrix.entries_a_row());
    for (Index t = 0; t < std::ssize(samples); ++t) {
      if (t + 1 < std::ssize(samples)) data.matrix.prefetch_entries(samples[t + 1], typical);
      index_.measure(data.matrix, samples[t], range, rows[t]);
    }
    PackedTerms<T> terms;
    terms.pack(embedding_, data, samples, tiles_);
    tiles_.fill_rows(embedding_.formula<T>(), terms.view(), panels_.view(), range.begin, range.end,
                     rows, true);
  }

 private:
  const Embedding& embedding_;
  const simd::Tiles<T>& tiles_;
  std::vector<Index> samples_;
  RareIndex<T> index_;
  PackedPanels<T> panels_;
};

}  // namespace widemargin
