// Cross-validation inside one session. Each fold starts from the solution on all the rows, which
// the request holds, so it starts next to its own optimum.
#pragma once

#include <cstdint>
#include <vector>

#include "base/report.h"
#include "calibration/sigmoid.h"
#include "train/session.h"

namespace widemargin {

struct Calibrated {
  std::vector<Sigmoid> sigmoids;  // by problem
  std::vector<Report> reports;    // of every fold that holds out a row of a problem
};

// Fits each problem's sigmoid to the held-out scores of its own rows. `fold_of` is outputs by rows,
// and below 63; a row of fold Problem::kNone is scored by the model of all the rows. When time
// runs out, a sigmoid is fitted to the rows scored by then.
Calibrated calibrate(Session& session, const Request& request, const std::int32_t* fold_of,
                     Team& team);

struct Scored {
  std::vector<double> scores;  // NaN where time ran out
  Report report;
  Array<Index> support;
};

// Solves one problem, and evaluates it at `samples`: in float32 if that errs far less than
// `float32_tolerance`.
Scored solve_and_score(const Session& session, const Machine& machine, Array<Example> examples,
                       std::span<const Index> samples, const Source& source,
                       const qp::Options& options, double float32_tolerance, Team& team);

}  // namespace widemargin
