#include "qp/working_set.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

constexpr double kLeastSize = 128;
constexpr double kMostSize = 1024;
constexpr double kMostCachedSize = 512;
constexpr double kActiveShare = 0.05;
constexpr double kCachedActiveShare = 0.03;
constexpr double kFreeFactor = 2;
constexpr double kCachedFreeFactor = 0.25;
constexpr double kWholeFactor = 1.5;
constexpr double kKeptShare = 0.5;

// The `count` least keys offered, in linear time: the bar drops each time the buffer fills.
class Shortlist {
 public:
  Shortlist(Index count, double bar) : count_(count), bar_(bar) {}

  void offer(double key, Index position) {
    if (!(key < bar_)) return;
    entries_.emplace_back(key, position);
    if (std::ssize(entries_) == 2 * count_) trim();
  }

  const std::vector<std::pair<double, Index>>& finish() {
    if (std::ssize(entries_) > count_) trim();
    return entries_;
  }

 private:
  void trim() {
    std::ranges::nth_element(entries_, entries_.begin() + count_ - 1);
    entries_.resize(count_);
    bar_ = entries_.back().first;
  }

  Index count_;
  double bar_;
  std::vector<std::pair<double, Index>> entries_;
};

}  // namespace

WorkingSet::WorkingSet(State& state, const SourceTraits& traits, Index fixed_size)
    : state_(state), traits_(traits), fixed_size_(fixed_size) {
  relocate(0);
}

Index WorkingSet::wanted_size(Index active) const {
  if (fixed_size_ > 0) return fixed_size_;
  Index free = 0;
  for (Index p = 0; p < active; ++p) free += state_.is_free(p) ? 1 : 0;
  const bool cached = traits_.wants_cache;
  const double wanted =
      std::max((cached ? kCachedActiveShare : kActiveShare) * static_cast<double>(active),
               (cached ? kCachedFreeFactor : kFreeFactor) * static_cast<double>(free));
  const double size = std::clamp(wanted, kLeastSize, cached ? kMostCachedSize : kMostSize);
  if (static_cast<double>(active) <= kWholeFactor * size) return active;
  return round_up(static_cast<Index>(size), simd::kPadding);
}

void WorkingSet::add(Index position) {
  if (state_[position].selected) return;
  state_.set_selected(position, true);
  positions_.push_back(position);
}

void WorkingSet::add_violators(Index active, const GroupExtremes& extremes, Index count) {
  const Index each = std::max<Index>(count / (Index{2} * state_.groups()), 1);
  std::vector<Shortlist> to_raise;
  std::vector<Shortlist> to_lower;
  for (int g = 0; g < state_.groups(); ++g) {
    to_raise.emplace_back(each, extremes[g].greatest_lower);
    to_lower.emplace_back(each, -extremes[g].least_raise);
  }
  for (Index p = 0; p < active; ++p) {
    to_raise[state_.group(p)].offer(state_.raise_slope(p), p);
    to_lower[state_.group(p)].offer(-state_.lower_slope(p), p);
  }
  for (int g = 0; g < state_.groups(); ++g) {
    for (const auto& entry : to_raise[g].finish()) add(entry.second);
    for (const auto& entry : to_lower[g].finish()) add(entry.second);
  }
}

void WorkingSet::select(Index active, const GroupExtremes& extremes) {
  const Index size = wanted_size(active);
  std::vector<Index> last = std::exchange(positions_, {});
  for (const Index p : last) state_.set_selected(p, false);
  if (size >= active) {
    for (Index p = 0; p < active; ++p) add(p);
  } else {
    const auto bound =
        std::ranges::stable_partition(last, [&](Index p) { return state_.is_free(p); });
    const Index kept = std::min<Index>(bound.begin() - last.begin(), kKeptShare * size);
    add_violators(active, extremes, size - kept);
    for (auto p = last.begin(); p != last.end() && std::ssize(positions_) < size; ++p) add(*p);
  }
}

void WorkingSet::relocate(Index active) {
  positions_.clear();
  for (Index p = 0; p < state_.size(); ++p) {
    if (!state_[p].selected) continue;
    if (p < active) {
      positions_.push_back(p);
    } else {
      state_.set_selected(p, false);
    }
  }
}

}  // namespace widemargin::qp
