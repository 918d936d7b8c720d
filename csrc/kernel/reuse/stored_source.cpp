#include "kernel/reuse/stored_source.h"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernel/row_sums.h"

namespace widemargin {
namespace {

constexpr double kGatherCycles = 2;

template <class T, class Stored = T>
class StoredColumns final : public Columns<T> {
 public:
  StoredColumns(RowStore<Stored>& store, std::span<const Index> samples)
      : store_(store), place_(samples.size()) {
    std::ranges::transform(samples, place_.begin(), [&](Index s) { return store.place_of(s); });
  }

  void swap(std::span<const Swap> swaps, Team& team) override {
    for (const auto [front, back] : swaps) {
      std::swap(place_[front], place_[back]);
    }
    if (own_) own_->swap(swaps, team);
  }

  [[nodiscard]] bool holds_rows() const override { return store_.has_room_for_all(); }

  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    store_.fetch(samples, team);
    const auto places = places_in(range);
    const auto gather = [&](Range piece) {
      for (Index t = piece.begin; t < piece.end; ++t) {
        const Stored* row = store_.row_of(samples[t]);
        if (row == nullptr) continue;
        const auto at = [row](Index place) { return row[place]; };
        T* end = std::ranges::transform(places, rows[t] + range.begin, at).out;
        std::fill(end, rows[t] + range.end, T{0});
      }
    };
    const Range all{0, std::ssize(samples)};
    const double row_cycles = kGatherCycles * static_cast<double>(range.size());
    all.size() <= sweep_grain(row_cycles) ? gather(all) : sweep(all, row_cycles, team, gather);
    if (!holds_rows()) compute_the_rest(samples, range, rows, team);
  }

  // The sums move to the store's order, where whole panels of the rows are added in place. Where
  // positions share a sample, each takes a pass of its own.
  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    const auto places = places_in(range);
    if (places.empty() || samples.empty()) return;
    if (holds_rows() && range.size() == simd::kPadding)
      return add_to_one_panel(samples, weights, places, sums + range.begin, team);
    if (!holds_rows() || are_scattered(places))
      return Columns<T>::accumulate(samples, weights, range, sums, team);
    store_.fetch(samples, team);
    std::vector<const Stored*> rows(samples.size());
    std::ranges::transform(samples, rows.begin(), [this](Index s) { return store_.row_of(s); });
    const Index length = round_up(std::ranges::max(places) + 1, simd::kPadding);
    ordered_.resize(length);
    owner_.assign(length, kNone);
    std::vector<Index> waiting;
    const auto enter = [&](Index p) {
      if (owner_[place_[p]] != kNone) return waiting.push_back(p);
      owner_[place_[p]] = p;
      ordered_[place_[p]] = sums[p];
    };
    for (Index p = range.begin; p < range.begin + std::ssize(places); ++p) enter(p);
    for (;;) {
      add_to_owned_panels(rows, weights, sums, team);
      if (waiting.empty()) return;
      for (const Index p : std::exchange(waiting, {})) enter(p);
    }
  }

 private:
  static constexpr Index kNone = -1;

  [[nodiscard]] std::span<const Index> places_in(Range range) const {
    const Index end = std::min(range.end, std::ssize(place_));
    return std::span(place_).first(end).subspan(std::min(range.begin, end));
  }

  // As in a tiny problem, to which any allocation is dear.
  void add_to_one_panel(std::span<const Index> samples, std::span<const double> weights,
                        std::span<const Index> places, double* sums, Team& team) {
    constexpr Index kBatch = simd::kTermChunk;
    std::array<std::array<Stored, simd::kPadding>, kBatch> panel;
    std::array<const Stored*, kBatch> gathered;
    store_.fetch(samples, team);
    const Index end = simd::kPadding;
    for (Index first = 0; first < std::ssize(samples); first += kBatch) {
      const Index count = std::min(kBatch, std::ssize(samples) - first);
      for (Index t = 0; t < count; ++t) {
        const Stored* row = store_.row_of(samples[first + t]);
        if (first == 0) std::fill(panel[t].begin() + std::ssize(places), panel[t].end(), Stored{0});
        std::ranges::transform(places, panel[t].begin(), [row](Index at) { return row[at]; });
        gathered[t] = panel[t].data();
      }
      tiles_for<Stored>(team.isa()).add_rows(gathered.data(), &weights[first], count, 0, end, sums);
    }
  }

  // With fewer values in a panel than it has cache lines, gathering them reads less.
  static bool are_scattered(std::span<const Index> places) {
    constexpr Index kLinesInPanel = simd::kPadding * sizeof(Stored) / 64;
    std::vector<bool> is_met(std::ranges::max(places) / simd::kPadding + 1);
    for (const Index place : places) is_met[place / simd::kPadding] = true;
    return std::ranges::count(is_met, true) * kLinesInPanel > std::ssize(places);
  }

