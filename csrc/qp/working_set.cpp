#include "qp/working_set.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// A set is a fraction of the active variables, so that its block costs little beside the update, or
// a multiple of the free ones, so that they settle together. Cached rows make updates cheap and
// blocks dear, so those sets are smaller. Costs vary by a few percent within a factor of 1.5 of
// these.
struct Sizing {
  double active_fraction;
  double free_factor;
};
constexpr Sizing kComputedSizing{0.03, 2};
constexpr Sizing kCachedSizing{0.03, 0.25};
constexpr Index kLargestCachedSize = 512;
// Once the average variable has been in this many sets, its row is cached and convergence is what
// is slow, so sets are sized as without a cache.
constexpr Index kCrawlingTurns = 10;
constexpr double kLeastSize = 128;
// Where few variables move, a large block is mostly unread, so a set passes this size only as a
// multiple of those that moved in the last round.
constexpr Index kFirstSize = 512;
constexpr double kMovedFactor = 6;
// A set this close to the whole is the whole, whose block can then be kept from round to round.
constexpr double kWholeFactor = 1.5;
// Places held for the last round's free variables.
constexpr double kKeptFraction = 0.3;

// Once the free variables pass this fraction of the set's size, it becomes a neighbourhood, with
// the rest of its places for violators anywhere. That halves the work on narrow kernels.
constexpr double kNeighbourhoodFrom = 0.75;
constexpr double kNeighbourFraction = 0.75;
// Where far tiles are skipped, scattered violators cost more than neighbours and help less.
constexpr double kNarrowNeighbourFraction = 0.9;
constexpr Index kNeighbourhoodSize = 1024;
// The worst violators crowd together, so this many are tried for each seed that is wanted.
constexpr Index kTriesPerSeed = 24;
// Blocks that together give less than this fraction of the fall that they promise are too many.
constexpr double kKeptPromise = 0.5;

// From this many active variables, a side's pass is worth a thread.
constexpr Index kLongPass = 8192;

Index fraction_of(Index size, double part) {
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

}  // namespace

Index WorkingSet::wanted_size(Index active, Index free) const {
  if (fixed_size_ > 0) return fixed_size_;
  if (takes_everything()) return active;
  const bool crawling = places_filled_ > kCrawlingTurns * state_.size();
  const bool cached = traits_.wants_cache && !crawling;
  const Sizing& sizing = cached ? kCachedSizing : kComputedSizing;
  const auto largest = static_cast<double>(traits_.batches.working_set);
  const Index busy = std::max(fraction_of(moved_, kMovedFactor), kFirstSize);
  const Index wanted = std::max(std::min(fraction_of(active, sizing.active_fraction), busy),
                                fraction_of(free, sizing.free_factor));
  const double size =
      std::clamp(static_cast<double>(wanted), kLeastSize, cached ? kLargestCachedSize : largest);
  if (static_cast<double>(active) <= std::min(kWholeFactor * size, largest)) return active;
  return round_up(static_cast<Index>(size), simd::kPadding);
}

void WorkingSet::add(Index position, Index block) {
  if (selected_[position]) return;
  selected_[position] = true;
  blocks_[block].push_back(position);
  if (block == 0) ids_.push_back(state_[position].id);
}

std::vector<Ranked> WorkingSet::violators(Side side, Candidates candidates,
                                          const Extremes& extremes, Index count,
                                          std::optional<Index> jitter_shift) const {
  const simd::Slopes<const double> slopes = state_.slopes(side.group);
  const double sign = side.sign;
  const double* offset = sign > 0 ? slopes.raise_offset : slopes.lower_offset;
  const double worst = sign > 0 ? extremes.least_raise : -extremes.greatest_lower;
  const double bar = sign > 0 ? extremes.greatest_lower : -extremes.least_raise;
  const auto plain = [=, gradient = slopes.gradient](Index k) {
    const Index p = candidates[k];
    return sign * (gradient[p] + offset[p]);
  };
  if (!jitter_shift) return shortlist(candidates.size, count, bar, team_, plain);
  const double centre = sign * extremes.centre;
  const auto jittered = [=, shift = *jitter_shift](Index k) {
    return (plain(k) - centre) * kJitter[(k + shift) & (kJitters - 1)];
  };
  std::vector<Ranked> list = shortlist(candidates.size, count - 1, bar - centre, team_, jittered);
  // The worst of all is always in, so that every round makes progress.
  const auto find_worst = [&](Range piece) {
    for (Index k = piece.begin; k < piece.end; ++k) {
      if (plain(k) == worst) return k;
    }
    return candidates.size - 1;
  };
  const auto keep_first = [](Index& first, Index next) { first = std::min(first, next); };
  list.push_back({worst, reduce({0, candidates.size}, kScanGrain, team_, find_worst, keep_first)});
  return list;
}

