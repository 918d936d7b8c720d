// The problems of one fit: a single one, or one for each pair of classes.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "train/machine.h"
#include "train/train.h"

namespace widemargin {

// Problems that one thread solves in turn.
struct Job {
  std::vector<Index> problems;
  std::vector<Index> table;  // if they are tiny, all their samples
};

class Problems {
 public:
  explicit Problems(const TrainingSet& set);

  [[nodiscard]] const std::vector<Index>& rows() const { return rows_; }
  [[nodiscard]] const std::vector<std::vector<Index>>& members() const { return members_; }
  [[nodiscard]] Index count() const { return pairs_.empty() ? 1 : std::ssize(pairs_); }
  [[nodiscard]] Index size(Index problem) const;
  // The positive class, then the negative.
  [[nodiscard]] std::array<Index, 2> labels(Index problem) const { return pairs_[problem]; }

  // The score of a pair in which a class has no weight: it loses to any other.
  [[nodiscard]] std::optional<double> empty_class_score(Index problem) const;
  [[nodiscard]] std::vector<Example> examples(Index problem) const;

  // The largest first, so that the threads end together.
  [[nodiscard]] std::vector<Job> jobs(bool may_tabulate) const;

 private:
  [[nodiscard]] double target(Index problem, Index row) const;

  const TrainingSet& set_;
  std::vector<Index> rows_;
  std::vector<std::vector<Index>> members_;
  std::vector<std::array<Index, 2>> pairs_;
};

}  // namespace widemargin
