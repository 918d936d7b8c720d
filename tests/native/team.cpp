// Loops on a team, and the sums that must not depend on them.
#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <vector>

#include "base/math.h"
#include "base/parallel.h"
#include "check.h"

namespace widemargin::checks {
namespace {

const Check nested("nested loops run each task once", [](Team& team) {
  constexpr Index kSide = 40;
  std::vector<std::atomic<int>> runs(kSide * kSide);
  team.for_each(kSide,
                [&](Index i) { team.for_each(kSide, [&](Index j) { ++runs[i * kSide + j]; }); });
  expect(std::ranges::all_of(runs, [](const auto& count) { return count == 1; }), "each ran once");
});

const Check failing("a task's exception reaches the caller", [](Team& team) {
  const auto task = [](Index at) {
    if (at == 77) throw std::range_error("task");
  };
  expect_throw<std::range_error>([&] { team.for_each(100, task); }, "from the loop");
  expect_throw<std::range_error>([&] { team.check(); }, "and from every later check");
});

const Check ordered("reduce folds from left to right", [](Team& team) {
  const auto ends = reduce(
      {3, 28}, 10, team, [](Range piece) { return std::vector{piece.end}; },
      [](auto& total, const auto& next) { total.push_back(next[0]); });
  expect(ends == std::vector<Index>{13, 23, 28}, "the pieces come in order");
});

const Check compensated("a compensated sum keeps small terms", [](Team& /*team*/) {
  CompensatedSum sum(1);
  sum += 1e100;
  sum += 1;
  sum -= 1e100;
  expect(sum.value() == 2, "1 + 1e100 + 1 - 1e100 is 2");
});

}  // namespace
}  // namespace widemargin::checks
