// The light passes against plain loops, at sizes on both sides of a piece's end.
#include "base/passes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/random.h"
#include "base/selection.h"
#include "check.h"
#include "kernel/expansion.h"
#include "qp/start.h"

namespace widemargin::checks {
namespace {

constexpr std::array<Index, 5> kCounts{0, 1, kPassGrain, kPassGrain + 1, 5 * kPassGrain - 7};

std::vector<Index> draws(Index count, Index bound, Random& random) {
  describe(std::to_string(count) + " items");
  std::vector<Index> values(count);
  for (Index& value : values) value = random.below(bound);
  return values;
}

const Check lists("passes find what plain loops do", [](Team& team) {
  constexpr Index kLists = 5;
  Random random;
  for (const Index count : kCounts) {
    const std::vector<Index> keys = draws(count, kLists - 1, random);  // the last list is empty
    const auto key = [&](Index k) { return keys[k]; };
    std::vector<Array<Index>> expected(kLists);
    for (Index k = 0; k < count; ++k) expected[keys[k]].push_back(k);
    expect(std::ranges::equal(array_of(count, team, key), keys), "array_of");
    expect(indices_by(count, kLists, team, key) == expected, "indices_by");
    for (Index list = 0; list < kLists; ++list) {
      const auto is_in = [&](Index k) { return keys[k] == list; };
      expect(indices_where(count, team, is_in) == expected[list], "indices_where");
      expect(count_where(count, team, is_in) == std::ssize(expected[list]), "count_where");
    }
    expect(sum_over<Index>(count, team, key) == std::reduce(keys.begin(), keys.end()), "sum_over");
  }
});

const Check differences("a difference of expansions has each sample's change", [](Team& team) {
  Random random;
  for (const Index after_count : kCounts) {
    for (const Index before_count : kCounts) {
      std::map<Index, double> changes;
      const auto draw = [&](Index count, double sign) {
        const std::vector<Index> weights = draws(2 * count, 3, random);
        for (Index k = 0; k < 2 * count; ++k) changes[k] += sign * static_cast<double>(weights[k]);
        return expansion_of(2 * count, team,
                            [&](Index k) { return Term{k, static_cast<double>(weights[k])}; });
      };
      const Expansion after = draw(after_count, 1);
      const Expansion found = difference(after, draw(before_count, -1), team);
      std::erase_if(changes, [](const auto& change) { return change.second == 0; });
      expect(std::ranges::equal(found.samples, std::views::keys(changes)), "samples");
      expect(std::ranges::equal(found.weights, std::views::values(changes)), "weights");
    }
  }
});

const Check selections("a selection takes the cheapest items, as a sort does", [](Team& team) {
  Random random;
  for (const Index count : kCounts) {
    for (const Index costs : {Index{1}, Index{7}, Index{1} << 30}) {  // from all tied to none
      for (const double share : {1e-9, 0.37, 1.0}) {
        const std::vector<Index> cost = draws(count, costs, random);
        const std::vector<Index> size = draws(count, 4, random);
        std::vector<Index> order;
        for (Index k = 0; k < count; ++k) {
          if (size[k] > 0) order.push_back(k);
        }
        std::ranges::sort(order, {}, [&](Index k) { return std::pair{cost[k], k}; });
        double wanted = share * static_cast<double>(std::reduce(size.begin(), size.end()));
        CompensatedSum missing(-wanted);
        const Selection found = select_cheapest(
            count, [&](Index k) { return static_cast<double>(cost[k]); },
            [&](Index k) { return -static_cast<double>(size[k]); }, missing, team);
        const Index whole = std::ranges::count(found.is_whole, 1);
        const auto cheapest = std::span(order).first(whole);
        expect(std::ranges::all_of(cheapest, [&](Index k) { return found.is_whole[k] == 1; }),
               "the whole items are the cheapest");
        for (const Index k : cheapest) wanted -= static_cast<double>(size[k]);
        expect(missing.value() == -wanted && (wanted > 0 || order.empty()), "some is missing");
        expect(
            std::ranges::equal(found.border, std::span(order).subspan(whole, found.border.size())),
            "the border follows them");
        for (const Index k : found.border) wanted -= static_cast<double>(size[k]);
        expect(wanted <= 0, "the border makes up the rest");
      }
    }
  }
});

const Check starts("a cold start has its sum, and at most one free variable", [](Team& team) {
  Random random;
  for (const Index count : {Index{3}, 5 * kPassGrain - 7}) {
    for (const double share : {1e-3, 0.5, 1.0}) {
      for (const double first_box : {1.0, 1e9}) {  // so large that it alone overshoots
        qp::Problem problem;
        double room = 0;
        for (const Index size : draws(count, 4, random)) {
          const double box = room == 0 ? first_box : 1 + static_cast<double>(size);
          problem.variables.push_back({.low = -box});
          room += box;
        }
        qp::make_feasible(problem, 0, -share * room, team);
        double sum = 0;
        Index free = 0;
        for (const qp::Variable& v : problem.variables) {
          sum += v.value;
          free += v.value != v.low && v.value != 0 ? 1 : 0;
        }
        expect_at_most(std::abs(sum / room + share), 1e-11, "the sum's error");
        expect(free <= 1, "the others are at a bound");
      }
    }
  }
});

}  // namespace
}  // namespace widemargin::checks