  void add_to_owned_panels(const std::vector<const Stored*>& rows, std::span<const double> weights,
                           double* sums, Team& team) {
    const auto is_owned = [&](Index first) {
      return first < std::ssize(owner_) &&
             std::ranges::max(std::span(owner_).subspan(first, simd::kPadding)) != kNone;
    };
    for (Range run; run.end < std::ssize(owner_); run.begin = run.end += simd::kPadding) {
      while (is_owned(run.end)) run.end += simd::kPadding;
      if (run.size() > 0) add_rows<Stored>(rows.data(), weights, run, ordered_.data(), team);
      for (Index place = run.begin; place < run.end; ++place) {
        if (owner_[place] != kNone) sums[std::exchange(owner_[place], kNone)] = ordered_[place];
      }
    }
  }

  void compute_the_rest(std::span<const Index> samples, Range range, T* const* rows, Team& team) {
    std::vector<Index> missing;
    std::vector<T*> missing_rows;
    for (Index t = 0; t < std::ssize(samples); ++t) {
      if (store_.row_of(samples[t]) != nullptr) continue;
      missing.push_back(samples[t]);
      missing_rows.push_back(rows[t]);
    }
    if (missing.empty()) return;
    if (!own_) {
      std::vector<Index> listed(place_.size());
      std::ranges::transform(place_, listed.begin(),
                             [&](Index at) { return store_.samples()[at]; });
      own_ = store_.source().template columns<T>(listed, team);
    }
    own_->fill_rows(missing, range, missing_rows.data(), team);
  }

  RowStore<Stored>& store_;
  std::vector<Index> place_;         // by position
  std::unique_ptr<Columns<T>> own_;  // for the rows that the store has no room for
  std::vector<double> ordered_;      // sums by place
  std::vector<Index> owner_;         // by place: the position whose sum stands there
};

template <class T>
class StoredSource final : public SourceProxy {
 public:
  explicit StoredSource(RowStore<T>& store)
      : SourceProxy(store.source()), store_(store), traits_(store.source().traits()) {
    roundings_.reserve(store.samples().size());
    for (const Index sample : store.samples())
      roundings_.push_back(store.source().rounding(sample));
  }

  [[nodiscard]] SourceTraits traits() const override { return traits_; }
  [[nodiscard]] Rounding rounding(Index sample) const override {
    return roundings_[store_.place_of(sample)];
  }

  void fill_square(std::span<const Index> samples, float* const* rows, Team& team) const override {
    square(samples, rows, team);
  }
  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) const override {
    square(samples, rows, team);
  }

 private:
  // A whole row for each member of a block pays only if a callback would be asked again later.
  template <class U>
  void square(std::span<const Index> samples, U* const* rows, Team& team) const {
    if constexpr (std::is_same_v<T, U>) {
      if (store_.is_complete() || (store_.has_room_for_all() && traits().calling_thread_only))
        return StoredColumns<T>(store_, samples).fill_square(samples, rows, team);
    }
    SourceProxy::fill_square(samples, rows, team);
  }

  template <class U>
  std::unique_ptr<Columns<U>> make_columns(std::span<const Index> samples, Team& team) const {
    if constexpr (std::is_same_v<T, U>) {
      return std::make_unique<StoredColumns<T>>(store_, samples);
    } else {
      return store_.source().template columns<U>(samples, team);
    }
  }

  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& team) const override {
    return make_columns<float>(samples, team);
  }
  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& team) const override {
    return make_columns<double>(samples, team);
  }

  RowStore<T>& store_;
  SourceTraits traits_;
  std::vector<Rounding> roundings_;  // by place
};

}  // namespace

template <class T>
std::unique_ptr<Source> make_stored_source(RowStore<T>& store) {
  return std::make_unique<StoredSource<T>>(store);
}

template <class T>
std::unique_ptr<Columns<double>> make_stored_columns(RowStore<T>& store,
                                                     std::span<const Index> samples) {
  return std::make_unique<StoredColumns<double, T>>(store, samples);
}

template std::unique_ptr<Columns<double>> make_stored_columns(RowStore<float>&,
                                                              std::span<const Index>);
template std::unique_ptr<Columns<double>> make_stored_columns(RowStore<double>&,
                                                              std::span<const Index>);
template std::unique_ptr<Source> make_stored_source(RowStore<float>&);
template std::unique_ptr<Source> make_stored_source(RowStore<double>&);

}  // namespace widemargin
