// What a kernel fit is asked to learn, as a list of problems over one set of rows. Pairs of
// classes, the columns of y and the folds of a cross-validation are all entries of that list.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/array.h"
#include "base/matrix.h"
#include "base/team.h"
#include "train/machine.h"

namespace widemargin {

// One column of y. A row whose weight, times that of its class, is zero is left out.
struct Output {
  const double* weights = nullptr;
  const double* targets = nullptr;        // regression
  const std::int32_t* labels = nullptr;   // classification: 0 ... classes - 1
  const double* class_weights = nullptr;  // classification
};

struct TrainingSet {
  Matrix data;
  std::vector<Output> outputs;
  Index classes = 0;       // of each output
  bool has_folds = false;  // whether folds are sure to follow the first list of problems
};

struct Problem {
  static constexpr Index kNone = -1;

  Index output = 0;
  Index positive = kNone;  // the class that a positive score favours
  Index negative = kNone;
  Index fold = kNone;  // that is held out; whoever makes the list knows its rows
};

// The rows that have weight, by output and class. Every list is sorted.
class Members {
 public:
  // The set must outlive this.
  Members(const TrainingSet& set, Team& team);

  // In any output.
  [[nodiscard]] const Array<Index>& rows() const { return rows_; }
  // Without classes, there is one list.
  [[nodiscard]] std::span<const Array<Index>> by_class(Index output) const {
    return lists_[output];
  }
  [[nodiscard]] Index size(const Problem& problem) const;

  // Sorted by sample, the held-out ones included. They start from one row of `start`, which holds
  // earlier coefficients in CSR, by samples in any order; or which has no rows.
  [[nodiscard]] Array<Example> examples(const Problem& problem, const Matrix& start,
                                        Index start_row, Team& team) const;

 private:
  const TrainingSet& set_;
  Array<Index> rows_;
  std::vector<std::vector<Array<Index>>> lists_;
};

}  // namespace widemargin
