#include "train/schedule.h"

#include <algorithm>
#include <utility>

#include "base/math.h"

namespace widemargin {
namespace {

// Fewer classes have too few pairs to repay a table.
constexpr Index kLeastSmallClasses = 6;
constexpr Index kNoGroup = -1;

// What a problem holds besides its packed samples and its cache.
constexpr Index kBytesPerVariable = 150;
constexpr Index kLargestBlockBytes = Index{32} << 20;
constexpr Index kSpareBytes = Index{64} << 20;

// Waking a thread takes as long as this much work, which for a small problem is about its kernel
// values and so many cycles more for each pair of rows.
constexpr double kLeastSharedCycles = 3e5;
constexpr double kCyclesAPair = 6;

struct Groups {
  std::vector<Index> of_class;  // empty if there are no groups
  std::vector<std::vector<Index>> samples;
};

Groups group_small_classes(std::span<const Array<Index>> classes, Grouping grouping) {
  const auto is_small = [&](const auto& rows) {
    return !rows.empty() && std::ssize(rows) <= grouping.largest_class;
  };
  if (std::ranges::count_if(classes, is_small) < kLeastSmallClasses) return {};
  Groups groups{std::vector<Index>(classes.size(), kNoGroup), {}};
  for (Index label = 0; label < std::ssize(classes); ++label) {
    const Array<Index>& rows = classes[label];
    if (!is_small(rows)) continue;
    if (groups.samples.empty() ||
        std::ssize(groups.samples.back()) + std::ssize(rows) > grouping.group_rows) {
      groups.samples.emplace_back();
    }
    groups.samples.back().insert(groups.samples.back().end(), rows.begin(), rows.end());
    groups.of_class[label] = std::ssize(groups.samples) - 1;
  }
  return groups;
}

}  // namespace

bool groups_all(std::span<const Array<Index>> classes, Grouping grouping) {
  const Groups groups = group_small_classes(classes, grouping);
  const auto is_large = [&](const auto& rows) { return std::ssize(rows) > grouping.largest_class; };
  return !groups.samples.empty() && std::ranges::none_of(classes, is_large);
}

std::vector<Job> make_jobs(const Members& members, std::span<const Problem> problems,
                           Grouping grouping) {
  const Groups groups = group_small_classes(members.by_class(0), grouping);
  const Index count = std::ssize(groups.samples);
  std::vector<Job> tabulated(count * count);
  std::vector<Job> jobs;
  for (Index k = 0; k < std::ssize(problems); ++k) {
    const Index first = count > 0 ? groups.of_class[problems[k].positive] : kNoGroup;
    const Index second = count > 0 ? groups.of_class[problems[k].negative] : kNoGroup;
    if (first == kNoGroup || second == kNoGroup) {
      jobs.push_back({{k}, {}});
      continue;
    }
    Job& job = tabulated[first * count + second];
    job.problems.push_back(k);
    if (!job.table.empty()) continue;
    job.table = groups.samples[first];
    job.split = std::ssize(job.table);
    const std::vector<Index>& more = groups.samples[second];
    if (second != first) job.table.insert(job.table.end(), more.begin(), more.end());
  }
  std::ranges::sort(jobs, {}, [&](const Job& job) {
    return std::pair{-members.size(problems[job.problems[0]]), job.problems[0]};
  });
  for (Job& job : tabulated) {
    if (!job.problems.empty()) jobs.push_back(std::move(job));
  }
  return jobs;
}

// Problems side by side may take one float64 copy of the data and a little more, and beyond that up
// to half the cache budget.
Schedule plan(Index jobs, Index rows, Index largest, const SourceTraits& traits, Index cache_bytes,
              int threads) {
  const Index each = largest * (traits.bytes_per_sample + kBytesPerVariable) +
                     std::min(8 * largest * largest, kLargestBlockBytes);
  const Index allowance = rows * traits.bytes_per_sample + kSpareBytes;
  const double cycles = static_cast<double>(jobs) * squared(static_cast<double>(largest)) *
                        (traits.value_cost + kCyclesAPair);
  const bool alone = traits.calling_thread_only || cycles < kLeastSharedCycles;
  const Index most = alone ? 1 : std::min<Index>(threads, jobs);
  const Index concurrent_problems =
      std::clamp<Index>((allowance + cache_bytes / 2) / each, 1, most);
  const Index borrowed =
      std::clamp<Index>(concurrent_problems * each - allowance, 0, cache_bytes / 2);
  return {concurrent_problems, (cache_bytes - borrowed) / concurrent_problems};
}

}  // namespace widemargin
