// The one problem behind every kernel machine, in signed variables b:
//
//   minimise  b'Kb / 2 - t'b + epsilon |b|_1   over   low <= b <= high,
//
// with the sum of b fixed in each of one or two groups. Every box contains zero.
#pragma once

#include <array>
#include <cstdint>

#include "base/array.h"
#include "base/index.h"
#include "base/report.h"
#include "kernel/source.h"
#include "qp/phases.h"

namespace widemargin::qp {

constexpr int kMostGroups = 2;

struct Variable {
  Index sample = 0;  // its row of K
  double target = 0;
  double low = 0;
  double high = 0;
  double value = 0;
  std::uint8_t group = 0;
  // Fields for the solver, which takes over this array instead of copying it.
  std::uint32_t id = 0;       // its place in the problem
  double norm = 0;            // of its sample in feature space
  double gradient_error = 0;  // estimated; see rounding.h
};

struct Problem {
  Array<Variable> variables;  // by sample; their values are a feasible start
  int groups = 1;
  bool two_per_sample = false;  // variables 2k and 2k + 1 share a sample
  double epsilon = 0;
  double tolerance = 0;  // on the KKT violation, in float64
  bool relative_to_margin =
      false;  // the tolerance is times half the gap between the two multipliers
  // The starting values were chosen only to reach the sums, so the solver may choose others. Each
  // box must then be finite and have one end at zero.
  bool arbitrary_start = false;
};

// Overrides that let small test problems reach the paths of large ones. Zero and false leave the
// choice to the solver.
struct Overrides {
  Index working_set = 0;
  bool cache = false;
  bool float32 = false;
  bool pilot = false;
};

class Checkpoints;

struct Options {
  Index max_steps = -1;  // negative: no limit but the solver's own
  bool shrinking = true;
  bool wants_objectives = true;  // or the report leaves them, the gap and |w|^2 at zero
  Index cache_bytes = 0;
  Overrides overrides;
  Checkpoints* checkpoints = nullptr;  // to resume from and to record in
};

// What the solver did, for tests and benchmarks.
struct Counters {
  Index rounds = 0;
  Index blocks = 0;
  Index shrinks = 0;
  Index focuses = 0;
  Index evictions = 0;
  Index newton_steps = 0;
  Index float32_rounds = 0;
  Index rechecked_rows = 0;
  Index pilots = 0;
  Index shared_rows = 0;  // that one pair of classes took from another
  PhaseSeconds seconds;

  Counters& operator+=(const Counters& other) {
    rounds += other.rounds;
    blocks += other.blocks;
    shrinks += other.shrinks;
    focuses += other.focuses;
    evictions += other.evictions;
    newton_steps += other.newton_steps;
    float32_rounds += other.float32_rounds;
    rechecked_rows += other.rechecked_rows;
    pilots += other.pilots;
    shared_rows += other.shared_rows;
    seconds += other.seconds;
    return *this;
  }
};

struct Solution {
  Expansion expansion;

  // By group: the multiplier of its sum, which is the slope of its free variables.
  std::array<double, kMostGroups> multiplier{};
  // Every variable of group 0 that could still rise has at least this slope, rounding included.
  double safe_multiplier = 0;
  double margin = 1;  // what the tolerance was relative to
  Report report;
  Counters counters;
};

}  // namespace widemargin::qp
