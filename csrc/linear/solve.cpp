#include "linear/solve.h"

#include <algorithm>
#include <cmath>

#include "linear/certificate.h"
#include "linear/coordinate_descent.h"
#include "linear/newton.h"

namespace widemargin::linear {
namespace {

// Factorising is sure to solve the equations, so it is worth some milliseconds, or as many passes
// as conjugate gradients take on a hard system.
constexpr double kCheapCycles = 3e7;
constexpr double kPassesAHardSystem = 200;
// Ahead of Cholesky steps, descent only thins out the rows. It gets a fraction of the time that a
// Gram matrix and some factors take, unless that allows next to no passes.
constexpr double kFactorsSaved = 10;
constexpr double kDescentFraction = 0.07;
constexpr double kLeastPasses = 3;
constexpr double kMostPasses = 300;
// Descent leaves tighter tolerances to Newton's method, which ends on an exact solution.
constexpr double kTightestDescent = 1e-7;
// The guarantee that every fit ends. Hard problems take some hundreds of steps.
constexpr Index kOwnStepLimit = 20'000;

struct Plan {
  bool cholesky;
  Index descent_steps;
};

// Costs are in cycles: one for each entry in a pass, and an eighth for each product in a tile.
Plan plan(const Problem& problem, double nonzeros, Method method) {
  if (problem.design.stored() == nullptr) return {true, 0};
  const auto most_passes = static_cast<Index>(kMostPasses);
  if (method == Method::descent) return {false, most_passes};
  if (method != Method::automatic) return {method == Method::cholesky, 0};
  const auto rows = static_cast<double>(problem.rows() * problem.outputs);
  const auto unknowns = static_cast<double>(problem.unknowns());
  constexpr double kCyclesAVisit = 50;
  const double pass = rows * (nonzeros + kCyclesAVisit);
  const double factor = unknowns * unknowns * unknowns / 48;
  if (problem.unknowns() > kLargestGram || factor > kCheapCycles + kPassesAHardSystem * pass) {
    return {false, most_passes};
  }
  const auto width = static_cast<double>(problem.design.width());
  const double gram = rows * std::min(width * width / 16, nonzeros * nonzeros);
  const double passes = kDescentFraction * (gram + kFactorsSaved * factor) / pass;
  return {true, passes < kLeastPasses ? 0 : static_cast<Index>(std::min(passes, kMostPasses))};
}

void make_feasible(const Problem& problem, const Loss& loss, Vector& duals) {
  Vector row(problem.outputs);
  for (Index i = 0; i < problem.rows(); ++i) {
    for (Index m = 0; m < problem.outputs; ++m) row[m] = duals[m * problem.stride() + i];
    loss.clip(i, row);
    for (Index m = 0; m < problem.outputs; ++m) duals[m * problem.stride() + i] = row[m];
  }
}

// True if the start is optimal as it stands, and is concluded.
bool vet_start(const Problem& problem, const Loss& loss, double tol, Iterate& iterate) {
  const auto is_zero = [](double value) { return value == 0; };
  if (std::ranges::all_of(iterate.model, is_zero) && std::ranges::all_of(iterate.duals, is_zero)) {
    return false;
  }
  make_feasible(problem, loss, iterate.duals);
  const Certificate proof = certify(problem, loss, iterate.model, iterate.duals);
  if (proof.bounds.within(tol)) {
    conclude(problem, proof, tol, Status::optimal, iterate);
    return true;
  }
  const Vector no_model(iterate.model.size());
  const Vector no_duals(iterate.duals.size());
  if (!(proof.bounds.primal_objective <
        certify(problem, loss, no_model, no_duals).bounds.primal_objective)) {
    iterate.model = no_model;
  }
  if (!(proof.bounds.dual_objective > 0)) iterate.duals = no_duals;
  return false;
}

}  // namespace

void solve(const Problem& problem, double nonzeros, Options options, Iterate& iterate) {
  const bool own_limit = options.max_steps > kOwnStepLimit;
  if (own_limit) options.max_steps = kOwnStepLimit;
  const auto loss = problem.outputs == 1 ? make_hinge_loss(problem) : make_simplex_loss(problem);
  if (vet_start(problem, *loss, options.tol, iterate)) return;
  if (problem.l1) {
    const bool gram = options.method == Method::automatic || options.method == Method::cholesky;
    solve_by_newton(problem, *loss, *make_l1_penalty(problem, gram), options, iterate);
  } else {
    const auto [cholesky, passes] = plan(problem, nonzeros, options.method);
    const Index steps = std::min(passes, options.max_steps);
    const double goal = std::max(options.tol, kTightestDescent);
    const bool reached =
        steps > 0 && solve_by_coordinate_descent(problem, *loss, goal, steps, iterate);
    if (reached && goal == options.tol) return;
    auto system = cholesky ? make_cholesky_system(problem) : make_iterative_system(problem);
    solve_by_newton(problem, *loss, *make_l2_penalty(problem, std::move(system)), options, iterate);
  }
  Status& status = iterate.report.status;
  if (own_limit && status == Status::max_iter) status = Status::stalled;
}

}  // namespace widemargin::linear
