#include "qp/working_set.h"

#include <algorithm>
#include <cmath>
#include <numeric>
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
  Index least;  // in a large problem
};
constexpr Sizing kComputedSizing{0.03, 2, 256};
constexpr Sizing kCachedSizing{0.03, 0.25, 128};
constexpr Index kLargestCachedSize = 512;
// Once the average variable has been in this many sets, its row is cached and convergence is what
// is slow, so sets are sized as without a cache.
constexpr Index kCrawlingTurns = 10;
// In a smaller problem, the least size is this fraction of the variables, down to kLeastSize.
constexpr double kLeastFraction = 0.1;
constexpr Index kLeastSize = 128;
// Where few variables move, a large block is mostly unread, so a set passes this size only as a
// multiple of those that moved in the last round.
constexpr Index kFirstSize = 512;
constexpr double kMovedFactor = 6;
// A set this close to the whole is the whole, whose block can then be kept from round to round.
constexpr double kWholeFactor = 1.2;
// Places held for the last round's free variables.
constexpr double kKeptFraction = 0.3;

// Once the free variables pass this fraction of the set's size, it becomes a neighbourhood, with
// the rest of its places for violators anywhere. That halves the work on narrow kernels.
constexpr double kNeighbourhoodFrom = 0.75;
constexpr double kNeighbourFraction = 0.75;
// Where far tiles are skipped, scattered violators cost more than neighbours and help less.
constexpr double kNarrowNeighbourFraction = 0.9;
constexpr Index kNeighbourhoodSize = 1024;
// The cost of a value of some 80 features. Wider rows are all about equally far apart.
constexpr double kWideValueCost = 6;
// The worst violators crowd together, so this many are tried for each seed that is wanted.
constexpr Index kTriesPerSeed = 24;
// Blocks that together give less than this fraction of the fall that they promise are too many.
constexpr double kKeptPromise = 0.5;

// A focus is this fraction of the active variables, so that its rounds cost little beside the one
// pass over the rest; but at least two of the largest working sets, and at most this many.
constexpr double kFocusFraction = 0.125;
constexpr Index kLeastFocusSets = 2;
constexpr Index kMostFocusSets = 16;
// With its free variables, a focus must be this many times smaller than the active set.
constexpr Index kFocusRatio = 4;
// In an active set of fewer working sets than this, a focus loses time as often as it saves it.
constexpr Index kLeastActiveSets = 12;

Index fraction_of(Index size, double part) {
  return static_cast<Index>(part * static_cast<double>(size));
}

bool has_neighbours(const SourceTraits& traits) {
  return !traits.wants_cache && !(traits.is_remote && traits.value_cost > kWideValueCost);
}

}  // namespace

Index WorkingSet::wanted_size(Index active, Index free) const {
  if (fixed_size_ > 0) return fixed_size_;
  if (takes_everything()) return active;
  const bool crawling = places_filled_ > kCrawlingTurns * state_.size();
  const bool cached = traits_.wants_cache && !crawling;
  const Sizing& sizing = cached ? kCachedSizing : kComputedSizing;
  const Index largest = traits_.batches.working_set;
  const Index least =
      std::clamp(fraction_of(state_.size(), kLeastFraction), kLeastSize, sizing.least);
  const Index busy = std::max(fraction_of(moved_, kMovedFactor), kFirstSize);
  const Index wanted = std::max(std::min(fraction_of(active, sizing.active_fraction), busy),
                                fraction_of(free, sizing.free_factor));
  const Index size = std::clamp(wanted, least, cached ? kLargestCachedSize : largest);
  if (active <= std::min(fraction_of(size, kWholeFactor), largest)) return active;
  return round_up(size, simd::kPadding);
}

