#include "train/machine.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <span>
#include <stdexcept>
#include <utility>

#include "qp/solve.h"
#include "qp/start.h"
#include "qp/stopping.h"
#include "train/train.h"

namespace widemargin {
namespace {

constexpr double kTinySum = 1e-6;
// From this many examples, setting up takes long enough to break a time limit by itself.
constexpr Index kLeastLongSetUp = 500'000;
// The solver's own set-up and summary take about this many times as long as posing the problem.
constexpr double kSolverSetUpFactor = 2;

// Ends the posing of a problem that there is no time to take a step on.
struct NoTimeToStart : std::exception {};

using Examples = std::span<const Example>;

// The primal weight of one row's loss, C w, which may be infinite.
qp::Variable one_sided(const Example& example, double target, double bound, bool positive) {
  return {example.sample, target, choose(positive, 0, -bound), choose(positive, bound, 0),
          example.start};
}

template <class Select>
double total_weight(Examples examples, const Select& select) {
  double sum = 0;
  for (const Example& example : examples) sum += select(example) ? example.weight : 0;
  return sum;
}

double total_weight(Examples examples) {
  return total_weight(examples, [](const Example&) { return true; });
}

// A shift of the targets moves only the intercept, and centred ones keep their digits.
double middle_target(Examples examples) {
  std::vector<double> targets(examples.size());
  std::ranges::transform(examples, targets.begin(), &Example::target);
  const auto middle = targets.begin() + std::ssize(targets) / 2;
  std::ranges::nth_element(targets, middle);
  return *middle;
}

class Adapter {
 public:
  Adapter(const Machine& machine, std::vector<Example> examples, const Source& source,
          const qp::Options& options, Team& team)
      : machine_(machine),
        examples_(std::move(examples)),
        source_(source),
        options_(options),
        team_(team) {
    // An earlier solution is worth keeping, and a loop of resumed fits must advance.
    may_give_up_ =
        std::ssize(examples_) >= kLeastLongSetUp && options.checkpoints == nullptr && is_cold();
    if (may_give_up_) began_ = team.elapsed_seconds();
    problem_.tolerance = machine.tol;
    problem_.variables.reserve(examples_.size() * (machine.kind == MachineKind::nu_svr ? 2 : 1));
  }

  DecisionFunction c_svc() {
    for (const Example& e : examples_) {
      check_now_and_then(e.sample);
      problem_.variables.push_back(one_sided(e, e.target, machine_.C * e.weight, e.target > 0));
    }
    qp::make_feasible(problem_, 0, 0, team_);
    qp::Solution solution = solve();
    return finish(solution, -solution.multiplier[0]);
  }

  DecisionFunction epsilon_svr() {
    const double middle = middle_ = middle_target(examples_);
    problem_.epsilon = machine_.epsilon;
    for (const Example& e : examples_) {
      check_now_and_then(e.sample);
      const double bound = machine_.C * e.weight;
      problem_.variables.push_back({e.sample, e.target - middle, -bound, bound, e.start});
    }
    qp::make_feasible(problem_, 0, 0, team_);
    qp::Solution solution = solve();
    return finish(solution, middle - solution.multiplier[0], machine_.epsilon);
  }

  DecisionFunction nu_svr() {
    const double middle = middle_ = middle_target(examples_);
    problem_.groups = 2;
    problem_.two_per_sample = true;
    for (const Example& e : examples_) {
      check_now_and_then(e.sample);
      for (const bool positive : {true, false}) {
        problem_.variables.push_back(
            one_sided(e, e.target - middle, machine_.C * e.weight, positive));
        problem_.variables.back().group = positive ? 0 : 1;
      }
    }
    fix_sums(machine_.C * machine_.nu * total_weight(examples_) / 2);
    qp::Solution solution = solve();
    const auto [above, below] = solution.multiplier;
    return finish(solution, middle - (above + below) / 2, std::max((below - above) / 2, 0.0));
  }

  DecisionFunction one_class() {
    // The solution is in proportion to the weights. Tiny ones are scaled up, as the solver squares
    // them, and by a power of two, which is exact.
    const double sum = machine_.nu * total_weight(examples_);
    const double unit = sum < kTinySum ? std::ldexp(1, std::ilogb(sum)) : 1;
    problem_.tolerance *= std::min(1.0, sum) / unit;
    for (const Example& e : examples_) {
      check_now_and_then(e.sample);
      problem_.variables.push_back(one_sided(e, 0, e.weight / unit, true));
      problem_.variables.back().value /= unit;
    }
    fix_sums(sum / unit);
    qp::Solution solution = solve();
    divide(solution, 1 / unit);
    // With this multiplier, only rows at their bound can be outliers: at most a fraction nu.
    return finish(solution, -solution.safe_multiplier * unit);
  }

