// The fraction of a solve that is done, for a progress bar. Work is counted in kernel values.
#pragma once

#include "base/team.h"
#include "qp/state.h"

namespace widemargin::qp {

class ProgressMeter {
 public:
  // Tells `team` while it lives, if there is one. The fraction never falls, nor reaches 1.
  explicit ProgressMeter(Team* team = nullptr) : team_(team) {}
  ~ProgressMeter();
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;

  [[nodiscard]] bool is_shown() const { return team_ != nullptr; }

  void forecast(double values_left) { left_ = values_left; }
  void note_values(double values);

 private:
  Team* team_;
  double left_ = kInfinity;
  double fraction_ = 0;
  Index thousandths_ = 0;  // as the team has it
};

// A rough forecast from the first `active` variables.
double values_left(const State& state, Index active, const GroupExtremes& extremes);

}  // namespace widemargin::qp
