// Where a solve spends its time, for benchmarks/scaling.py. No result depends on it.
#pragma once

#include "base/team.h"

namespace widemargin::qp {

// By the clock, on the thread that leads the solve.
struct PhaseSeconds {
  double scan = 0;    // for the extremes
  double shrink = 0;  // and focus
  double select = 0;
  double fill = 0;
  double smo = 0;     // and the filling of blocks that are solved side by side
  double update = 0;  // of gradients: after a round, at the start, and to restore them
  double recheck = 0;

  PhaseSeconds& operator+=(const PhaseSeconds& other) {
    using P = PhaseSeconds;
    for (const auto phase :
         {&P::scan, &P::shrink, &P::select, &P::fill, &P::smo, &P::update, &P::recheck})
      this->*phase += other.*phase;
    return *this;
  }
};

// Adds its own lifetime to `seconds`, by the clock of `team`, if there is one.
class Lap {
 public:
  Lap(double& seconds, const Team* team) : seconds_(seconds), team_(team) {}
  ~Lap() { seconds_ += now() - began_; }
  Lap(const Lap&) = delete;
  Lap& operator=(const Lap&) = delete;

 private:
  [[nodiscard]] double now() const { return team_ != nullptr ? team_->elapsed_seconds() : 0; }

  double& seconds_;
  const Team* team_;
  double began_ = now();
};

}  // namespace widemargin::qp
