#include "kernel/native_source.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernel/embedding.h"
#include "kernel/packed.h"
#include "kernel/sweep.h"
#include "kernel/wide_columns.h"

namespace widemargin {
namespace {

// Below this many cycles a value, recomputing beats the cache's page faults and memory traffic.
constexpr double kCachedValueCost = 8;
// Most rows of wide data become support vectors, and each block needs an index of its own.
constexpr Index kWideWholeSize = 2048;
// A batch of terms stays in L2 while the panels stream past; a part takes some 10 us to pack.
constexpr Index kBatchValues = Index{1} << 16;
constexpr Index kPartValues = Index{1} << 13;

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
    meet(samples, range, team, [&](const simd::Terms<T>& terms, Index first, Range piece) {
      tiles_.fill_rows(embedding_.formula<T>(), terms, panels_.view(), piece.begin, piece.end,
                       rows + first, false);
    });
  }

  void fill_square(std::span<const Index> samples, T* const* rows, Team& team) override {
    this->fill_by_symmetry(samples, rows, embedding_.value_cost(), team);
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
      meet(samples, range, team, add);
      return;
    }
    PackedTerms<T> w;
    w.pack_sum(embedding_, samples, weights, tiles_);
    sweep(range, static_cast<double>(tiles_.height) * embedding_.value_cost(), team,
          [&](Range piece) { add(w.view(), 0, piece); });
  }

 private:
  // Calls task(terms, the index of their first sample, piece of `range`) to cover all of both, the
  // terms in order. They are packed a batch at a time, and a batch a part to a thread.
  template <class Task>
  void meet(std::span<const Index> samples, Range range, Team& team, const Task& task) {
    const Index part_size =
        round_up(kPartValues / (embedding_.features() + 1) + 1, simd::kTermChunk);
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

class NativeSource final : public Source {
 public:
  NativeSource(Embedding embedding, SourceNeeds needs)
      : embedding_(std::move(embedding)),
        relies_on_zero_sum_(embedding_.is_linear() && needs.weights_sum_to_zero) {}

  [[nodiscard]] SourceTraits traits() const override {
    const double cost = embedding_.value_cost();
    const Matrix& data = embedding_.own_rows().matrix;
    const Index indexed = embedding_.is_wide() ? 12 * data.stored() / data.rows : 0;
    // A dense linear expansion collapses to one term, so neither a cache nor float32 has much to
    // save.
    const bool collapses = embedding_.is_linear() && !embedding_.is_wide();
    return {.value_cost = cost,
            .bytes_per_sample = 8 * embedding_.features() + indexed,
            .whole_size = embedding_.is_wide() ? kWideWholeSize : 0,
            .wants_cache = embedding_.is_wide() || (cost > kCachedValueCost && !collapses),
            .wants_float32 = embedding_.fits_float32() && !collapses,
            .calling_thread_only = false,
            .relies_on_zero_sum = relies_on_zero_sum_};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    return embedding_.rounding(embedding_.own_rows().sizes[sample]);
  }

  // w.x = w.(x - centre) + w.centre
  [[nodiscard]] double lost_constant(const Expansion& expansion) const override {
    if (!relies_on_zero_sum_) return 0;
    const std::vector<double> w = embedding_.weighted_sum(expansion.samples, expansion.weights);
    return std::inner_product(w.begin(), w.end(), embedding_.centre().begin(), 0.0);
  }

 private:
  template <class T>
  std::unique_ptr<Columns<T>> make_columns(std::span<const Index> samples, Team& team) const {
    if (embedding_.is_wide()) return std::make_unique<WideColumns<T>>(embedding_, samples, team);
    return std::make_unique<DenseColumns<T>>(embedding_, samples, team);
  }

  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& team) const override {
    return make_columns<float>(samples, team);
  }

  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& team) const override {
    return make_columns<double>(samples, team);
  }

  Embedding embedding_;
  bool relies_on_zero_sum_;
};

}  // namespace

std::unique_ptr<Source> make_native_source(const Matrix& data, std::span<const Index> samples,
                                           const Kernel& kernel, SourceNeeds needs, Team& team) {
  return std::make_unique<NativeSource>(Embedding(data, samples, kernel, needs, team), needs);
}

}  // namespace widemargin
