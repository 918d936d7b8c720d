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

// Lists of rows, one for each fold, end to end.
struct RowLists {
  const Index* rows = nullptr;
  const Index* starts = nullptr;

  [[nodiscard]] std::span<const Index> operator[](Index fold) const {
    return {rows + starts[fold], rows + starts[fold + 1]};
  }
};

struct Folds {
  Index count = 0;
  RowLists left_out;                      // sorted
  RowLists scored;                        // these must have weight in the training set
  const double* gammas = nullptr;         // if each fold has its own
  const double* class_weights = nullptr;  // likewise, folds by classes
};

struct FoldScores {
  std::vector<double> scores;    // the scored rows by problems; NaN where time ran out
  std::vector<Report> reports;   // folds by problems
  std::vector<Index> n_support;  // by fold
};

FoldScores score_folds(Session& session, const Request& request, const Folds& folds, Team& team);

}  // namespace widemargin
