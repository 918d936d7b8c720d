// Trains a kernel model: a decision function for each problem, over shared support vectors.
#pragma once

#include <cstdint>
#include <vector>

#include "base/array.h"
#include "base/report.h"
#include "base/team.h"
#include "qp/problem.h"
#include "train/session.h"

namespace widemargin {

struct Trained {
  // The rows that any function uses. If the classes of one output vote, they are sorted by class
  // and `n_support` counts each class's; otherwise it is one count.
  Array<Index> support;
  std::vector<std::int32_t> n_support;
  // The coefficients in canonical CSR, problems by support vectors.
  std::vector<Index> row_start;
  Array<Index> vectors;
  Array<double> coefficients;
  // The functions' explicit weights in CSR, problems by columns. A row is empty if there are none.
  std::vector<Index> weight_start{0};
  std::vector<Index> columns;
  std::vector<double> weights;
  std::vector<double> intercepts;
  std::vector<Report> reports;
  qp::Counters counters;
};

Trained train(Session& session, const Request& request, Team& team);

// The report of a problem that there was no time to start on.
Report unstarted_report();

}  // namespace widemargin
