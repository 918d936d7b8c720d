#include "qp/active_set.h"

#include <algorithm>
#include <utility>

#include "kernel/row_cache.h"
#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// Shrinking for less does not repay the swaps and the snapshot.
constexpr double kLeastShrink = 0.2;
// Restoring costs at most (active x all) kernel values, so this bounds its share of the work.
constexpr double kRestoreFactor = 8;
// Past max_time, a pass that completes the report may still run this long: a share, and seconds.
constexpr double kGraceShare = 0.25;
constexpr double kGraceSeconds = 0.25;
constexpr Index kTermsBetweenClocks = 10 * simd::kTermChunk;

Range padded(Range range) { return {range.begin, round_up(range.end, simd::kPadding)}; }

}  // namespace

template <class T>
Columns<T>& ActiveSet<T>::columns() {
  if (columns_) return *columns_;
  columns_ = run_.source.columns<T>(state_.samples(), run_.team);
  if (run_.source.traits().wants_cache || run_.options.overrides.cache) {
    columns_ = std::make_unique<RowCache<T>>(std::move(columns_), run_.options.cache_bytes,
                                             run_.counters.evictions);
  }
  return *columns_;
}

template <class T>
void ActiveSet<T>::update(const Expansion& change) {
  if (change.size() == 0) return;
  columns().accumulate(change.samples, change.weights, padded({0, size_}), state_.gradient(),
                       run_.team);
  values_since_restore_ += static_cast<double>(change.size() * size_);
}

template <class T>
std::vector<double> ActiveSet<T>::evaluate(const Expansion& expansion) {
  const Range range = padded({0, size_});
  std::vector<double> sums(range.end);
  columns().accumulate(expansion.samples, expansion.weights, range, sums.data(), run_.team);
  return sums;
}

template <class T>
bool ActiveSet<T>::add_in_time(const Expansion& change, Range range) {
  const double deadline = run_.team.max_seconds() * (1 + kGraceShare) + kGraceSeconds;
  for (Index first = 0; first < change.size(); first += kTermsBetweenClocks) {
    if (run_.team.elapsed_seconds() > deadline) return false;
    const Index count = std::min(kTermsBetweenClocks, change.size() - first);
    columns().accumulate(std::span(change.samples).subspan(first, count),
                         std::span(change.weights).subspan(first, count), padded(range),
                         state_.gradient(), run_.team);
  }
  return true;
}

template <class T>
bool ActiveSet<T>::shrink(const GroupExtremes& extremes) {
  // The variables at the extremes stay even where those do not cross, as they fix the level.
  const std::array<double, kMostGroups> low{extremes[0].low(), extremes[1].low()};
  const std::array<double, kMostGroups> high{extremes[0].high(), extremes[1].high()};
  const auto stays = [&](Index p) {
    const int g = state_.group(p);
    return state_.raise_slope(p) <= high[g] || state_.lower_slope(p) >= low[g];
  };
  Index staying = 0;
  for (int g = 0; g < state_.groups(); ++g)
    staying += state_.count_beyond(g, high[g], low[g], size_);
  const Index size = round_up(std::max<Index>(staying, 1), simd::kPadding);
  if (static_cast<double>(size) > (1 - kLeastShrink) * static_cast<double>(size_)) return false;

  std::vector<Swap> swaps;
  Index front = 0;
  for (Index back = size; back < size_; ++back) {
    if (!stays(back)) continue;
    while (stays(front)) ++front;
    swaps.push_back({front++, back});
  }
  state_.swap(swaps);
  if (columns_) columns_->swap(swaps, run_.team);
  shelves_.push_back({{size, size_}, state_.expansion(size)});
  size_ = size;
  return true;
}

template <class T>
bool ActiveSet<T>::restore_shelf() {
  const Shelf& shelf = shelves_.back();
  if (!add_in_time(difference(state_.expansion(size_), shelf.snapshot), shelf.range)) return false;
  size_ = shelf.range.end;
  shelves_.pop_back();
  values_since_restore_ = 0;
  return true;
}

template <class T>
bool ActiveSet<T>::restore_is_due() const {
  return !is_whole() && values_since_restore_ > kRestoreFactor * static_cast<double>(size_) *
                                                    static_cast<double>(state_.size());
}

template <class T>
void ActiveSet<T>::scale(double factor) {
  state_.scale(factor);
  for (Shelf& shelf : shelves_) {
    for (double& weight : shelf.snapshot.weights) weight *= factor;
  }
}

template class ActiveSet<float>;
template class ActiveSet<double>;

}  // namespace widemargin::qp
