#include "qp/working_set.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// A set is a share of the active variables, so that its block costs little beside the update, or a
// multiple of the free ones, so that they settle together. Cached rows make updates cheap and
// blocks dear, so those sets are smaller. Costs vary by a few percent within a factor of 1.5 of
// these.
struct Sizing {
  double active_share;
  double free_factor;
  double most;
};
constexpr Sizing kComputedSizing{0.03, 2, 2048};
constexpr Sizing kCachedSizing{0.03, 0.25, 512};
// After this many turns a variable, the rows are all known, and what counts is settling together.
constexpr Index kCrawlingTurns = 10;
constexpr double kLeastSize = 128;
// A set this close to the whole is the whole, whose block can then be kept from round to round.
constexpr double kWholeFactor = 1.5;
// Places held for the last round's free variables.
constexpr double kKeptShare = 0.3;

// Once the free variables pass this share of the set's size, it becomes a neighbourhood, with the
// rest of its places for violators anywhere. That halves the work on narrow kernels.
constexpr double kNeighbourhoodFrom = 0.75;
constexpr double kNeighbourShare = 0.75;
constexpr Index kNeighbourhoodSize = 1024;

Index share_of(Index size, double part) {
  return static_cast<Index>(part * static_cast<double>(size));
}

// The worst violators tend to be near copies of each other, of which only one can move. So while
// violators far outnumber the places, each one's excess is multiplied by u^-3, for u uniform on
// (0, 1]: a random sample that still favours the worst. With a cache, the worst are cheaper: they
// bring fewer rows in.
constexpr Index kCrowd = 2;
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
  const bool crawling = places_filled_ > kCrawlingTurns * state_.size();
  const Sizing& sizing = traits_.wants_cache && !crawling ? kCachedSizing : kComputedSizing;
  const Index wanted =
      std::max(share_of(active, sizing.active_share), share_of(free, sizing.free_factor));
  const double size = std::clamp(static_cast<double>(wanted), kLeastSize, sizing.most);
  if (static_cast<double>(active) <= std::min(kWholeFactor * size, kComputedSizing.most))
    return active;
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
        !traits_.wants_cache &&
        state_.count_beyond(g, e.centre, e.centre, active) - e.free > kCrowd * 2 * each && each > 1;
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
      for (const auto& entry : shortlist(active, each - 1, bar, jittered)) add(entry.second);
      // The worst of all is always in, so that every round makes progress.
      Index p = 0;
      while (p + 1 < active && slope(p) != worst) ++p;
      add(p);
    };
    add_side(slopes.raise_offset, 1, e.least_raise, e.greatest_lower);
    add_side(slopes.lower_offset, -1, e.greatest_lower, e.least_raise);
  }
}

// Of the members so far, among the variables that are free or violating.
void WorkingSet::add_neighbours(Index active, const GroupExtremes& extremes, Index count) {
  std::vector<Term> members;
  members.reserve(positions_.size());
  for (const Index p : positions_) members.push_back({state_[p].sample, 1});
  const std::vector<double> closeness = evaluate_(collect(std::move(members)));
  const auto remoteness = [&](Index p) {
    const double centre = extremes[state_.group(p)].centre;
    const bool restless =
        std::max(centre - state_.raise_slope(p), state_.lower_slope(p) - centre) >= 0;
    const std::array<double, 2> choice{kInfinity, -closeness[p]};
    return choice[restless ? 1 : 0];
  };
  for (const auto& entry : shortlist(active, count, kInfinity, remoteness)) add(entry.second);
}

void WorkingSet::select(Index active, const GroupExtremes& extremes) {
  const Index free = extremes[0].free + extremes[1].free;
  Index size = wanted_size(active, free);
  places_filled_ += size;
  neighbourhood_ =
      size < active && free > share_of(size, kNeighbourhoodFrom) && !traits_.wants_cache;
  if (neighbourhood_) size = std::min(size, kNeighbourhoodSize);
  for (const Index p : std::exchange(positions_, {})) selected_[p] = false;
  std::vector<Index> last;
  std::vector<Index> last_bound;
  for (const Index id : std::exchange(ids_, {})) {
    const Index p = state_.position_of(id);
    if (p < active) (state_.is_free(p) ? last : last_bound).push_back(p);
  }
  if (size >= active) {
    for (Index p = 0; p < active; ++p) add(p);
    return;
  }
  if (neighbourhood_) {
    add_violators(active, extremes, 1);
    add_neighbours(active, extremes, share_of(size, kNeighbourShare));
    add_violators(active, extremes, size - std::ssize(positions_));
  } else {
    add_violators(active, extremes, size - std::min(std::ssize(last), share_of(size, kKeptShare)));
  }
  last.insert(last.end(), last_bound.begin(), last_bound.end());
  for (auto p = last.begin(); p != last.end() && std::ssize(positions_) < size; ++p) add(*p);
}

}  // namespace widemargin::qp
