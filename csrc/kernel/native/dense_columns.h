// Columns of K for data whose features all stand in the panels.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernel/native/embedding.h"
#include "kernel/native/packed.h"
#include "kernel/row_sums.h"
#include "kernel/source.h"

namespace widemargin {

template <class T>
class DenseColumns final : public Columns<T> {
 public:
  DenseColumns(const Embedding& embedding, std::span<const Index> samples, Team& team)
      : embedding_(embedding),
        tiles_(tiles_for<T>(team.isa())),
        used_(round_up(std::ssize(samples), tiles_.width)) {
    panels_.pack(embedding, embedding.own_rows(), samples, tiles_, team);
  }

  void swap(std::span<const Swap> swaps, Team& team) override { panels_.swap(swaps, team); }

  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    evaluate_tiles(samples, range, team,
                   [&](const simd::Terms<T>& terms, Index first, Range piece) {
                     tiles_.fill_rows(embedding_.formula<T>(), terms, panels_.view(), piece.begin,
                                      piece.end, rows + first, false);
                   });
  }

  void fill_square(std::span<const Index> samples, T* const* rows, Team& team) override {
    const double cost = embedding_.value_cost() + kStoreCycles;
    this->fill_by_symmetry(samples, rows, cost, static_cast<Index>(kPatchACycle * cost), team);
  }

  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    range.end = std::min(range.end, used_);
    const double one = 1;
    const std::vector<T> packed =
        pack_weights<T>(embedding_.is_linear() ? std::span(&one, 1) : weights);
    const auto add = [&](const simd::Terms<T>& terms, Index first, Range piece) {
      tiles_.accumulate(embedding_.formula<T>(), terms, packed.data() + first, panels_.view(),
                        piece.begin, piece.end, sums);
    };
    if (!embedding_.is_linear()) {
      evaluate_tiles(samples, range, team, add);
      return;
    }
    PackedTerms<T> w;
    w.pack_sum(embedding_, samples, weights, tiles_);
    sweep(range, static_cast<double>(tiles_.height) * embedding_.value_cost(), team,
          [&](Range piece) { add(w.view(), 0, piece); });
  }

 private:
  // To store a value of a square, and its mirror image.
  static constexpr double kStoreCycles = 3;
  // The columns in a patch, for each cycle of a value. Where values are dear, so is packing.
  static constexpr double kPatchACycle = 64;
  // A batch of terms stays in L2 while the panels stream past; a part takes some 10 us to pack.
  static constexpr Index kBatchValues = Index{1} << 16;
  static constexpr Index kPartValues = Index{1} << 13;
  static constexpr Index kValuesATerm = 24;  // that take as long to pack as the rest of a term

  // Calls task(terms, the index of their first sample, piece of `range`) to cover all of both, the
  // terms in order. They are packed a batch at a time, and a batch a part to a thread.
  template <class Task>
  void evaluate_tiles(std::span<const Index> samples, Range range, Team& team, const Task& task) {
    const Index part_size =
        round_up(kPartValues / (embedding_.features() + kValuesATerm) + 1, simd::kTermChunk);
    const Index batch_size =
        part_size * std::max<Index>(kBatchValues / (part_size * (embedding_.features() + 1)), 2);
    std::vector<PackedTerms<T>> packed(
        ceil_div(std::min(batch_size, std::ssize(samples)), part_size));
    for (Index first = 0; first < std::ssize(samples); first += batch_size) {
      const Index count = std::min(batch_size, std::ssize(samples) - first);
      const Index parts = ceil_div(count, part_size);
      team.for_each_piece({0, count}, part_size, [&](Range part) {
        packed[part.begin / part_size].pack(embedding_, embedding_.own_rows(),
                                            samples.subspan(first + part.begin, part.size()),
                                            tiles_);
      });
      sweep(range, static_cast<double>(round_up(count, tiles_.height)) * embedding_.value_cost(),
            team, [&](Range piece) {
              for (Index part = 0; part < parts; ++part)
                task(packed[part].view(), first + part * part_size, piece);
            });
    }
  }

  const Embedding& embedding_;
  const simd::Tiles<T>& tiles_;
  Index used_;  // positions, in whole panels
  PackedPanels<T> panels_;
};

}  // namespace widemargin
