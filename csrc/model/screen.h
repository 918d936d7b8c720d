// One-vs-one votes in float32, with a bound on each score's error.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "model/scorer.h"

namespace widemargin {

class Screen {
 public:
  static constexpr double kUndecided = -1;

  Screen(const Model& model, Index classes, const Embedding& embedding,
         std::span<const Index> vectors, Team& team);

  // Whether it is likely to decide enough rows to save time.
  [[nodiscard]] bool pays() const { return scorer_ != nullptr; }

  // Each row's class; or kUndecided where the vote is tied, or too close to call in float32.
  void vote(const SizedRows& queries, std::span<const Index> rows, double* out, Team& team) const;

 private:
  struct Estimate {
    double score;
    double error;
  };

  void split_by_sign();
  [[nodiscard]] double undecided_fraction(Team& team) const;
  [[nodiscard]] Estimate estimate(const double* sums, Index function, double error_scale) const;
  [[nodiscard]] double certain_winner(const double* sums, double error_scale,
                                      std::vector<Index>& tally) const;

  const Model& model_;
  Index classes_;
  const Embedding& embedding_;
  double least_error_scale_;
  // By function: the error, over a row's error_scale, if every kernel value were at its largest and
  // every error had the same sign.
  std::vector<double> error_unit_;

  // Where that is too coarse, each function's positive and negative terms are summed apart. Under a
  // kernel that is never negative, the two sums then give the true size of the terms.
  bool split_ = false;
  std::vector<Index> row_start_;
  std::vector<std::int32_t> columns_;
  std::vector<double> sizes_;
  std::vector<double> zeros_;
  Model summed_;  // what the scorer evaluates: the model, or its halves
  std::unique_ptr<Scorer> scorer_;
};

}  // namespace widemargin
