// When a solver must stop for max_time.
//
// A fit that will be resumed must advance however short its time, or a loop of such fits would
// never end. So one of its problems runs on until the duality gap has fallen by a fixed factor.
#pragma once

#include <algorithm>
#include <limits>

#include "base/math.h"
#include "base/team.h"

namespace widemargin::linear {

class Deadline {
 public:
  explicit Deadline(const Team& team) : team_(team) {}

  void require_progress_from(double gap) {
    required_gap_ = kRequiredFactor * std::min(gap, std::numeric_limits<double>::max());
  }
  void note_gap(double gap) {
    if (gap <= required_gap_) required_gap_ = kInfinity;
  }

  [[nodiscard]] bool awaits_progress() const { return required_gap_ != kInfinity; }
  [[nodiscard]] bool has_passed() const { return !awaits_progress() && team_.out_of_time(); }

 private:
  // The default tolerance is then reached in about 40 fits at worst.
  static constexpr double kRequiredFactor = 0.8;

  const Team& team_;
  double required_gap_ = kInfinity;
};

}  // namespace widemargin::linear
