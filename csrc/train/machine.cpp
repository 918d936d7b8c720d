#include "train/machine.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <functional>
#include <span>
#include <stdexcept>
#include <utility>

#include "base/passes.h"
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
constexpr Index kPosedBetweenChecks = 64 * kPassGrain;

// Ends the posing of a problem that there is no time to take a step on.
struct NoTimeToStart : std::exception {};

using Examples = std::span<const Example>;

// The primal weight of one row's loss, C w, which may be infinite.
qp::Variable one_sided(const Example& example, double target, double bound, bool positive) {
  return {example.sample, target, choose(positive, 0, -bound), choose(positive, bound, 0),
          example.start};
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
  Adapter(const Machine& machine, Array<Example> examples, const Source& source,
          const qp::Options& options, Team& team)
      : machine_(machine),
        examples_(std::move(examples)),
        source_(source),
        options_(options),
        team_(team) {
    // An earlier solution is worth keeping, and a loop of resumed fits must advance.
    may_give_up_ = std::ssize(examples_) >= kLeastLongSetUp && options.checkpoints == nullptr &&
                   start_size() == 0;
    if (may_give_up_) began_ = team.elapsed_seconds();
    problem_.tolerance = machine.tol;
  }

  DecisionFunction c_svc() {
    pose([&](const Example& e, bool) {
      return one_sided(e, e.target, machine_.C * e.weight, e.target > 0);
    });
    qp::make_feasible(problem_, 0, 0, team_);
    qp::Solution solution = solve();
    return finish(solution, -solution.multiplier[0]);
  }

  DecisionFunction epsilon_svr() {
    const double middle = middle_ = middle_target(examples_);
    problem_.epsilon = machine_.epsilon;
    pose([&](const Example& e, bool) {
      const double bound = machine_.C * e.weight;
      return qp::Variable{e.sample, e.target - middle, -bound, bound, e.start};
    });
    qp::make_feasible(problem_, 0, 0, team_);
    qp::Solution solution = solve();
    return finish(solution, middle - solution.multiplier[0], machine_.epsilon);
  }

  DecisionFunction nu_svr() {
    const double middle = middle_ = middle_target(examples_);
    problem_.groups = 2;
    problem_.two_per_sample = true;
    pose([&](const Example& e, bool is_second) {
      qp::Variable v = one_sided(e, e.target - middle, machine_.C * e.weight, !is_second);
      v.group = is_second ? 1 : 0;
      return v;
    });
    fix_sums(machine_.C * machine_.nu * total(&Example::weight) / 2);
    qp::Solution solution = solve();
    const auto [above, below] = solution.multiplier;
    return finish(solution, middle - (above + below) / 2, std::max((below - above) / 2, 0.0));
  }

  DecisionFunction one_class() {
    // The solution is in proportion to the weights. Tiny ones are scaled up, as the solver squares
    // them, and by a power of two, which is exact.
    const double sum = machine_.nu * total(&Example::weight);
    const double unit = sum < kTinySum ? std::ldexp(1, std::ilogb(sum)) : 1;
    problem_.tolerance *= std::min(1.0, sum) / unit;
    pose([&](const Example& e, bool) {
      qp::Variable v = one_sided(e, 0, e.weight / unit, true);
      v.value /= unit;
      return v;
    });
    fix_sums(sum / unit);
    qp::Solution solution = solve();
    divide(solution, 1 / unit);
    // With this multiplier, only rows at their bound can be outliers: at most a fraction nu.
    return finish(solution, -solution.safe_multiplier * unit);
  }

  DecisionFunction nu_svc() {
    // The model is the same at any scale of the weights, so they are brought to a mean of 1.
    const double unit = total(&Example::weight) / static_cast<double>(examples_.size());
    const auto weight_of = [&](double side) {
      return total([=](const Example& e) { return e.target == side ? e.weight : 0; }) / unit;
    };
    const double positive = weight_of(1);
    const double negative = weight_of(-1);
    // Callers refuse an infeasible nu, but a calibration fold may fall just short of a feasible
    // one.
    const double sum = std::min({machine_.nu * (positive + negative) / 2, positive, negative});
    const double earlier = start_size() / 2;
    problem_.groups = 2;
    problem_.relative_to_margin = true;
    pose([&](const Example& e, bool) {
      qp::Variable v = one_sided(e, 0, e.weight / unit, e.target > 0);
      v.group = e.target > 0 ? 0 : 1;
      v.value *= earlier > 0 ? sum / earlier : 0;
      return v;
    });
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
  template <class Term>
  [[nodiscard]] double total(const Term& term) const {
    return sum_over(std::ssize(examples_), team_,
                    [&](Index t) { return std::invoke(term, examples_[t]); });
  }

  [[nodiscard]] double start_size() const {
    return total([](const Example& e) { return std::abs(e.start); });
  }

  // make(example, is_second) gives an example's variable, or each of its two.
  template <class Make>
  void pose(const Make& make) {
    const Index shift = problem_.two_per_sample ? 1 : 0;
    Array<qp::Variable>& variables = problem_.variables;
    variables.resize(examples_.size() << shift);
    for (Index first = 0; first < std::ssize(variables); first += kPosedBetweenChecks) {
      check_time();
      const Index count = std::min(kPosedBetweenChecks, std::ssize(variables) - first);
      for_each_index(count, team_, [&](Index k) {
        variables[first + k] = make(examples_[(first + k) >> shift], ((first + k) & shift) != 0);
      });
    }
  }

  void check_time() const {
    if (!may_give_up_) return;
    const double still_needed = kSolverSetUpFactor * (team_.elapsed_seconds() - began_);
    if (team_.out_of_time() || qp::is_past_grace(team_, still_needed)) throw NoTimeToStart();
  }

  // A second group gets the opposite sum.
  void fix_sums(double sum) {
    problem_.arbitrary_start = start_size() == 0;
    for (int group = 0; group < problem_.groups; ++group) {
      qp::make_feasible(problem_, group, group == 0 ? sum : -sum, team_);
    }
  }

  qp::Solution solve() {
    check_time();
    examples_ = Array<Example>();  // the problem has all that is needed of them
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
  Array<Example> examples_;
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

DecisionFunction train_one(const Machine& machine, Array<Example> examples, const Source& source,
                           const qp::Options& options, Team& team) {
  Adapter adapter(machine, std::move(examples), source, options, team);
  try {
    return pose_and_solve(adapter, machine.kind);
  } catch (const NoTimeToStart&) {
    return adapter.unstarted();
  }
}

}  // namespace widemargin
