// The decision values that a search needs: those of each fold's test rows, from that fold's own
// optimum. The request may hold the solution on all the rows, which is then each fold's start.
#pragma once

#include <span>
#include <vector>

#include "base/report.h"
#include "train/session.h"

namespace widemargin {

struct Folds {
  Index count = 0;
  const double* weights = nullptr;  // folds by rows, in place of every output's own
  const Index* scored = nullptr;    // each fold's rows, end to end; all have weight in the set
  const Index* starts = nullptr;    // of each fold among those, and then their number
  const double* class_weights = nullptr;  // folds by classes, if each fold has its own
  bool scales_gamma = false;  // whether gamma is inverse to the variance of a fold's values
  // Whether only each row's winner by vote is wanted. A pair that cannot change it then scores 0.
  bool only_winners = false;
};

struct FoldScores {
  std::vector<double> scores;    // the scored rows by problems; NaN where time ran out
  std::vector<Report> reports;   // by fold: the most steps of any problem, and any shortfall
  std::vector<Index> n_support;  // by fold
};

FoldScores score_folds(Session& session, const Request& request, const Folds& folds, Team& team);

}  // namespace widemargin
