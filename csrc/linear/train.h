// The entry point for training linear machines: each as a Problem, and its solution back.
#pragma once

#include <cstdint>
#include <vector>

#include "base/matrix.h"
#include "base/report.h"
#include "base/team.h"
#include "linear/predict.h"
#include "linear/problem.h"
#include "linear/samples.h"

namespace widemargin::linear {

struct Objective {
  double C = 1;  // infinite for a hard margin, in classification under L2
  double epsilon = 0;
  double intercept_scaling = 1;  // zero for no intercept
  bool squared = false;
  bool l1 = false;  // with a squared loss only
  bool free_intercept = false;
};

// One class against another, or against the rest. The factors multiply each side's weights.
struct Contrast {
  std::int32_t positive;
  std::int32_t negative;  // -1 for the rest
  double positive_factor;
  double negative_factor;
};

// With targets, one regression. With contrasts, one problem for each; both sides must have weight.
// With neither, one Crammer-Singer problem, with an output for each class.
struct Task {
  Matrix data;
  const double* weights = nullptr;  // a row of weight zero is left out
  const double* targets = nullptr;
  const std::int32_t* labels = nullptr;  // 0 ... classes - 1
  Index classes = 0;
  std::vector<Contrast> contrasts;
  bool wants_multipliers = false;
};

// An earlier solution, with a row for each output of each problem. The model or the multipliers may
// be missing, and neither need be any good.
struct Start {
  const double* coefficients = nullptr;
  const double* intercepts = nullptr;
  Matrix multipliers;  // CSR, outputs by samples; or no rows
};

struct Trained {
  std::vector<Report> reports;
  // The multipliers in CSR, outputs by samples, if they are wanted.
  std::vector<Index> row_start;
  std::vector<Index> samples;
  std::vector<double> multipliers;
};

// Writes a row of `coefficients` and a value of `intercepts` for each output of each problem.
Trained train(const Objective& objective, const Task& task, const Start& start,
              const Options& options, double* coefficients, double* intercepts, Team& team);

// The same on other features than the columns of task.data, of which only `rows` is read.
Trained train(const Objective& objective, const Task& task, const Samples& samples,
              const Start& start, const Options& options, double* coefficients, double* intercepts,
              Team& team);

}  // namespace widemargin::linear
