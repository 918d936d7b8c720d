#include "qp/shift.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "base/passes.h"
#include "base/random.h"
#include "qp/start.h"

namespace widemargin::qp {
namespace {

class SumShift {
 public:
  SumShift(State& state, CompensatedSum missing, Team& team)
      : state_(state), sum_(missing.value()), missing_(missing), team_(team) {}

  void run(int group) {
    Array<Index> entrants = indices_where(state_.size(), team_, [&](Index p) {
      return state_.group(p) == group && limit_of(p) != state_[p].value;
    });
    while (std::ssize(entrants) > kMostSorted) entrants = move_cheap_bands(entrants);
    std::ranges::sort(entrants, {}, [&](Index p) { return cost_of(p); });
    for (const Index p : entrants) {
      double value = state_[p].value;
      absorb(value, limit_of(p), sum_, missing_);
      state_.set_value(p, value);
    }
  }

 private:
  static constexpr Index kBands = 64;
  static constexpr Index kMostSorted = 2048;
  // The slope along the move; and the position, which breaks ties so that the bands are even.
  using Cost = std::pair<double, Index>;
  using Edges = std::array<Cost, kBands - 1>;

  [[nodiscard]] double limit_of(Index p) const {
    const double epsilon = state_.epsilon();
    return sum_ > 0 ? ceiling_of(state_[p], epsilon) : floor_of(state_[p], epsilon);
  }

  [[nodiscard]] Cost cost_of(Index p) const {
    const double slope = sum_ > 0 ? state_.raise_slope(p) : -state_.lower_slope(p);
    return {std::isnan(slope) ? 0 : slope, p};
  }

  // From one entrant of each stretch, drawn at random as the data may have a period.
  [[nodiscard]] Edges edges_among(std::span<const Index> entrants) const {
    Edges edges;
    Random random;
    const Index stretch = std::ssize(entrants) / std::ssize(edges);
    for (Index k = 0; k < std::ssize(edges); ++k)
      edges[k] = cost_of(entrants[k * stretch + random.below(stretch)]);
    std::ranges::sort(edges);
    return edges;
  }

  // A binary search, without the branches that would be mispredicted.
  static std::uint8_t band_among(const Edges& edges, const Cost& cost) {
    Index band = 0;
    for (Index step = kBands / 2; step > 0; step /= 2) {
      const auto& [slope, position] = edges[band + step - 1];
      const bool is_past = slope != cost.first ? slope < cost.first : position < cost.second;
      band += step * static_cast<Index>(is_past);
    }
    return static_cast<std::uint8_t>(band);
  }

  // Cuts the entrants into bands by cost, and moves those that fit whole. Returns the next band.
  Array<Index> move_cheap_bands(std::span<const Index> entrants) {
    const Edges edges = edges_among(entrants);
    auto band_of = array_of(state_.size(), team_, [](Index) -> std::uint8_t { return kBands; });
    using Moves = std::array<CompensatedSum, kBands>;
    const auto sort_out = [&](Range piece) {
      Moves moves;
      for (const Index p : entrants.subspan(piece.begin, piece.size())) {
        band_of[p] = band_among(edges, cost_of(p));
        moves[band_of[p]] += limit_of(p) - state_[p].value;
      }
      return moves;
    };
    const auto add = [](Moves& all, const Moves& next) {
      for (Index band = 0; band < kBands; ++band) all[band] += next[band];
    };
    const Moves moves = reduce({0, std::ssize(entrants)}, kPassGrain, team_, sort_out, add);
    Index next = 0;
    for (; next < kBands - 1 && std::abs(moves[next].value()) < std::abs(missing_.value()); ++next)
      missing_ += -moves[next];
    state_.set_all_values(
        [&](Index p) { return choose(band_of[p] < next, limit_of(p), state_[p].value); });
    return indices_where(state_.size(), team_, [&](Index p) { return band_of[p] == next; });
  }

  State& state_;
  double sum_;  // of all the moves
  CompensatedSum missing_;
  Team& team_;
};

}  // namespace

void shift_sum(State& state, int group, CompensatedSum missing, Team& team) {
  SumShift(state, missing, team).run(group);
}

}  // namespace widemargin::qp