  DecisionFunction nu_svc() {
    // The model is the same at any scale of the weights, so they are brought to a mean of 1.
    const double unit = total_weight(examples_) / static_cast<double>(examples_.size());
    const double positive =
        total_weight(examples_, [](const Example& e) { return e.target > 0; }) / unit;
    const double negative =
        total_weight(examples_, [](const Example& e) { return e.target < 0; }) / unit;
    // Callers refuse an infeasible nu, but a calibration fold may fall just short of a feasible
    // one.
    const double sum = std::min({machine_.nu * (positive + negative) / 2, positive, negative});
    double earlier = 0;
    for (const Example& e : examples_) earlier += std::abs(e.start) / 2;
    problem_.groups = 2;
    problem_.relative_to_margin = true;
    for (const Example& e : examples_) {
      check_now_and_then(e.sample);
      problem_.variables.push_back(one_sided(e, 0, e.weight / unit, e.target > 0));
      problem_.variables.back().group = e.target > 0 ? 0 : 1;
      problem_.variables.back().value *= earlier > 0 ? sum / earlier : 0;
    }
    fix_sums(sum);
    qp::Solution solution = solve();
    rescale_to_unit_margin(solution, 2 * sum);
    return finish(solution,
                  -(solution.multiplier[0] + solution.multiplier[1]) / 2 / solution.margin);
  }

  [[nodiscard]] DecisionFunction unstarted() const {
    return {{}, middle_, {}, machine_.epsilon, unstarted_report(), {}};
  }

 private:
  [[nodiscard]] bool is_cold() const {
    return std::ranges::all_of(examples_, [](const Example& e) { return e.start == 0; });
  }

  void check_now_and_then(Index row) {
    team_.check_now_and_then(row);
    if (may_give_up_ && row % 1024 == 0) check_time();
  }

  void check_time() const {
    if (!may_give_up_) return;
    const double still_needed = kSolverSetUpFactor * (team_.elapsed_seconds() - began_);
    if (team_.out_of_time() || qp::is_past_grace(team_, still_needed)) throw NoTimeToStart();
  }

  // A second group gets the opposite sum.
  void fix_sums(double sum) {
    problem_.arbitrary_start = is_cold();
    for (int group = 0; group < problem_.groups; ++group) {
      qp::make_feasible(problem_, group, group == 0 ? sum : -sum, team_);
    }
  }

  qp::Solution solve() {
    check_time();
    examples_ = std::vector<Example>();  // the problem has all that is needed of them
    return qp::solve(std::move(problem_), source_, options_, team_);
  }

  // The coefficients and their report, in a problem without targets.
  static void divide(qp::Solution& solution, double by) {
    for (double& weight : solution.expansion.weights) weight /= by;
    Report& report = solution.report;
    report.kkt_violation /= by;
    for (double* square : {&report.squared_norm, &report.duality_gap, &report.dual_objective,
                           &report.primal_objective}) {
      *square = *square / by / by;
    }
  }

  // The result, report included, is that of c_svc with C = 1 / margin.
  static void rescale_to_unit_margin(qp::Solution& solution, double total) {
    divide(solution, solution.margin);
    Report& report = solution.report;
    report.dual_objective = total / solution.margin - report.squared_norm / 2;
    report.primal_objective = report.dual_objective + report.duality_gap;
  }

  DecisionFunction finish(qp::Solution& solution, double intercept, double epsilon = 0) const {
    intercept -= source_.lost_constant(solution.expansion);
    return {
        std::move(solution.expansion), intercept, {}, epsilon, solution.report, solution.counters};
  }

  const Machine& machine_;
  std::vector<Example> examples_;
  const Source& source_;
  const qp::Options& options_;
  Team& team_;
  qp::Problem problem_;
  bool may_give_up_ = false;
  double began_ = 0;
  double middle_ = 0;  // of a regression's targets
};

DecisionFunction pose_and_solve(Adapter& adapter, MachineKind kind) {
  switch (kind) {
    case MachineKind::c_svc:
      return adapter.c_svc();
    case MachineKind::nu_svc:
      return adapter.nu_svc();
    case MachineKind::epsilon_svr:
      return adapter.epsilon_svr();
    case MachineKind::nu_svr:
      return adapter.nu_svr();
    case MachineKind::one_class:
      return adapter.one_class();
  }
  throw std::invalid_argument("Unknown machine.");
}

}  // namespace

DecisionFunction train_one(const Machine& machine, std::vector<Example> examples,
                           const Source& source, const qp::Options& options, Team& team) {
  Adapter adapter(machine, std::move(examples), source, options, team);
  try {
    return pose_and_solve(adapter, machine.kind);
  } catch (const NoTimeToStart&) {
    return adapter.unstarted();
  }
}

}  // namespace widemargin
