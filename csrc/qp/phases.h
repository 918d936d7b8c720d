// Where a solve spends its time, for benchmarks/scaling.py. No result depends on it.
#pragma once

#include "base/team.h"

namespace widemargin::qp {

// By the clock, on the thread that leads the solve.
struct Seconds {
  double all = 0;
  double shared = 0;  // see shared_seconds()

  void add(const Seconds& other, double sign = 1) {
    all += sign * other.all;
    shared += sign * other.shared;
  }
};

struct PhaseSeconds {
  Seconds scan;    // for the extremes
  Seconds shrink;  // and focus
  Seconds select;
  Seconds fill;
  Seconds smo;     // and the filling of blocks that are solved side by side
  Seconds update;  // of gradients: after a round, at the start, and to restore them
  Seconds recheck;

  PhaseSeconds& operator+=(const PhaseSeconds& other) {
    using P = PhaseSeconds;
    for (const auto phase :
         {&P::scan, &P::shrink, &P::select, &P::fill, &P::smo, &P::update, &P::recheck})
      (this->*phase).add(other.*phase);
    return *this;
  }
};

// Adds its own lifetime to `seconds`, by the clock of `team`, if there is one.
class Lap {
 public:
  Lap(Seconds& seconds, const Team* team) : seconds_(seconds), team_(team) { read_clock(-1); }
  ~Lap() { read_clock(1); }
  Lap(const Lap&) = delete;
  Lap& operator=(const Lap&) = delete;

 private:
  void read_clock(double sign) {
    if (team_ != nullptr) seconds_.add({team_->elapsed_seconds(), shared_seconds()}, sign);
  }

  Seconds& seconds_;
  const Team* team_;
};

}  // namespace widemargin::qp
