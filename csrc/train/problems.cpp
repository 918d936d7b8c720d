#include "train/problems.h"

#include <algorithm>
#include <utility>

namespace widemargin {
namespace {

// Tiny classes are gathered in groups. The pairs between two groups make one job, whose table of
// kernel values fits in L2.
constexpr Index kLargestTinyClass = 48;
constexpr Index kLeastTinyClasses = 6;
constexpr Index kGroupRows = 128;
constexpr Index kNoGroup = -1;

struct Groups {
  std::vector<Index> of_class;
  std::vector<std::vector<Index>> samples;
};

Groups group_tiny_classes(const std::vector<std::vector<Index>>& members, bool wanted) {
  const auto is_tiny = [](const auto& rows) {
    return !rows.empty() && std::ssize(rows) <= kLargestTinyClass;
  };
  Groups groups{std::vector<Index>(members.size(), kNoGroup), {}};
  if (!wanted || std::ranges::count_if(members, is_tiny) < kLeastTinyClasses) return groups;
  for (Index label = 0; label < std::ssize(members); ++label) {
    const std::vector<Index>& rows = members[label];
    if (!is_tiny(rows)) continue;
    if (groups.samples.empty() ||
        std::ssize(groups.samples.back()) + std::ssize(rows) > kGroupRows) {
      groups.samples.emplace_back();
    }
    groups.samples.back().insert(groups.samples.back().end(), rows.begin(), rows.end());
    groups.of_class[label] = std::ssize(groups.samples) - 1;
  }
  return groups;
}

}  // namespace

Problems::Problems(const TrainingSet& set) : set_(set), members_(std::max<Index>(set.classes, 1)) {
  for (Index row = 0; row < set.data.rows; ++row) {
    if (set.weights[row] == 0) continue;
    rows_.push_back(row);
    members_[set.classes > 0 ? set.labels[row] : 0].push_back(row);
  }
  if (set.classes == 2) pairs_.push_back({1, 0});
  for (Index first = 0; set.classes > 2 && first < set.classes; ++first) {
    for (Index second = first + 1; second < set.classes; ++second)
      pairs_.push_back({first, second});
  }
}

Index Problems::size(Index problem) const {
  if (pairs_.empty()) return std::ssize(rows_);
  return std::ssize(members_[pairs_[problem][0]]) + std::ssize(members_[pairs_[problem][1]]);
}

std::optional<double> Problems::empty_class_score(Index problem) const {
  if (pairs_.empty()) return std::nullopt;
  const bool positive = !members_[pairs_[problem][0]].empty();
  const bool negative = !members_[pairs_[problem][1]].empty();
  if (positive && negative) return std::nullopt;
  return (positive ? 1.0 : 0.0) - (negative ? 1.0 : 0.0);
}

std::vector<Example> Problems::examples(Index problem) const {
  std::vector<Index> rows;
  if (pairs_.size() > 1) {
    rows.resize(size(problem));
    std::ranges::merge(members_[pairs_[problem][0]], members_[pairs_[problem][1]], rows.begin());
  }
  std::vector<Example> examples;
  examples.reserve(size(problem));
  for (const Index row : pairs_.size() > 1 ? rows : rows_) {
    examples.push_back({row, target(problem, row), set_.weights[row], 0});
  }
  if (set_.start.rows == 0) return examples;
  set_.start.for_each_entry(problem, [&](Index row, double coefficient) {
    const auto found = std::ranges::lower_bound(examples, row, {}, &Example::sample);
    if (found != examples.end() && found->sample == row) found->start = coefficient;
  });
  return examples;
}

std::vector<Job> Problems::jobs(bool may_tabulate) const {
  const Groups groups = group_tiny_classes(members_, may_tabulate);
  const Index count_of_groups = std::ssize(groups.samples);
  std::vector<Job> tabulated(count_of_groups * count_of_groups);
  std::vector<Job> jobs;
  for (Index problem = 0; problem < count(); ++problem) {
    const Index first = pairs_.empty() ? kNoGroup : groups.of_class[pairs_[problem][0]];
    const Index second = pairs_.empty() ? kNoGroup : groups.of_class[pairs_[problem][1]];
    if (first == kNoGroup || second == kNoGroup) {
      jobs.push_back({{problem}, {}});
      continue;
    }
    Job& job = tabulated[first * count_of_groups + second];
    job.problems.push_back(problem);
    if (!job.table.empty()) continue;
    job.table = groups.samples[first];
    const std::vector<Index>& more = groups.samples[second];
    if (second != first) job.table.insert(job.table.end(), more.begin(), more.end());
  }
  std::ranges::sort(jobs, {}, [this](const Job& job) {
    return std::pair{-size(job.problems[0]), job.problems[0]};
  });
  for (Job& job : tabulated) {
    if (!job.problems.empty()) jobs.push_back(std::move(job));
  }
  return jobs;
}

double Problems::target(Index problem, Index row) const {
  if (!pairs_.empty()) return set_.labels[row] == pairs_[problem][0] ? 1 : -1;
  return set_.targets != nullptr ? set_.targets[row] : 0;
}

}  // namespace widemargin
