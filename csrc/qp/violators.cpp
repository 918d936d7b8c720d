#include "qp/violators.h"

#include <algorithm>
#include <array>
#include <utility>

namespace widemargin::qp {
namespace {

// To rank one candidate, on all sides.
constexpr double kRankCycles = 25;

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

std::vector<Ranked> Violators::rank(Side side, Candidates candidates, const Extremes& extremes,
                                    Index count, std::optional<Index> jitter_shift) const {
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

std::vector<Index> Violators::pick(Index active, Candidates candidates,
                                   const GroupExtremes& extremes, Index count) {
  const Index sides = Index{2} * state_.groups();
  const Index each = std::max<Index>(count / sides, 1);
  const Index shift = random_.below(kJitters);
  const std::array<double, kMostGroups> centres{extremes[0].centre, extremes[1].centre};
  const auto shift_if_crowded = [&](int g) -> std::optional<Index> {
    if (g >= state_.groups() || cached_ || each == 1) return std::nullopt;
    const Index crowd = state_.count_beyond(g, {centres, centres}, active) - extremes[g].free;
    return crowd > kCrowd * 2 * each ? std::optional(shift) : std::nullopt;
  };
  const std::array shifts{shift_if_crowded(0), shift_if_crowded(1)};
  std::vector<std::vector<Ranked>> lists(sides);
  const bool shared = is_worth_sharing(kRankCycles * static_cast<double>(candidates.size), team_);
  team_.for_each_piece({0, sides}, shared ? 1 : sides, [&](Range piece) {
    for (Index k = piece.begin; k < piece.end; ++k) {
      const auto g = static_cast<int>(k / 2);
      if (extremes[g].violation() == 0) continue;
      lists[k] = rank({g, k % 2 == 0 ? 1.0 : -1.0}, candidates, extremes[g], each, shifts[g]);
    }
  });
  std::vector<Index> positions;
  positions.reserve(sides * each);
  for (const std::vector<Ranked>& list : lists) {
    for (const Ranked& entry : list) positions.push_back(candidates[entry.position]);
  }
  return positions;
}

PositionLists Violators::worst(Candidates candidates, const GroupExtremes& extremes,
                               Index each) const {
  PositionLists ends(2 * state_.groups());
  team_.for_each(std::ssize(ends), [&](Index k) {
    const auto g = static_cast<int>(k / 2);
    if (extremes[g].violation() == 0) return;
    std::vector<Ranked> list =
        rank({g, k % 2 == 0 ? 1.0 : -1.0}, candidates, extremes[g], each, std::nullopt);
    std::ranges::sort(list, {},
                      [](const Ranked& entry) { return std::pair{entry.key, entry.position}; });
    for (const Ranked& entry : list) ends[k].push_back(candidates[entry.position]);
  });
  std::erase_if(ends, [](const auto& end) { return end.empty(); });
  return ends;
}

}  // namespace widemargin::qp
