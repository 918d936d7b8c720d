#include "qp/active_set.h"

#include <algorithm>
#include <utility>

#include "kernel/reuse/row_cache.h"
#include "qp/stopping.h"
#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// Shrinking for less does not repay the swaps and the snapshot.
constexpr double kLeastShrink = 0.2;
// Restoring costs at most (active x all) kernel values, so this bounds its fraction of the work.
constexpr double kRestoreFactor = 8;
// To find one leaving variable among those that stay.
constexpr double kPairingCycles = 30;

Range padded(Range range) { return {range.begin, round_up(range.end, simd::kPadding)}; }

Index size_for(Index count) { return round_up(std::max<Index>(count, 1), simd::kPadding); }

bool is_cached(const Workspace& work) {
  return work.source.traits().wants_cache || work.options.overrides.cache;
}

}  // namespace

template <class T>
ActiveSet<T>::ActiveSet(Workspace& work)
    : work_(work),
      state_(work.state),
      size_(work.stale.empty() ? state_.size() : work.stale.back().range.begin) {
  if (state_.has_two_per_sample() && !is_cached(work)) distinct_.emplace(work);
}

template <class T>
Columns<T>& ActiveSet<T>::columns() {
  if (columns_) return *columns_;
  columns_ = work_.source.columns<T>(state_.samples(), work_.team);
  if (is_cached(work_) && !columns_->holds_rows()) {
    columns_ = std::make_unique<RowCache<T>>(std::move(columns_), work_.options.cache_bytes,
                                             work_.counters.evictions);
  }
  return *columns_;
}

template <class T>
void ActiveSet<T>::add(std::span<const Index> samples, std::span<const double> weights, Range range,
                       double* sums) {
  if (distinct_) return distinct_->accumulate(samples, weights, range, sums);
  columns().accumulate(samples, weights, padded(range), sums, work_.team);
}

template <class T>
bool ActiveSet<T>::update(const Expansion& change) {
  values_since_restore_ += static_cast<double>(change.size() * size_);
  return bring_up_to_date(change, {0, size_});
}

template <class T>
void ActiveSet<T>::evaluate(const Expansion& expansion, double* sums) {
  add(expansion.samples, expansion.weights, {0, size_}, sums);
}

// Makes `range` the last active positions; or, if time runs out, the first stale ones.
template <class T>
bool ActiveSet<T>::bring_up_to_date(const Expansion& change, Range range) {
  const Lap lap = work_.lap(&PhaseSeconds::update);
  const SourceTraits traits = work_.source.traits();
  const double term_cycles = traits.value_cost * static_cast<double>(range.size());
  const Index batch =
      traits.sums_collapse
          ? change.size()
          : round_up(static_cast<Index>(traits.batches.cycles / term_cycles) + 1, simd::kTermChunk);
  for (Index first = 0; first < change.size(); first += batch) {
    if (is_past_grace(work_.team)) {
      const Expansion owed{{change.samples.begin() + first, change.samples.end()},
                           {change.weights.begin() + first, change.weights.end()}};
      work_.stale.push_back({range, difference(state_.expansion(range.begin), owed, work_.team)});
      size_ = range.begin;
      return false;
    }
    const Index count = std::min(batch, change.size() - first);
    add(std::span(change.samples).subspan(first, count),
        std::span(change.weights).subspan(first, count), range, state_.gradient());
    work_.progress.note_values(static_cast<double>(count * range.size()));
  }
  size_ = range.end;
  return true;
}

template <class T>
bool ActiveSet<T>::shrink(const GroupExtremes& extremes) {
  const Thresholds thresholds = thresholds_of(extremes);
  Index count = 0;
  for (int g = 0; g < state_.groups(); ++g) count += state_.count_beyond(g, thresholds, size_);
  const double most = (1 - kLeastShrink) * static_cast<double>(size_);
  if (static_cast<double>(size_for(count)) > most) return false;
  return keep_only(state_.beyond(thresholds, size_));
}

template <class T>
bool ActiveSet<T>::keep_only(std::span<const Index> staying) {
  const Index size = size_for(std::ssize(staying));
  if (size >= size_) return false;

  // Swap each staying variable that lies beyond the new end with a leaving one before it.
  const Index inside = std::ranges::lower_bound(staying, size) - staying.begin();
  Array<Swap> swaps(std::ssize(staying) - inside);
  sweep({0, std::ssize(swaps)}, kPairingCycles, work_.team, [&](Range piece) {
    // Before staying[j], there are staying[j] - j that leave.
    Index j = count_leading(inside, [&](Index at) { return staying[at] - at <= piece.begin; });
    for (Index k = piece.begin; k < piece.end;) {
      swaps[k] = {j + k, staying[inside + k]};
      const Index stays = staying[j] == j + k ? 1 : 0;  // no branch, as it is hard to predict
      j += stays;
      k += 1 - stays;
    }
  });
  state_.swap(swaps);
  if (columns_) columns_->swap(swaps, work_.team);
  if (distinct_) distinct_->forget();
  work_.stale.push_back({{size, size_}, state_.expansion(size)});
  size_ = size;
  return true;
}

template <class T>
bool ActiveSet<T>::restore_last() {
  const StaleRange last = std::move(work_.stale.back());
  work_.stale.pop_back();
  values_since_restore_ = 0;
  return bring_up_to_date(difference(state_.expansion(size_), last.snapshot, work_.team),
                          last.range);
}

template <class T>
bool ActiveSet<T>::restore_is_due() const {
  return !is_whole() && values_since_restore_ > kRestoreFactor * static_cast<double>(size_) *
                                                    static_cast<double>(state_.size());
}

template <class T>
void ActiveSet<T>::clear_gradient() {
  work_.stale.clear();
  size_ = state_.size();
  state_.clear_gradient();
}

template <class T>
void ActiveSet<T>::scale(double factor) {
  state_.scale(factor);
  for (StaleRange& stale : work_.stale) {
    for (double& weight : stale.snapshot.weights) weight *= factor;
  }
}

template class ActiveSet<float>;
template class ActiveSet<double>;

}  // namespace widemargin::qp
