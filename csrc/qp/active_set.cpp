#include "qp/active_set.h"

#include <algorithm>

#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// Shrinking for less does not repay the swaps and the snapshot.
constexpr double kLeastShrink = 0.3;
constexpr double kShrinkDepth = 0;
constexpr double kRestoreFactor = 8;
// Past max_time, a pass that completes the report may still run this long: a share, and seconds.
constexpr double kGraceShare = 0.25;
constexpr double kGraceSeconds = 0.25;
constexpr Index kTermsBetweenClocks = 10 * simd::kTermChunk;

Range padded(Range range) { return {range.begin, round_up(range.end, simd::kPadding)}; }

}  // namespace

template <class T>
void ActiveSet<T>::update(const Expansion& change) {
  if (change.size() == 0) return;
  columns_->accumulate(change.samples, change.weights, padded({0, size_}), state_.gradient(),
                       team_);
  values_since_restore_ += static_cast<double>(change.size() * size_);
  most_moved_ = std::max(most_moved_, change.size());
}

template <class T>
bool ActiveSet<T>::add_in_time(const Expansion& change, Range range) {
  const double deadline = team_.max_seconds() * (1 + kGraceShare) + kGraceSeconds;
  for (Index first = 0; first < change.size(); first += kTermsBetweenClocks) {
    if (team_.elapsed_seconds() > deadline) return false;
    const Index count = std::min(kTermsBetweenClocks, change.size() - first);
    columns_->accumulate(std::span(change.samples).subspan(first, count),
                         std::span(change.weights).subspan(first, count), padded(range),
                         state_.gradient(), team_);
  }
  return true;
}

template <class T>
bool ActiveSet<T>::shrink(const GroupExtremes& extremes) {
  std::array<Extremes, kMostGroups> edge = extremes;
  for (Extremes& e : edge) {
    const double depth = std::isfinite(e.violation()) ? kShrinkDepth * e.violation() : 0;
    e.least_raise += depth;
    e.greatest_lower -= depth;
  }
  const auto stays = [&](Index p) {
    const Extremes& e = edge[state_.group(p)];
    return static_cast<int>(state_.raise_slope(p) <= e.greatest_lower) |
           static_cast<int>(state_.lower_slope(p) >= e.least_raise);
  };
  Index staying = 0;
  for (Index p = 0; p < size_; ++p) staying += stays(p);
  const Index size = round_up(std::max<Index>(staying, 1), simd::kPadding);
  if (static_cast<double>(size) > (1 - kLeastShrink) * static_cast<double>(size_)) return false;

  std::vector<Swap> swaps;
  Index front = 0;
  for (Index back = size; back < size_; ++back) {
    if (stays(back) == 0) continue;
    while (stays(front) != 0) ++front;
    swaps.push_back({front++, back});
  }
  state_.swap(swaps);
  columns_->swap(swaps, team_);
  shelves_.push_back({{size, size_}, state_.expansion(size)});
  size_ = size;
  return true;
}

// Innermost shelf first, so that cached rows grow without gaps.
template <class T>
bool ActiveSet<T>::restore() {
  for (; !shelves_.empty(); shelves_.pop_back()) {
    const Shelf& shelf = shelves_.back();
    if (!add_in_time(difference(state_.expansion(size_), shelf.snapshot), shelf.range))
      return false;
    size_ = shelf.range.end;
  }
  values_since_restore_ = 0;
  return true;
}

template <class T>
bool ActiveSet<T>::restore_is_due() const {
  // Any active variable may have moved, but not many more than ever move in a few rounds.
  const auto moved = static_cast<double>(size_);
  return !is_whole() &&
         values_since_restore_ > kRestoreFactor * moved * static_cast<double>(state_.size());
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
