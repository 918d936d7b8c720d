#include "qp/working_set.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

constexpr double kLeastSize = 128;
constexpr double kMostSize = 2048;
constexpr double kMostCachedSize = 512;
constexpr double kActiveShare = 0.03;
constexpr double kCachedActiveShare = 0.03;
constexpr double kFreeFactor = 2;
constexpr double kCachedFreeFactor = 0.25;
constexpr double kWholeFactor = 1.5;
constexpr double kKeptShare = 0.4;

// The worst violators tend to be near copies of each other, of which only one can move. So while
// violators far outnumber the places, each one's excess is multiplied by u^-3, for u uniform on
// (0, 1]: a random sample that still favours the worst.
constexpr double kCrowd = 3;
constexpr double kCachedCrowd = 1000;
constexpr Index kJitters = 4096;
using Jitters = std::array<float, kJitters>;

constexpr Jitters kJitter = [] {
  Jitters table{};
  for (Index k = 0; k < kJitters; ++k) {
    constexpr Index kGoldenStep = 2531;  // spreads any run of entries evenly
    const float u = static_cast<float>(k * kGoldenStep % kJitters + 1) / kJitters;
    table[k] = 1 / (u * u * u);
  }
  return table;
}();

// The positions of the `count` least keys under `bar`, in linear time: the bar drops each time the
// list has doubled.
template <class Key>
std::vector<std::pair<double, Index>> shortlist(Index end, Index count, double bar,
                                                const Key& key_of) {
  std::vector<std::pair<double, Index>> list;
  list.reserve(2 * count);
  const auto trim = [&list, count] {
    std::ranges::nth_element(list, list.begin() + count - 1, {},
                             [](const auto& entry) { return entry.first; });
    list.resize(count);
    return list.back().first;
  };
  for (Index p = 0; p < end; ++p) {
    const double key = key_of(p);
    if (key < bar) [[unlikely]] {
      list.emplace_back(key, p);
      if (std::ssize(list) == 2 * count) bar = trim();
    }
  }
  if (std::ssize(list) > count) trim();
  return list;
}

}  // namespace

Index WorkingSet::wanted_size(Index active, Index free) const {
  if (fixed_size_ > 0) return fixed_size_;
  if (takes_everything()) return active;
  const bool cached = traits_.wants_cache;
  const double wanted =
      std::max((cached ? kCachedActiveShare : kActiveShare) * static_cast<double>(active),
               (cached ? kCachedFreeFactor : kFreeFactor) * static_cast<double>(free));
  const double size = std::clamp(wanted, kLeastSize, cached ? kMostCachedSize : kMostSize);
  if (static_cast<double>(active) <= std::min(kWholeFactor * size, kMostSize)) return active;
  return round_up(static_cast<Index>(size), simd::kPadding);
}

void WorkingSet::add(Index position) {
  if (selected_[position]) return;
  selected_[position] = true;
  positions_.push_back(position);
  ids_.push_back(state_[position].id);
}

void WorkingSet::add_violators(Index active, const GroupExtremes& extremes, Index count) {
  const Index each = std::max<Index>(count / (Index{2} * state_.groups()), 1);
  const Index shift = random_.below(kJitters);
  for (int g = 0; g < state_.groups(); ++g) {
    const Extremes& e = extremes[g];
    if (e.violation() == 0) continue;
    const simd::Slopes<const double> slopes = state_.slopes(g);
    const bool crowded =
        static_cast<double>(state_.count_beyond(g, e.centre, e.centre, active) - e.free) >
        (traits_.wants_cache ? kCachedCrowd : kCrowd) * 2 * static_cast<double>(each);
    // `sign` makes the worst slope the least.
    const auto add_side = [&](const double* offset, double sign, double worst, double opposite) {
      const auto slope = [=, gradient = slopes.gradient](Index p) {
        return gradient[p] + offset[p];
      };
      const auto plain = [=](Index p) { return sign * slope(p); };
      const auto jittered = [=, centre = e.centre](Index p) {
        return sign * (slope(p) - centre) * kJitter[(p + shift) & (kJitters - 1)];
      };
      if (!crowded) {
        for (const auto& entry : shortlist(active, each, sign * opposite, plain)) add(entry.second);
        return;
      }
      const double bar = sign * (opposite - e.centre);
      for (const auto& entry : shortlist(active, std::max<Index>(each - 1, 1), bar, jittered))
        add(entry.second);
      // The worst of all is always in, so that every round makes progress.
      Index p = 0;
      while (p + 1 < active && slope(p) != worst) ++p;
      add(p);
    };
    add_side(slopes.raise_offset, 1, e.least_raise, e.greatest_lower);
    add_side(slopes.lower_offset, -1, e.greatest_lower, e.least_raise);
  }
}

void WorkingSet::select(Index active, const GroupExtremes& extremes) {
  const Index size = wanted_size(active, extremes[0].free + extremes[1].free);
  for (const Index p : std::exchange(positions_, {})) selected_[p] = false;
  std::vector<Index> last;
  for (const Index id : std::exchange(ids_, {})) {
    if (state_.position_of(id) < active) last.push_back(state_.position_of(id));
  }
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

}  // namespace widemargin::qp