void WorkingSet::add(Index position, Index block) {
  if (selected_[position]) return;
  selected_[position] = true;
  blocks_[block].push_back(position);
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
  const Array<Index> unsettled = state_.beyond(thresholds, active);
  const Candidates candidates{std::ssize(unsettled), unsettled.data()};
  const Index most = std::clamp<Index>(candidates.size / size, 1, wanted_blocks_);
  const PositionLists seeds = neighbourhoods_.choose_seeds(
      violators_.worst(candidates, extremes, 1 + kTriesPerSeed * (most - 1)), most);
  const Index neighbours =
      fraction_of(size, traits_.skips_far_values ? kNarrowNeighbourFraction : kNeighbourFraction);
  const PositionLists members = neighbourhoods_.grow(seeds, unsettled, neighbours, active);
  blocks_.resize(seeds.size());
  for (const PositionLists* lists : {&seeds, &members}) {
    for (Index block = 0; block < std::ssize(blocks_); ++block) {
      for (const Index p : (*lists)[block]) add(p, block);
    }
  }
  for (const Index p : violators_.pick(active, candidates, extremes, size - std::ssize(blocks_[0])))
    add(p);
}

// Each rise in the objective lowers the limit for good, so the descent is monotone in the end.
void WorkingSet::note_round(Index moved, double promised, double fall) {
  moved_ = moved;
  const Index blocks = std::ssize(blocks_);
  if (blocks > 1 && !(fall > 0)) block_limit_ = blocks / 2;
  const bool kept = blocks == 1 || fall > kKeptPromise * promised;
  wanted_blocks_ = std::min(kept ? 2 * wanted_blocks_ : blocks / 2, block_limit_);
}

// The last round's members, free ones first, and how many are free.
std::pair<std::vector<Index>, Index> WorkingSet::last_members() const {
  const std::vector<Index>& members = blocks_[0];
  std::vector<Index> free(members.size());
  std::vector<Index> bound(members.size());
  Index free_count = 0;
  for (Index k = 0; k < std::ssize(members);
       ++k) {  // without a branch, which would be hard to predict
    free[free_count] = bound[k - free_count] = members[k];
    free_count += state_.is_free(members[k]) ? 1 : 0;
  }
  std::copy(bound.begin(), bound.end() - free_count, free.begin() + free_count);
  return {std::move(free), free_count};
}

// Under a narrow kernel, each change of the active set would pack the panels anew.
Array<Index> WorkingSet::choose_focus(Index active, const GroupExtremes& extremes) {
  if (traits_.skips_far_values || traits_.sums_collapse) return {};
  const Index free = extremes[0].free + extremes[1].free;
  const Index set = fixed_size_ > 0 ? fixed_size_ : traits_.batches.working_set;
  const Index size =
      std::clamp(fraction_of(active, kFocusFraction), kLeastFocusSets * set, kMostFocusSets * set);
  if (active < kLeastActiveSets * set || free > size || kFocusRatio * (size + free) > active)
    return {};
  const std::vector<Index> violators = violators_.pick(active, {active}, extremes, size);
  selected_.resize(state_.size());
  for (const Index p : violators) selected_[p] = true;
  Array<Index> focus = indices_where(active, team_, [&](Index p) {
    return selected_[p] || state_.raise_slope(p) == state_.lower_slope(p);
  });
  for (const Index p : violators) selected_[p] = false;
  return focus;
}

void WorkingSet::select(Index active, const GroupExtremes& extremes) {
  const Index free = extremes[0].free + extremes[1].free;
  Index size = wanted_size(active, free);
  places_filled_ += size;
  neighbourhood_ =
      size < active && free > fraction_of(size, kNeighbourhoodFrom) && has_neighbours(traits_);
  if (neighbourhood_) size = std::min(size, kNeighbourhoodSize);
  blocks_.resize(1);
  std::vector<Index>& first = blocks_[0];
  if (size >= active) {
    first.resize(active);
    std::iota(first.begin(), first.end(), 0);
    return;
  }
  const auto [last, last_free] = last_members();
  selected_.resize(state_.size());
  first.clear();
  first.reserve(size);
  if (neighbourhood_) {
    add_neighbourhoods(active, extremes, size);
  } else {
    const Index kept = std::min(last_free, fraction_of(size, kKeptFraction));
    for (const Index p : violators_.pick(active, {active}, extremes, size - kept)) add(p);
  }
  // Beside other blocks, the first is not topped up: these would lie near them.
  for (auto p = last.begin();
       p != last.end() && blocks_.size() == 1 && std::ssize(blocks_[0]) < size; ++p)
    add(*p);
  for (const std::vector<Index>& block : blocks_) {
    for (const Index p : block) selected_[p] = false;
  }
}

}  // namespace widemargin::qp
