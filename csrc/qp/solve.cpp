#include "qp/solve.h"

#include <algorithm>
#include <utility>

#include "qp/checkpoint.h"
#include "qp/descent.h"
#include "qp/pilot.h"
#include "qp/recheck.h"
#include "qp/rounding.h"
#include "qp/stopping.h"
#include "qp/summary.h"

namespace widemargin::qp {
namespace {

// A smaller problem is solved in float64 sooner than a float32 solution is rechecked.
constexpr Index kLeastFloat32Size = 200;
// Each descent starts from rechecked gradients, so its own rounding is that of a small correction.
constexpr int kFloat32Descents = 2;
// Recomputing the objective takes a pass over all support vectors, so the report's value is
// recomputed only if its relative error could exceed this.
constexpr double kObjectiveError = 1e-4;
// A smaller problem is seldom seen unfinished.
constexpr Index kLeastMeteredSize = 2000;

Precision first_precision(const Workspace& work) {
  const bool pays = work.state.size() >= kLeastFloat32Size || work.options.overrides.float32;
  const bool float32 = pays && work.source.traits().wants_float32 && fits_float32(work.state);
  return float32 ? Precision::float32 : Precision::float64;
}

Status optimise(Workspace& work) {
  const double objective_error = std::min(kObjectiveError, work.state.nominal_tolerance() / 10);
  for (;;) {
    const bool float32 = work.precision == Precision::float32;
    const Status status = float32 ? descend<float>(work) : descend<double>(work);
    if (!work.is_gradient_known()) return Status::max_time;
    if (is_conclusive(status, work.precision)) {
      recheck_violators(work);
      return status;
    }
    if (!recheck_extremes(work)) return Status::max_time;
    const bool reports = work.options.wants_objectives && is_within_tolerance(work.state);
    if (reports && !recheck_objective(work, objective_error)) return Status::max_time;
    if (const auto last = status_after(work, status)) return *last;
    if (!recheck_violators(work)) return Status::max_time;
    if (status != Status::optimal || work.descent >= kFloat32Descents)
      work.precision = Precision::float64;
    ++work.descent;
    work.descent_steps = 0;
  }
}

}  // namespace

Solution solve(Problem problem, const Source& source, const Options& options, Team& team) {
  const bool arbitrary_start = problem.arbitrary_start;
  Checkpoints* checkpoints = options.checkpoints;
  const std::uint64_t key = checkpoints != nullptr ? checkpoints->key_of(problem, source, team) : 0;
  const bool is_long = std::ssize(problem.variables) >= kLeastMeteredSize;
  Workspace work{State(std::move(problem), source, team), source, options, team,
                 ProgressMeter(is_long ? &team : nullptr)};
  work.wants_pilot = wants_pilot(work, arbitrary_start);
  work.precision = first_precision(work);
  if (checkpoints != nullptr) checkpoints->resume(key, work);
  const Status status = final_status(work, optimise(work));
  if (checkpoints != nullptr) checkpoints->record(key, work, status);
  return work.is_gradient_known() ? summarise(work, status) : summarise_unfinished(work);
}

}  // namespace widemargin::qp
