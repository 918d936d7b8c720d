#include "qp/solve.h"

#include <algorithm>
#include <utility>

#include "qp/descent.h"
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

Precision first_precision(const Workspace& work) {
  const bool pays = work.state.size() >= kLeastFloat32Size || work.options.overrides.float32;
  const bool float32 = pays && work.source.traits().wants_float32 && fits_float32(work.state);
  return float32 ? Precision::float32 : Precision::float64;
}

Status optimise(Workspace& work) {
  const double objective_error = std::min(kObjectiveError, work.state.nominal_tolerance() / 10);
  Precision precision = first_precision(work);
  for (int descents = 1;; ++descents) {
    const Status status =
        precision == Precision::float32 ? descend<float>(work) : descend<double>(work);
    if (!work.gradient_known) return status;
    if (is_conclusive(status, precision)) {
      recheck_violators(work);
      return status;
    }
    recheck_extremes(work);
    if (is_within_tolerance(work.state)) recheck_objective(work, objective_error);
    if (const auto last = status_after(work, status, precision, descents)) return *last;
    recheck_violators(work);
    if (status != Status::optimal || descents >= kFloat32Descents) precision = Precision::float64;
  }
}

}  // namespace

Solution solve(Problem problem, const Source& source, const Options& options, Team& team) {
  const bool wants_pilot = problem.arbitrary_start;
  Workspace work{State(std::move(problem), source, team.isa()), source, options, team, wants_pilot};
  const Status status = final_status(work, optimise(work));
  return work.gradient_known ? summarise(work, status) : summarise_unfinished(work);
}

}  // namespace widemargin::qp
