#include "qp/neighbourhoods.h"

#include <algorithm>
#include <cmath>

#include "qp/shortlist.h"
#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// Seeds are far apart if K between them is below this. Neighbourhoods of nearer ones cut each
// other short, and then take more rounds.
constexpr double kFarValue = kCutoff<float>;
// A variable joins a neighbourhood only if the other seeds have about this little of its closeness,
// which leaves a gap between neighbourhoods.
constexpr double kForeignFraction = 1e-3;
// The candidates that one task deals out.
constexpr Index kGrain = 4096;

}  // namespace

PositionLists Neighbourhoods::choose_seeds(const PositionLists& ends, Index most) const {
  PositionLists seeds(1);
  std::vector<Index> samples;
  for (const std::vector<Index>& end : ends) {
    seeds[0].push_back(end[0]);
    for (const Index p : end) samples.push_back(state_[p].sample);
  }
  if (most == 1) return seeds;
  const auto columns = source_.columns<double>(samples, team_);
  std::vector<double> closeness(round_up(std::ssize(samples), simd::kPadding));  // to the seeds
  while (std::ssize(seeds) < most) {
    std::vector<Term> terms;
    for (const Index p : seeds.back()) terms.push_back({state_[p].sample, 1});
    const Expansion last = collect(std::move(terms));
    columns->accumulate(last.samples, last.weights, {0, std::ssize(closeness)}, closeness.data(),
                        team_);
    std::vector<Index> next;
    auto first = closeness.begin();
    for (const std::vector<Index>& end : ends) {
      const auto far =
          std::find_if(first, first + std::ssize(end), [](double x) { return x < kFarValue; });
      if (far == first + std::ssize(end)) return seeds;
      next.push_back(end[far - first]);
      first += std::ssize(end);
    }
    seeds.push_back(std::move(next));
  }
  return seeds;
}

template <class Weight>
void Neighbourhoods::sum_over_seeds(const PositionLists& seeds, const Weight& weight, Index active,
                                    Buffer<double>& sums) {
  std::vector<Term> terms;
  for (Index number = 0; number < std::ssize(seeds); ++number) {
    for (const Index p : seeds[number]) terms.push_back({state_[p].sample, weight(number)});
  }
  const Index padded = round_up(active, simd::kPadding);
  sums.reserve(padded);
  team_.for_each_piece({0, padded}, kScanGrain, [&](Range piece) {
    std::fill_n(sums.data() + piece.begin, piece.size(), 0.0);
  });
  evaluate_(collect(std::move(terms)), sums.data());
}

// Two sums serve any number of neighbourhoods: near the seeds of only one, their ratio is its
// number.
PositionLists Neighbourhoods::grow(const PositionLists& seeds, std::span<const Index> candidates,
                                   Index size, Index active) {
  const Index count = std::ssize(seeds);
  sum_over_seeds(seeds, [](Index) { return 1.0; }, active, closeness_);
  PositionLists members(count);
  const auto take_nearest = [&](std::span<const Index> own, Index number) {
    const auto remoteness = [&](Index k) { return -closeness_[own[k]]; };
    for (const Ranked& entry : shortlist(std::ssize(own), size, kInfinity, team_, remoteness))
      members[number].push_back(own[entry.position]);
  };
  if (count == 1) {
    take_nearest(candidates, 0);
    return members;
  }
  sum_over_seeds(
      seeds, [](Index number) { return static_cast<double>(number); }, active, numbered_);
  std::vector<PositionLists> pieces(ceil_div(std::ssize(candidates), kGrain), PositionLists(count));
  team_.for_each_piece({0, std::ssize(candidates)}, kGrain, [&](Range piece) {
    for (const Index p : candidates.subspan(piece.begin, piece.size())) {
      if (!(closeness_[p] > 0)) continue;
      const double ratio = numbered_[p] / closeness_[p];
      const Index number = std::min(static_cast<Index>(ratio + kForeignFraction), count - 1);
      if (std::abs(ratio - static_cast<double>(number)) < kForeignFraction)
        pieces[piece.begin / kGrain][number].push_back(p);
    }
  });
  team_.for_each(count, [&](Index number) {
    std::vector<Index> own;
    for (const PositionLists& piece : pieces)
      own.insert(own.end(), piece[number].begin(), piece[number].end());
    take_nearest(own, number);
  });
  return members;
}

}  // namespace widemargin::qp
