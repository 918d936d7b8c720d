#include "linear/working_sets.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linear/certificate.h"
#include "linear/newton.h"
#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// A set has room for this many newcomers, or for a multiple of the weights in use.
constexpr Index kLeastNewcomers = 512;
constexpr Index kNewcomersAWeight = 2;
// A newcomer's dual weight is at least this. Those near 1 may pass it once the others have moved.
constexpr double kLeastDualWeight = 0.5;
// A copy pays if the data has this many times its columns.
constexpr Index kLeastNarrowing = 4;
// A set is solved to this fraction of the gap, within these fractions of the objective and of tol.
constexpr double kGapFraction = 0.01;
constexpr double kLoosest = 0.02;
constexpr double kTightest = 0.9;

void solve_directly(const Problem& problem, const Loss& loss, const Options& options,
                    Deadline& deadline, Iterate& iterate) {
  const bool gram = options.method == Method::automatic || options.method == Method::cholesky;
  solve_by_newton(problem, loss, *make_l1_penalty(problem, gram), options, deadline, iterate);
}

// They ascend, and the constant is not among them.
std::vector<Index> choose_columns(const Vector& model, const Vector& dual_weights) {
  std::vector<Index> chosen;
  std::vector<std::pair<double, Index>> waiting;
  for (Index j = 0; j + 1 < std::ssize(model); ++j) {
    if (model[j] != 0) {
      chosen.push_back(j);
    } else if (std::abs(dual_weights[j]) > kLeastDualWeight) {
      waiting.emplace_back(-std::abs(dual_weights[j]), j);
    }
  }
  const Index room = std::max(kLeastNewcomers, kNewcomersAWeight * std::ssize(chosen));
  const auto end = waiting.begin() + std::min(room, std::ssize(waiting));
  std::ranges::nth_element(waiting, end);
  for (auto at = waiting.begin(); at != end; ++at) chosen.push_back(at->second);
  std::ranges::sort(chosen);
  return chosen;
}

// Solves on some columns, and leaves the other weights at zero.
void solve_on(const std::vector<Index>& columns, const Problem& problem, const Options& options,
              Deadline deadline, ColumnCopy& copy, Iterate& iterate) {
  const StoredDesign design = problem.design.stored()->take_columns(columns, copy);
  const Problem part = problem.on(design);
  Iterate narrow{{}, std::move(iterate.duals), iterate.report};
  for (const Index j : columns) narrow.model.push_back(iterate.model[j]);
  narrow.model.push_back(iterate.model.back());
  solve_directly(part, *make_hinge_loss(part), options, deadline, narrow);
  for (Index k = 0; k < std::ssize(columns); ++k) iterate.model[columns[k]] = narrow.model[k];
  iterate.model.back() = narrow.model.back();
  iterate.duals = std::move(narrow.duals);
  iterate.report = narrow.report;
}

// True if the sets reach the tolerance.
bool solve_by_sets(const Problem& problem, const Loss& loss, const Options& options,
                   Deadline& deadline, Iterate& iterate) {
  // The first set is chosen by the loss's gradient at the start, whatever duals came with it.
  Vector gradient = problem.residuals(iterate.model);
  for (Index i = 0; i < problem.rows(); ++i) loss.project(i, 0, std::span(&gradient[i], 1));
  std::vector<Index> columns = choose_columns(iterate.model, problem.dual_weights(gradient));
  ColumnCopy copy;
  Options inner = options;
  for (double tol = kLoosest; kLeastNarrowing * std::ssize(columns) < problem.design.width();) {
    const Index steps = iterate.report.steps;
    inner.tol = std::max(tol, kTightest * options.tol);
    solve_on(columns, problem, inner, deadline, copy, iterate);
    if (iterate.report.status != Status::optimal) break;
    const Certificate proof = certify(problem, loss, iterate.model, iterate.duals);
    const Bounds& bounds = proof.bounds;
    deadline.note_gap(bounds.gap());
    if (bounds.within(options.tol) &&
        (inner.tol < kTightTolerance || options.tol >= kTightTolerance)) {
      conclude(problem, proof, options.tol, Status::optimal, iterate);
      return true;
    }
    const double before = std::exchange(
        tol, std::min(tol / 4, kGapFraction * bounds.gap() / bounds.primal_objective));
    const bool is_stuck = iterate.report.steps == steps && !(before > options.tol);
    if (is_stuck || deadline.has_passed()) break;
    columns = choose_columns(iterate.model, proof.dual_weights);
  }
  return false;
}

}  // namespace

void solve_l1(const Problem& problem, const Loss& loss, const Options& options, Deadline& deadline,
              Iterate& iterate) {
  const bool is_wide = problem.design.width() > kLeastNarrowing * kLeastNewcomers;
  if (is_wide && solve_by_sets(problem, loss, options, deadline, iterate)) return;
  solve_directly(problem, loss, options, deadline, iterate);
}

}  // namespace widemargin::linear
