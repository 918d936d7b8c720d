// Every rule by which the solver stops, in the order in which they are tried.
//
//   StoppingRules      ends a descent, judging by its own gradient
//   status_after       accepts that end once the gradient is rechecked, or asks for another descent
//   final_status       withdraws a claim that float64's own rounding does not support
#pragma once

#include <optional>

#include "qp/rounding.h"
#include "qp/workspace.h"

namespace widemargin::qp {

class StoppingRules {
 public:
  StoppingRules(Workspace& work, const DescentError& error);

  // The violation that the descent aims for: a little under the tolerance, to allow for rounding.
  [[nodiscard]] double aim(const GroupExtremes& extremes) const;
  [[nodiscard]] Index steps_left() const;

  // A round lowered the objective by `fall`. The first `active` gradients are up to date.
  void note_round(double fall, Index active);

  // Whether a round has shown that there is no solution.
  [[nodiscard]] bool has_proof() const { return proven_.has_value(); }

  [[nodiscard]] std::optional<Status> reason_to_stop(const GroupExtremes& extremes);

 private:
  [[nodiscard]] bool is_float32() const { return work_.precision == Precision::float32; }
  [[nodiscard]] bool has_met_aim(const GroupExtremes& extremes);
  [[nodiscard]] bool is_out_of_time() const;
  [[nodiscard]] bool is_lost_in_rounding(const GroupExtremes& extremes) const;

  Workspace& work_;
  const DescentError& error_;
  Index step_limit_;

  double reserve_ = 0;  // the part of the tolerance that float64's own error takes
  int idle_rounds_ = 0;
  std::optional<Status> proven_;  // unbounded or no_margin
};

// Whether a pass over many terms must be given up, as it has run too far past max_time.
bool is_past_grace(const Team& team, double seconds_ahead = 0);

bool is_within_tolerance(const State& state);

// Whether a descent's status stands without a look at the violation: there is no solution.
bool is_conclusive(Status status, Precision precision);

// The status of the solve after its latest descent ended in `status`, or none to go on.
std::optional<Status> status_after(const Workspace& work, Status status);

Status final_status(const Workspace& work, Status status);

// In a cone problem, any w that fits every row is at least this long, since
// t'b - epsilon |b|_1 <= |w| sqrt(b'Kb) for each feasible b.
double norm_bound(const State& state, Index active);

}  // namespace widemargin::qp
