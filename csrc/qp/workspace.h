// What the descents and rechecks of one solve share.
#pragma once

#include <cstdint>
#include <vector>

#include "base/team.h"
#include "kernel/source.h"
#include "qp/problem.h"
#include "qp/progress.h"
#include "qp/state.h"

namespace widemargin::qp {

enum class Precision : std::uint8_t { float32, float64 };

template <class T>
constexpr Precision kPrecisionOf =
    sizeof(T) == sizeof(float) ? Precision::float32 : Precision::float64;

// Positions whose gradients lack K @ (b - snapshot), where b is of the variables before the range.
struct StaleRange {
  Range range;
  Expansion snapshot;
};

struct Workspace {
  State state;
  const Source& source;
  const Options& options;
  Team& team;
  ProgressMeter progress = ProgressMeter();
  bool wants_pilot = false;
  Counters counters{};
  Index steps = 0;
  bool started = false;  // K b of the starting point is in the gradient, or owed to a stale range
  bool has_paid_for_start = false;  // this solve began from other than zero
  // From the last positions to the first. A descent leaves some only if its time ran out.
  std::vector<StaleRange> stale{};
  double radius = 0;  // of the data in feature space, as far as seen

  // The largest error that a recheck has found, as a multiple of its estimate.
  double worst_error_ratio = 0;

  // The descent under way: its number, its precision and the steps that it has taken.
  int descent = 1;
  Precision precision = Precision::float64;
  Index descent_steps = 0;

  [[nodiscard]] bool is_gradient_known() const { return stale.empty(); }

  // Only a solve that is long enough for a progress bar is timed: a tiny one would feel the clock.
  [[nodiscard]] Lap lap(Seconds PhaseSeconds::* phase) {
    return {counters.seconds.*phase, progress.is_shown() ? &team : nullptr};
  }

  // Returns call(), and adds its time to a phase.
  template <class Call>
  auto timed(Seconds PhaseSeconds::* phase, const Call& call) {
    const Lap timer = lap(phase);
    return call();
  }
};

}  // namespace widemargin::qp