void WorkingSet::add_violators(Index active, Candidates candidates, const GroupExtremes& extremes,
                               Index count) {
  const Index sides = Index{2} * state_.groups();
  const Index each = std::max<Index>(count / sides, 1);
  const Index shift = random_.below(kJitters);
  const std::array<double, kMostGroups> centres{extremes[0].centre, extremes[1].centre};
  const auto shift_if_crowded = [&](int g) -> std::optional<Index> {
    if (g >= state_.groups() || traits_.wants_cache || each == 1) return std::nullopt;
    const Index crowd = state_.count_beyond(g, {centres, centres}, active) - extremes[g].free;
    return crowd > kCrowd * 2 * each ? std::optional(shift) : std::nullopt;
  };
  const std::array shifts{shift_if_crowded(0), shift_if_crowded(1)};
  std::vector<std::vector<Ranked>> lists(sides);
  team_.for_each_piece({0, sides}, candidates.size < kLongPass ? sides : 1, [&](Range piece) {
    for (Index k = piece.begin; k < piece.end; ++k) {
      const auto g = static_cast<int>(k / 2);
      if (extremes[g].violation() == 0) continue;
      lists[k] = violators({g, k % 2 == 0 ? 1.0 : -1.0}, candidates, extremes[g], each, shifts[g]);
    }
  });
  for (const std::vector<Ranked>& list : lists) {
    for (const Ranked& entry : list) add(candidates[entry.position]);
  }
}

// For each end that has any, its `each` worst violators, worst first.
PositionLists WorkingSet::worst_violators(Candidates candidates, const GroupExtremes& extremes,
                                          Index each) const {
  PositionLists ends(2 * state_.groups());
  team_.for_each(std::ssize(ends), [&](Index k) {
    const auto g = static_cast<int>(k / 2);
    if (extremes[g].violation() == 0) return;
    std::vector<Ranked> list =
        violators({g, k % 2 == 0 ? 1.0 : -1.0}, candidates, extremes[g], each, std::nullopt);
    std::ranges::sort(list, {},
                      [](const Ranked& entry) { return std::pair{entry.key, entry.position}; });
    for (const Ranked& entry : list) ends[k].push_back(candidates[entry.position]);
  });
  std::erase_if(ends, [](const auto& end) { return end.empty(); });
  return ends;
}

// The worst violators, their neighbours, and then, in the first block, violators anywhere. All are
// taken from the variables that are free or on the wrong side of their multiplier, which may be few
// of the active.
void WorkingSet::add_neighbourhoods(Index active, const GroupExtremes& extremes, Index size) {
  Thresholds thresholds{};
  for (int g = 0; g < state_.groups(); ++g) {
    // Rounding may put a mean outside the extremes, which must stay candidates.
    thresholds.raise[g] = thresholds.lower[g] =
        std::clamp(extremes[g].centre, extremes[g].low(), extremes[g].high());
  }
  const std::vector<Index> unsettled = state_.beyond(thresholds, active);
  const Candidates candidates{std::ssize(unsettled), unsettled.data()};
  const Index most = std::clamp<Index>(candidates.size / size, 1, wanted_blocks_);
  const PositionLists seeds = neighbourhoods_.choose_seeds(
      worst_violators(candidates, extremes, 1 + kTriesPerSeed * (most - 1)), most);
  const Index neighbours =
      fraction_of(size, traits_.skips_far_values ? kNarrowNeighbourFraction : kNeighbourFraction);
  const PositionLists members = neighbourhoods_.grow(seeds, unsettled, neighbours, active);
  blocks_.resize(seeds.size());
  for (const PositionLists* lists : {&seeds, &members}) {
    for (Index block = 0; block < std::ssize(blocks_); ++block) {
      for (const Index p : (*lists)[block]) add(p, block);
    }
  }
  add_violators(active, candidates, extremes, size - std::ssize(blocks_[0]));
}

// Each rise in the objective lowers the limit for good, so the descent is monotone in the end.
void WorkingSet::note_round(Index moved, double promised, double fall) {
  moved_ = moved;
  const Index blocks = std::ssize(blocks_);
  if (blocks > 1 && !(fall > 0)) block_limit_ = blocks / 2;
  const bool kept = blocks == 1 || fall > kKeptPromise * promised;
  wanted_blocks_ = std::min(kept ? 2 * wanted_blocks_ : blocks / 2, block_limit_);
}

void WorkingSet::select(Index active, const GroupExtremes& extremes) {
  const Index free = extremes[0].free + extremes[1].free;
  Index size = wanted_size(active, free);
  places_filled_ += size;
  neighbourhood_ =
      size < active && free > fraction_of(size, kNeighbourhoodFrom) && !traits_.wants_cache;
  if (neighbourhood_) size = std::min(size, kNeighbourhoodSize);
  for (const std::vector<Index>& block : blocks_) {
    for (const Index p : block) selected_[p] = false;
  }
  blocks_.resize(1);
  blocks_[0].clear();
  blocks_[0].reserve(size);
  std::vector<Index> last;
  std::vector<Index> last_bound;
  for (const Index id : ids_) {
    const Index p = state_.position_of(id);
    if (p < active) (state_.is_free(p) ? last : last_bound).push_back(p);
  }
  ids_.clear();
  ids_.reserve(size);
  if (size >= active) {
    for (Index p = 0; p < active; ++p) add(p);
    return;
  }
  if (neighbourhood_) {
    add_neighbourhoods(active, extremes, size);
    if (blocks_.size() > 1) return;
  } else {
    add_violators(active, {active}, extremes,
                  size - std::min(std::ssize(last), fraction_of(size, kKeptFraction)));
  }
  last.insert(last.end(), last_bound.begin(), last_bound.end());
  for (auto p = last.begin(); p != last.end() && std::ssize(blocks_[0]) < size; ++p) add(*p);
}

}  // namespace widemargin::qp
