#include "qp/solve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "qp/descent.h"
#include "qp/recheck.h"
#include "qp/separation.h"
#include "qp/summary.h"

namespace widemargin::qp {
namespace {

// A smaller problem is solved in float64 sooner than a float32 solution is rechecked.
constexpr Index kLeastFloat32Size = 200;
// Doubts know nothing of underflow, so float32 must stay well clear of it.
constexpr double kLeastFloat32Input = 1e-12;
constexpr double kLargestFloat32Input = 1e8;
// Each descent starts from rechecked gradients, so its own rounding is that of a small correction.
constexpr int kFloat32Descents = 2;
constexpr int kMostDescents = 8;
// The report is no place for a pass over all support vectors, unless it would be this far out.
constexpr double kObjectiveError = 1e-4;

bool starts_in_float32(const Run& run) {
  const State& state = run.state;
  if (!run.source.traits().wants_float32) return false;
  if (state.size() < kLeastFloat32Size && !run.options.overrides.float32) return false;
  double largest = std::max(state.target_scale(), state.epsilon());
  state.for_each_nonzero(state.size(),
                         [&](Index p) { largest = std::max(largest, std::abs(state[p].value)); });
  return largest > kLeastFloat32Input && largest < kLargestFloat32Input;
}

bool is_limit(Status status) { return status == Status::max_iter || status == Status::max_time; }

bool within_tolerance(const State& state) {
  const GroupExtremes extremes = state.extremes(state.size());
  return extremes.violation() <= state.tolerance(extremes);
}

Status optimise(Run& run) {
  const double objective_error = std::min(kObjectiveError, run.state.nominal_tolerance() / 10);
  bool float32 = starts_in_float32(run);
  for (int descents = 1;; ++descents) {
    const Status status = float32 ? descend<float>(run) : descend<double>(run);
    if (!run.gradient_known) return status;
    if (!float32 && (status == Status::unbounded || status == Status::no_margin)) {
      recheck_violators(run);
      return status;
    }
    recheck_extremes(run);
    if (within_tolerance(run.state)) recheck_objective(run, objective_error);
    if (within_tolerance(run.state)) return Status::optimal;
    if (is_limit(status) || (!float32 && status == Status::stalled)) return status;
    if (descents == kMostDescents) return Status::imprecise;
    recheck_violators(run);
    float32 = float32 && status == Status::optimal && descents < kFloat32Descents;
  }
}

// A violation within the tolerance proves nothing if rounding is larger still.
Status judge(const Run& run, Status status) {
  if (!run.gradient_known || is_limit(status) || status == Status::unbounded) return status;
  const State& state = run.state;
  const GroupExtremes extremes = state.extremes(state.size());
  if (status == Status::no_margin || has_no_margin(run) || state.margin(extremes) == 0)
    return Status::no_margin;
  const double noise = residual_noise(run, extremes);
  if (!(noise <= state.tolerance(extremes))) status = Status::imprecise;
  if (status == Status::optimal) return status;
  if (state.is_relative() && !(extremes.violation() + noise < state.margin(extremes))) {
    return Status::no_margin;
  }
  // Short of the optimum, a cone's rows are not fitted at all unless the violation is small.
  const bool fitted = extremes.violation() + noise < state.target_scale() / 2;
  return state.is_cone() && !fitted ? Status::unbounded : status;
}

}  // namespace

Solution solve(Problem problem, const Source& source, const Options& options, Team& team) {
  const bool wants_pilot = problem.arbitrary_start;
  Run run{State(std::move(problem), source, team.isa()), source, options, team, wants_pilot};
  const Status status = judge(run, optimise(run));
  return run.gradient_known ? summarise(run, status) : summarise_unfinished(run);
}

}  // namespace widemargin::qp
