// A weighted selection: which items, taken from the cheapest up, make up a given amount. It takes
// linear time on all the threads, and no result depends on their number.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "base/passes.h"
#include "base/random.h"

namespace widemargin {

struct Selection {
  Array<std::uint8_t> is_whole;  // by item: whether all of its size is needed
  Array<Index> border;           // the next few, by rising cost; the amount is reached among them
};

// The edges that cut a list of items into bands of rising cost and about equal length.
class CostBands {
 public:
  static constexpr Index kCount = 64;
  using Key = std::pair<double, Index>;  // a cost; and its item, so that ties do not fill one band

  // From one item of each stretch, drawn at random as the data may have a period. There must be at
  // least kCount items.
  template <class KeyOf>
  CostBands(std::span<const Index> items, const KeyOf& key_of) {
    Random random;
    const Index stretch = std::ssize(items) / std::ssize(edges_);
    for (Index k = 0; k < std::ssize(edges_); ++k)
      edges_[k] = key_of(items[k * stretch + random.below(stretch)]);
    std::ranges::sort(edges_);
  }

  // A binary search, without the branches that would be mispredicted.
  [[nodiscard]] std::uint8_t band_of(const Key& key) const {
    Index band = 0;
    for (Index step = kCount / 2; step > 0; step /= 2) {
      const auto& [cost, item] = edges_[band + step - 1];
      const bool is_past = cost != key.first ? cost < key.first : item <= key.second;
      band += step * static_cast<Index>(is_past);
    }
    return static_cast<std::uint8_t>(band);
  }

 private:
  std::array<Key, kCount - 1> edges_;
};

// Each of the items 0 ... count - 1 has a size of the sign of `missing`, or zero to leave it out.
// The sizes of the whole ones are taken off `missing`. A cost of NaN counts as zero.
template <class CostOf, class SizeOf>
Selection select_cheapest(Index count, const CostOf& cost_of, const SizeOf& size_of,
                          CompensatedSum& missing, Team& team) {
  constexpr Index kLongestBorder = 2 * CostBands::kCount;
  using Sizes = std::array<CompensatedSum, CostBands::kCount>;
  const auto key_of = [&](Index item) {
    const double cost = cost_of(item);
    return CostBands::Key{std::isnan(cost) ? 0 : cost, item};
  };
  const auto add = [](Sizes& all, const Sizes& next) {
    for (Index band = 0; band < CostBands::kCount; ++band) all[band] += next[band];
  };
  auto is_whole = array_of(count, team, [](Index) -> std::uint8_t { return 0; });
  Array<Index> items = indices_where(count, team, [&](Index item) { return size_of(item) != 0; });
  while (std::ssize(items) > kLongestBorder) {
    const CostBands bands(items, key_of);
    Array<std::uint8_t> band_at(items.size());
    const auto sort_out = [&](Range piece) {
      Sizes sizes;
      for (Index k = piece.begin; k < piece.end; ++k) {
        band_at[k] = bands.band_of(key_of(items[k]));
        sizes[band_at[k]] += size_of(items[k]);
      }
      return sizes;
    };
    const Sizes sizes = reduce({0, std::ssize(items)}, kPassGrain, team, sort_out, add);
    Index next = 0;
    while (next + 1 < CostBands::kCount &&
           std::abs(sizes[next].value()) < std::abs(missing.value()))
      missing -= sizes[next++];
    for_each_index(std::ssize(items), team,
                   [&](Index k) { is_whole[items[k]] = band_at[k] < next ? 1 : 0; });
    const Array<Index> places =
        indices_where(std::ssize(items), team, [&](Index k) { return band_at[k] == next; });
    items = array_of(std::ssize(places), team, [&](Index k) { return items[places[k]]; });
  }
  std::ranges::sort(items, {}, key_of);
  return {std::move(is_whole), std::move(items)};
}

}  // namespace widemargin
