#include "linear/solve.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "linear/certificate.h"
#include "linear/coordinate_descent.h"
#include "linear/lasso.h"
#include "linear/newton.h"
#include "linear/newton_system.h"
#include "linear/output_blocks.h"

namespace widemargin::linear {
namespace {

// Factorising is sure to solve the equations, so it is worth some milliseconds, or as many passes
// as conjugate gradients take on a hard system.
constexpr double kCheapCycles = 3e7;
constexpr double kPassesAHardSystem = 200;
// Ahead of Cholesky steps, descent thins out the rows, and may well finish. It gets a fraction of
// the time of a Gram matrix, and that of some factors, unless that allows next to no passes. A
// squared loss takes fewer factors than the others.
constexpr double kGramFraction = 0.07;
constexpr double kFactorsWorth = 10;
constexpr double kSquaredFactorsWorth = 2;
constexpr double kLeastPasses = 3;
// In epochs. Conjugate gradients with blocks are less sure to finish, so descent gets longer.
constexpr double kMostBeforeCholesky = 400;  // leaves room within the default max_iter
constexpr Index kMostBeforeBlocks = 800;
// With several outputs, descent leaves Newton's method the step limit divided by this.
constexpr Index kReserveDivisor = 5;
// Descent leaves tighter tolerances to Newton's method, which ends on an exact solution. It goes
// further if that would take conjugate gradients.
constexpr double kTightestBeforeCholesky = 1e-7;
constexpr double kTightestDescent = 1e-10;
// The guarantee that every fit ends. Hard problems take some hundreds of steps.
constexpr Index kOwnStepLimit = 20'000;

struct Plan {
  bool cholesky;
  Index descent_epochs;
};

// Costs are in cycles: one for each entry in a pass, and an eighth for each product in a tile.
Plan plan(const Problem& problem, double nonzeros, Method method) {
  if (problem.design.stored() == nullptr) return {true, 0};
  const Plan long_descent{false, std::numeric_limits<Index>::max()};
  if (method == Method::descent) return long_descent;
  if (method != Method::automatic) return {method == Method::cholesky, 0};
  const auto rows = static_cast<double>(problem.rows() * problem.outputs);
  const auto unknowns = static_cast<double>(problem.unknowns());
  constexpr double kCyclesAVisit = 50;
  const double pass = rows * (nonzeros + kCyclesAVisit);
  const double factor = unknowns * unknowns * unknowns / 48;
  if (problem.unknowns() > kLargestGram || factor > kCheapCycles + kPassesAHardSystem * pass) {
    return OutputBlocks::pay(problem) ? Plan{false, kMostBeforeBlocks} : long_descent;
  }
  const auto width = static_cast<double>(problem.design.width());
  const double gram = rows * std::min(width * width / 16, nonzeros * nonzeros);
  const double factors = problem.damping > 0 ? kSquaredFactorsWorth : kFactorsWorth;
  const double passes = (kGramFraction * gram + factors * factor) / pass;
  return {true, passes < kLeastPasses
                    ? 0
                    : static_cast<Index>(std::min<double>(passes, kMostBeforeCholesky))};
}

void make_feasible(const Problem& problem, const Loss& loss, Vector& duals) {
  Vector row(problem.outputs);
  for (Index i = 0; i < problem.rows(); ++i) {
    problem.design.team().check_now_and_then(i);
    for (Index m = 0; m < problem.outputs; ++m) row[m] = duals[m * problem.stride() + i];
    std::swap(row[0], row[loss.own_output(i)]);
    loss.clip(i, row);
    std::swap(row[0], row[loss.own_output(i)]);
    for (Index m = 0; m < problem.outputs; ++m) duals[m * problem.stride() + i] = row[m];
  }
}

bool is_zero(const Vector& values) {
  return std::ranges::all_of(values, [](double value) { return value == 0; });
}

// Drops what is worse than zero from the start. True if that leaves nothing to do, as the start is
// optimal or the time is up; the iterate is then concluded.
bool vet_start(const Problem& problem, const Loss& loss, const Options& options, Deadline& deadline,
               Iterate& iterate) {
  const bool cold = is_zero(iterate.model) && is_zero(iterate.duals);
  const double tol = options.tol;
  if (options.must_finish) deadline.require_progress_from(0);
  const bool owes =
      !options.must_finish && options.must_advance != nullptr && *options.must_advance;
  if (cold && !owes && !deadline.has_passed()) return false;
  if (!cold) make_feasible(problem, loss, iterate.duals);
  Certificate proof = certify(problem, loss, iterate.model, iterate.duals, tol);
  if (!cold && !proof.bounds.within(tol)) {
    const Vector no_model(iterate.model.size());
    const Vector no_duals = problem.zeros();
    const double of_zero = certify(problem, loss, no_model, no_duals).bounds.primal_objective;
    const bool bad_model = !(proof.bounds.primal_objective < of_zero);
    const bool bad_duals = !(proof.bounds.dual_objective > 0);
    if (bad_model) iterate.model = no_model;
    if (bad_duals) iterate.duals = no_duals;
    if (bad_model || bad_duals) proof = certify(problem, loss, iterate.model, iterate.duals);
  }
  if (!proof.bounds.within(tol)) {
    if (owes && options.must_advance->exchange(false))
      deadline.require_progress_from(proof.bounds.gap());
    if (!deadline.has_passed()) return false;
  }
  conclude(problem, proof, tol, Status::max_time, iterate);
  return true;
}

void solve_l1(const Problem& problem, const Loss& loss, const Options& options, Deadline& deadline,
              Iterate& iterate) {
  // Start from the best intercept. At zero, the gradient of unbalanced classes would only point to
  // the most common columns.
  const double constant = problem.design.constant();
  if (constant > 0 && is_zero(iterate.model)) {
    const double cost = std::accumulate(problem.cost.begin(), problem.cost.end(), 0.0);
    const double slope = 2 * constant * dot(problem.cost, problem.target);
    const double l1_weight = problem.free_intercept ? 0 : 1;
    iterate.model.back() = best_weight(0, slope, l1_weight, 2 * squared(constant) * cost);
  }
  const bool gram = options.method == Method::automatic || options.method == Method::cholesky;
  solve_by_newton(problem, loss, *make_l1_penalty(problem, gram), options, deadline, iterate);
}

void solve_l2(const Problem& problem, const Loss& loss, double nonzeros, const Options& options,
              Deadline& deadline, Iterate& iterate) {
  const auto [cholesky, planned] = plan(problem, nonzeros, options.method);
  const Index reserve = problem.outputs > 1 ? options.max_steps / kReserveDivisor : 0;
  const Index epochs = std::min(planned, (options.max_steps - reserve) * problem.outputs);
  const double goal = std::max(options.tol, cholesky ? kTightestBeforeCholesky : kTightestDescent);
  const bool reached =
      epochs > 0 && solve_by_coordinate_descent(problem, loss, goal, epochs, deadline, iterate);
  if (reached && options.tol >= std::max(goal, kTightTolerance)) return;
  if (epochs > 0 && deadline.has_passed()) {  // spares Newton's method its arrays
    const Certificate proof = certify(problem, loss, iterate.model, iterate.duals);
    return conclude(problem, proof, options.tol, Status::max_time, iterate);
  }
  auto system = problem.design.own_system(problem);
  if (!system) system = cholesky ? make_cholesky_system(problem) : make_iterative_system(problem);
  solve_by_newton(problem, loss, *make_l2_penalty(problem, std::move(system)), options, deadline,
                  iterate);
}

}  // namespace

std::unique_ptr<NewtonSystem> Design::own_system(const Problem& /*problem*/) const {
  return nullptr;
}

void solve(const Problem& problem, double nonzeros, Options options, Iterate& iterate) {
  const bool own_limit = options.max_steps > kOwnStepLimit;
  if (own_limit) options.max_steps = kOwnStepLimit;
  const auto loss = problem.outputs == 1 ? make_hinge_loss(problem) : make_simplex_loss(problem);
  Deadline deadline(problem.design.team());
  if (vet_start(problem, *loss, options, deadline, iterate)) return;
  if (problem.l1) {
    solve_l1(problem, *loss, options, deadline, iterate);
  } else {
    solve_l2(problem, *loss, nonzeros, options, deadline, iterate);
  }
  Status& status = iterate.report.status;
  if (own_limit && status == Status::max_iter) status = Status::stalled;
}

}  // namespace widemargin::linear
