// The entry point for training linear machines: each as a Problem, and its solution back.
#pragma once

#include <cstdint>
#include <vector>

#include "base/matrix.h"
#include "base/report.h"
#include "base/team.h"
#include "linear/problem.h"

namespace widemargin::linear {

struct Objective {
  double C = 1;  // infinite for a hard margin, in classification under L2
  double epsilon = 0;
  double intercept_scaling = 1;  // zero for no intercept
  bool squared = false;
  bool l1 = false;  // with a squared loss only
  bool free_intercept = false;
};

// One class against another, or against the rest. The factors multiply each side's weights. If a
// side has no weight, the model is the constant 1 or -1 that the other side asks for.
struct Contrast {
  std::int32_t positive;
  std::int32_t negative;  // -1 for the rest
  double positive_factor;
  double negative_factor;
};

// With targets, one regression. With contrasts, one problem for each. With neither, one
// Crammer-Singer problem, with an output for each class.
struct Task {
  const double* weights = nullptr;  // a row of weight zero is left out
  const double* targets = nullptr;
  const std::int32_t* labels = nullptr;  // 0 ... classes - 1
  Index classes = 0;
  std::vector<Contrast> contrasts;
};

// An earlier solution, with a row for each output of each problem. The model or the multipliers may
// be missing, and neither need be any good.
struct Start {
  const double* coefficients = nullptr;
  const double* intercepts = nullptr;
  Matrix multipliers;  // CSR, outputs by samples; or no rows
};

// Where the model goes, for each output of each problem. The coefficients are features by outputs,
// which is the order that prediction reads fastest.
struct Destination {
  double* coefficients = nullptr;
  double* intercepts = nullptr;
  bool wants_multipliers = false;
};

struct Trained {
  std::vector<Report> reports;
  // The multipliers in CSR, outputs by samples, if they are wanted.
  std::vector<Index> row_start;
  std::vector<Index> samples;
  std::vector<double> multipliers;
};

// The problems of all the tasks are solved side by side. Tasks that give weight to the same rows
// get the models that each would get alone.
Trained train(const Objective& objective, const Matrix& data, const std::vector<Task>& tasks,
              const Start& start, Options options, const Destination& destination, Team& team);

}  // namespace widemargin::linear
