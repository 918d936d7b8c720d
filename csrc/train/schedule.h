// In what order a list of problems is solved, and how many at once. No result depends on either.
#pragma once

#include <span>
#include <vector>

#include "kernel/source.h"
#include "train/problems.h"

namespace widemargin {

// Problems that one thread solves in turn.
struct Job {
  std::vector<Index> problems;  // places in the list
  std::vector<Index> table;     // if they are to share a table of K: all their samples
  Index split = 0;              // how many of those are of the first group
};

// The small classes of a lone output are gathered in groups, and the pairs between two groups make
// one job.
struct Grouping {
  Index largest_class = 0;
  Index group_rows = 0;
};

// Whether every class is in a group.
bool groups_all(std::span<const Array<Index>> classes, Grouping grouping);

// The largest first, so that the threads end together.
std::vector<Job> make_jobs(const Members& members, std::span<const Problem> problems,
                           Grouping grouping);

struct Schedule {
  Index concurrent_problems;  // other threads help with their tiles
  Index cache_bytes;          // for each
};

// `rows` are those of all the jobs together, and `largest` those of the largest problem.
Schedule plan(Index jobs, Index rows, Index largest, const SourceTraits& traits, Index cache_bytes,
              int threads);

}  // namespace widemargin
