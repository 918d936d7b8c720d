// Solves that are cut short at any point, and resumed.
#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "check.h"
#include "data.h"
#include "qp/checkpoint.h"
#include "qp/solve.h"
#include "qp/start.h"

namespace widemargin::checks {
namespace {

// Hands over one chunk of terms at a time, so that the clock can stop a small pass midway.
class SmallBatches final : public SourceProxy {
 public:
  using SourceProxy::SourceProxy;

  [[nodiscard]] SourceTraits traits() const override {
    SourceTraits traits = SourceProxy::traits();
    traits.batches.cycles = 1;
    return traits;
  }
};

// A one-class problem, whose start is far from zero.
class Slices {
 public:
  explicit Slices(Team& team)
      : isa_(team.isa()), source_(make_source(data_.view(), data_.all_rows(), kernel_, {}, team)) {}

  // Runs until the grace ends, after `seconds`; max_time itself is past from the start.
  qp::Solution run(double seconds, double sum = kSum, std::uint64_t data_key = 0) {
    Team team({.isa = isa_, .max_seconds = (seconds - 0.25) / 1.25});
    qp::Problem problem;
    problem.tolerance = kTolerance;
    for (const Index row : data_.all_rows()) problem.variables.push_back({row, 0, 0, 1});
    qp::make_feasible(problem, 0, sum, team);
    qp::Checkpoints checkpoints(saved.data(), std::ssize(saved), data_key);
    const qp::Options options{.overrides = {.working_set = 32}, .checkpoints = &checkpoints};
    qp::Solution solution = qp::solve(problem, SmallBatches(*source_), options, team);
    saved = checkpoints.take();
    return solution;
  }

  void expect_optimal(const qp::Solution& solution, double sum = kSum) const {
    const Expansion& b = solution.expansion;
    std::vector<double> values(data_.rows);
    for (Index t = 0; t < b.size(); ++t) values[b.samples[t]] = b.weights[t];
    qp::Extremes extremes;
    for (const Index row : data_.all_rows()) {
      double slope = 0;
      for (const Index other : b.samples)
        slope += values[other] * plain_kernel(kernel_, data_, row, other);
      if (values[row] < 1) extremes.least_raise = std::min(extremes.least_raise, slope);
      if (values[row] > 0) extremes.greatest_lower = std::max(extremes.greatest_lower, slope);
    }
    expect(solution.report.status == Status::optimal && saved.empty(), "it ends");
    expect_at_most(extremes.violation(), kTolerance, "violation");
    expect_at_most(std::abs(std::accumulate(values.begin(), values.end(), -sum)), 1e-9, "the sum");
  }

  static constexpr double kSum = 200.5;
  static constexpr double kTolerance = 1e-3;
  static constexpr double kNoLimit = 1e6;
  std::vector<double> saved;

 private:
  Isa isa_;
  Data data_{400, 3, 100};
  Kernel kernel_{KernelKind::rbf, 2};
  std::unique_ptr<Source> source_;
};

// The time allowed cycles through a wide range, so that passes are cut on a machine of any speed.
const Check sliced("slices add up to the optimum", [](Team& team) {
  Slices slices(team);
  qp::Solution solution = slices.run(0);
  expect(std::isnan(solution.report.kkt_violation) && !slices.saved.empty(),
         "the first pass is cut");
  for (int turn = 0; turn < 2000 && !slices.saved.empty(); ++turn) {
    solution = slices.run(std::min(5e-6 * std::pow(1.4, turn % 40), 0.2));
  }
  slices.expect_optimal(solution);
});

const Check ignored("a checkpoint serves only its own problem", [](Team& team) {
  Slices slices(team);
  const Index cold_steps = slices.run(Slices::kNoLimit).report.steps;
  for (Index turn = 0, steps = 0; turn < 1000 && steps < cold_steps / 2; ++turn) {
    steps += slices.run(0.2).report.steps;
  }
  const std::vector<double> saved = slices.saved;
  const auto steps_from = [&](std::vector<double> from, double sum, std::uint64_t data_key) {
    slices.saved = std::move(from);
    const qp::Solution solution = slices.run(Slices::kNoLimit, sum, data_key);
    slices.expect_optimal(solution, sum);
    return solution.report.steps;
  };
  expect(steps_from(saved, Slices::kSum, 0) < cold_steps, "it is used");
  expect(steps_from(saved, Slices::kSum, 1) == cold_steps, "but not for other data");
  steps_from(saved, Slices::kSum / 2, 0);
  for (const Index at : {Index{0}, Index{2}, Index{8}, std::ssize(saved) - 1}) {
    std::vector<double> damaged = saved;
    damaged[at] += 1;
    expect(steps_from(damaged, Slices::kSum, 0) == cold_steps, "nor if it is damaged");
  }
});

}  // namespace
}  // namespace widemargin::checks
