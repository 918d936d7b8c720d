// Each kernel machine as a qp::Problem, and its solution back as a decision function.
//
// With w the row weights and W their sum:
//
//   machine     t               box                       group sums
//   c_svc       y               [0, Cw] or [-Cw, 0]       0
//   nu_svc      0               [0, w] or [-w, 0]         +nu W / 2, -nu W / 2; rescaled after
//   epsilon_svr y, and epsilon  [-Cw, Cw]                 0
//   nu_svr      y, twice a row  [0, Cw] and [-Cw, 0]      +C nu W / 2, -C nu W / 2
//   one_class   0               [0, w]                    nu W
//
// A hard margin is C = infinity.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/report.h"
#include "base/team.h"
#include "kernel/source.h"
#include "qp/problem.h"

namespace widemargin {

enum class MachineKind : std::uint8_t { c_svc, nu_svc, epsilon_svr, nu_svr, one_class };

struct Machine {
  MachineKind kind = MachineKind::c_svc;
  double C = 1;
  double nu = 0.5;
  double epsilon = 0;
  double tol = 1e-3;
  Index max_support = 0;  // if positive, the cap on the support vectors of all problems together
};

struct Example {
  Index sample;
  double target;  // +1 or -1 in classification; unused by one_class
  double weight;  // positive
  double start;   // its coefficient in an earlier solution, feasible or not
};

// f(x) = expansion(x) + intercept
struct DecisionFunction {
  Expansion expansion;
  double intercept = 0;
  // Under the linear kernel, if rounding would spoil the expansion: the w that stands in for it, as
  // columns and values. It is then never empty.
  std::vector<std::pair<Index, double>> weights;
  double epsilon = 0;  // of the tube, in regression
  Report report;
  qp::Counters counters;
};

DecisionFunction train_one(const Machine& machine, Array<Example> examples, const Source& source,
                           const qp::Options& options, Team& team);

}  // namespace widemargin
