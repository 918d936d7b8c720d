#include "linear/far_targets.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "linear/certificate.h"
#include "linear/solve.h"

namespace widemargin::linear {
namespace {

// In typical targets: a model seldom gets this far, and a few rows there add little loss.
constexpr double kReach = 100;
// Enough to tell a typical target.
constexpr Index kSampledRows = 255;
// Each round after the first puts back the targets that the model did reach.
constexpr int kMostRounds = 3;

struct FarRow {
  Index row;
  double target;
  double side;  // 1 or -1
};

double reach_of(const Problem& problem) {
  std::vector<double> sizes;
  for (Index i = 0; i < problem.rows(); i += problem.rows() / kSampledRows + 1) {
    if (problem.target[i] != 0) sizes.push_back(std::abs(problem.target[i]));
  }
  if (sizes.empty()) return kInfinity;
  const auto middle = sizes.begin() + (std::ssize(sizes) - 1) / 2;
  std::ranges::nth_element(sizes, middle);
  return kReach * (*middle + problem.epsilon);
}

// None, unless what lies beyond the reach is most of the loss.
std::vector<FarRow> far_rows(const Problem& problem, double reach) {
  std::vector<FarRow> far;
  double within = 0;
  double beyond = 0;
  for (Index i = 0; i < problem.rows(); ++i) {
    const double target = problem.target[i];
    within += problem.cost[i] * std::min(std::abs(target), reach);
    if (std::abs(target) <= reach) continue;
    beyond += problem.cost[i] * (std::abs(target) - reach);
    far.push_back({i, target, std::copysign(1.0, target)});
  }
  if (beyond <= within) far.clear();
  return far;
}

// With what is left of the steps.
void go_on(const Problem& problem, double nonzeros, Options options, Iterate& iterate) {
  const Index taken = iterate.report.steps;
  options.max_steps -= taken;
  iterate.report.steps = 0;
  solve(problem, nonzeros, options, iterate);
  iterate.report.steps += taken;
}

}  // namespace

void solve_with_far_targets(Problem& problem, double nonzeros, const Options& options,
                            Iterate& iterate) {
  if (problem.classifies || problem.largest_dual() > 1)
    return solve(problem, nonzeros, options, iterate);
  const double reach = reach_of(problem);
  std::vector<FarRow> far = far_rows(problem, reach);
  bool solved = true;
  for (int round = 0; round < kMostRounds && solved && !far.empty(); ++round) {
    for (const FarRow& each : far) problem.target[each.row] = each.side * reach;
    go_on(problem, nonzeros, options, iterate);
    solved = iterate.report.status == Status::optimal;
    const Vector residuals = problem.residuals(iterate.model);
    for (const FarRow& each : far) problem.target[each.row] = each.target;
    const auto is_reached = [&](const FarRow& each) {
      return each.side * residuals[each.row] < problem.epsilon + reach / 2;
    };
    if (std::erase_if(far, is_reached) == 0) break;
  }
  for (const FarRow& each : far) iterate.duals[each.row] = each.side;
  if (solved) return go_on(problem, nonzeros, options, iterate);
  const Certificate proof =
      certify(problem, *make_hinge_loss(problem), iterate.model, iterate.duals);
  conclude(problem, proof, 0, iterate.report.status, iterate);
}

}  // namespace widemargin::linear
