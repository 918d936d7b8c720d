// The entry point for training a kernel machine: one problem, or one for each pair of classes.
#pragma once

#include <cstdint>
#include <vector>

#include "base/matrix.h"
#include "base/report.h"
#include "base/team.h"
#include "kernel/kernel.h"
#include "qp/problem.h"
#include "train/machine.h"

namespace widemargin {

struct TrainingSet {
  Matrix data;
  const double* weights = nullptr;       // a row of weight zero is left out
  const double* targets = nullptr;       // regression
  const std::int32_t* labels = nullptr;  // classification: 0 ... classes - 1
  Index classes = 0;
  Matrix start;  // earlier coefficients in CSR, problems by samples; or no rows
};

// Pairs come in the order (0, 1), (0, 2) ... (1, 2) ..., with the first class positive; but of
// only two classes, class 1 is positive.
struct Trained {
  // The coefficients in CSR, problems by samples.
  std::vector<Index> row_start;
  std::vector<Index> samples;
  std::vector<double> coefficients;
  std::vector<double> scores;  // beside them, if any: see DecisionFunction
  std::vector<double> intercepts;
  std::vector<Report> reports;
  qp::Counters counters;
};

// The cache budget in `options` covers all the problems together.
Trained train(const Machine& machine, const Kernel& kernel, const TrainingSet& set,
              const qp::Options& options, Team& team,
              const SourceFactory& factory = make_cpu_source);

}  // namespace widemargin
