#include "train/problems.h"

#include <algorithm>
#include <limits>

#include "base/passes.h"

namespace widemargin {
namespace {

// So many are passed sooner than a binary search ends.
constexpr Index kNearExamples = 64;

double weight_of(const Output& output, Index row) {
  const double factor = output.labels != nullptr ? output.class_weights[output.labels[row]] : 1;
  return output.weights[row] * factor;
}

}  // namespace

Members::Members(const TrainingSet& set, Team& team) : set_(set) {
  rows_ = indices_where(set.data.rows, team, [&](Index row) {
    return std::ranges::any_of(set.outputs,
                               [=](const Output& output) { return weight_of(output, row) != 0; });
  });
  const Index left_out = std::max<Index>(set.classes, 1);  // a list past those of the classes
  for (const Output& output : set.outputs) {
    lists_.push_back(indices_by(set.data.rows, left_out + 1, team, [&](Index row) -> Index {
      if (weight_of(output, row) == 0) return left_out;
      return set.classes > 0 ? output.labels[row] : 0;
    }));
    lists_.back().pop_back();
  }
}

Index Members::size(const Problem& problem) const {
  const auto lists = by_class(problem.output);
  if (set_.classes == 0) return std::ssize(lists[0]);
  return std::ssize(lists[problem.positive]) + std::ssize(lists[problem.negative]);
}

Array<Example> Members::examples(const Problem& problem, const Matrix& start, Index start_row,
                                 Team& team) const {
  const Output& output = set_.outputs[problem.output];
  const auto lists = by_class(problem.output);
  std::span<const Index> above = lists[set_.classes > 0 ? problem.positive : 0];
  std::span<const Index> below;
  if (set_.classes > 0) below = lists[problem.negative];

  Array<Example> examples(above.size() + below.size());
  // The two classes interleave at random, so they are merged without a branch on the side.
  const auto head = [](std::span<const Index> side, Index at) {
    return at < std::ssize(side) ? side[at] : std::numeric_limits<Index>::max();
  };
  team.for_each_piece({0, std::ssize(examples)}, kPassGrain, [&](Range piece) {
    Index from_above = count_leading(
        piece.begin, [&](Index at) { return head(above, at) < head(below, piece.begin - at - 1); });
    for (Index t = piece.begin; t < piece.end; ++t) {
      const Index next_above = head(above, from_above);
      const Index row = std::min(next_above, head(below, t - from_above));
      const Index is_above = row == next_above ? 1 : 0;
      from_above += is_above;
      const auto sign = static_cast<double>(2 * is_above - 1);
      const double target = output.targets != nullptr ? output.targets[row] : sign;
      examples[t] = {row, target, weight_of(output, row), 0};
    }
  });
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
