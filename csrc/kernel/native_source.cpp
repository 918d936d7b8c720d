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
// Terms are packed a batch at a time, small enough to stay in L2 while the panels stream past.
constexpr Index kBatchValues = Index{1} << 16;

template <class T>
class DenseColumns final : public Columns<T> {
 public:
  DenseColumns(const Embedding& embedding, std::span<const Index> samples, Team& team)
      : embedding_(embedding), tiles_(tiles_for<T>(team.isa())) {
    panels_.pack(embedding, embedding.own_rows(), samples, tiles_, team);
  }

  void swap(std::span<const Swap> swaps, Team& team) override { panels_.swap(swaps, team); }

  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    for_each_batch(samples, [&](Range batch) {
      for_each_piece(range, team, [&](Range piece) {
        tiles_.fill_rows(embedding_.formula<T>(), terms_.view(), panels_.view(), piece.begin,
                         piece.end, rows + batch.begin, false);
      });
    });
  }

  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    const auto add_terms = [&](std::span<const double> term_weights) {
      const std::vector<T> packed = pack_weights<T>(term_weights);
      for_each_piece(range, team, [&](Range piece) {
        tiles_.accumulate(embedding_.formula<T>(), terms_.view(), packed.data(), panels_.view(),
                          piece.begin, piece.end, sums);
      });
    };
    if (embedding_.is_linear()) {
      const double one = 1;
      terms_.pack_sum(embedding_, samples, weights, tiles_);
      add_terms({&one, 1});
      return;
    }
    for_each_batch(samples,
                   [&](Range batch) { add_terms(weights.subspan(batch.begin, batch.size())); });
  }

 private:
  template <class Visit>
  void for_each_batch(std::span<const Index> samples, const Visit& visit) {
    const Index step = round_up(kBatchValues / (embedding_.features() + 1) + 1, simd::kTermChunk);
    for (Index first = 0; first < std::ssize(samples); first += step) {
      const Range batch{first, std::min(first + step, std::ssize(samples))};
      terms_.pack(embedding_, embedding_.own_rows(), samples.subspan(first, batch.size()), tiles_);
      visit(batch);
    }
  }

  template <class Task>
  void for_each_piece(Range range, Team& team, const Task& task) const {
    const auto terms = static_cast<double>(round_up(terms_.view().count, tiles_.height));
    sweep(range, terms * embedding_.value_cost(), team, task);
  }

  const Embedding& embedding_;
  const simd::Tiles<T>& tiles_;
  PackedPanels<T> panels_;
  PackedTerms<T> terms_;
};

class NativeSource final : public Source {
 public:
  explicit NativeSource(Embedding embedding) : embedding_(std::move(embedding)) {}

  [[nodiscard]] SourceTraits traits() const override {
    const double cost = embedding_.value_cost();
    const Matrix& data = embedding_.own_rows().matrix;
    const Index indexed = embedding_.is_wide() ? 12 * data.stored() / data.rows : 0;
    return {
        .value_cost = cost,
        .bytes_per_sample = 8 * embedding_.features() + indexed,
        .whole_size = embedding_.is_wide() ? kWideWholeSize : 0,
        .wants_cache = embedding_.is_wide() || (cost > kCachedValueCost && !embedding_.is_linear()),
        .wants_float32 = embedding_.fits_float32(),
        .calling_thread_only = false};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    return embedding_.rounding(embedding_.own_rows().sizes[sample]);
  }

  // w.x = w.(x - centre) + w.centre
  [[nodiscard]] double lost_constant(const Expansion& expansion) const override {
    if (!embedding_.is_linear()) return 0;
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
};

}  // namespace

std::unique_ptr<Source> make_native_source(const Matrix& data, std::span<const Index> samples,
                                           const Kernel& kernel, SourceNeeds needs, Team& team) {
  return std::make_unique<NativeSource>(Embedding(data, samples, kernel, needs, team));
}

}  // namespace widemargin
