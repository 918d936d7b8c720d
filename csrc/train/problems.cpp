#include "train/problems.h"

#include <algorithm>
#include <limits>

namespace widemargin {
namespace {

// So many are passed sooner than a binary search ends.
constexpr Index kNearExamples = 64;

double weight_of(const Output& output, Index row) {
  const double factor = output.labels != nullptr ? output.class_weights[output.labels[row]] : 1;
  return output.weights[row] * factor;
}

}  // namespace

Members::Members(const TrainingSet& set, Team& team)
    : set_(set),
      lists_(set.outputs.size(), std::vector<std::vector<Index>>(std::max<Index>(set.classes, 1))) {
  rows_.reserve(set.data.rows);
  for (Index row = 0; row < set.data.rows; ++row) {
    team.check_now_and_then(row);
    bool used = false;
    for (Index k = 0; k < std::ssize(lists_); ++k) {
      const Output& output = set.outputs[k];
      if (weight_of(output, row) == 0) continue;
      lists_[k][set.classes > 0 ? output.labels[row] : 0].push_back(row);
      used = true;
    }
    if (used) rows_.push_back(row);
  }
}

Index Members::size(const Problem& problem) const {
  const auto lists = by_class(problem.output);
  if (set_.classes == 0) return std::ssize(lists[0]);
  return std::ssize(lists[problem.positive]) + std::ssize(lists[problem.negative]);
}

std::vector<Example> Members::examples(const Problem& problem, const Matrix& start, Index start_row,
                                       Team& team) const {
  const Output& output = set_.outputs[problem.output];
  const auto lists = by_class(problem.output);
  std::span<const Index> above = lists[set_.classes > 0 ? problem.positive : 0];
  std::span<const Index> below;
  if (set_.classes > 0) below = lists[problem.negative];

  std::vector<Example> examples(above.size() + below.size());
  // The two classes interleave at random, so they are merged without a branch on the side.
  const auto head = [](std::span<const Index> side, Index at) {
    return at < std::ssize(side) ? side[at] : std::numeric_limits<Index>::max();
  };
  for (Index t = 0, from_above = 0; t < std::ssize(examples); ++t) {
    team.check_now_and_then(t);
    const Index next_above = head(above, from_above);
    const Index row = std::min(next_above, head(below, t - from_above));
    const Index is_above = row == next_above ? 1 : 0;
    from_above += is_above;
    const auto sign = static_cast<double>(2 * is_above - 1);
    const double target = output.targets != nullptr ? output.targets[row] : sign;
    examples[t] = {row, target, weight_of(output, row), 0};
  }
  if (start.rows == 0) return examples;
  // A start mostly comes in one or two sorted runs, so each search goes on from the last.
  Index seen = 0;
  auto found = examples.begin();
  start.for_each_entry(start_row, [&](Index row, double coefficient) {
    team.check_now_and_then(seen++);
    const auto near = found + std::min(kNearExamples, examples.end() - found);
    if (found != near && found->sample <= row && row <= near[-1].sample) {
      while (found->sample < row) ++found;
    } else {
      found = std::ranges::lower_bound(examples, row, {}, &Example::sample);
    }
    if (found != examples.end() && found->sample == row) found->start = coefficient;
  });
  return examples;
}

}  // namespace widemargin
