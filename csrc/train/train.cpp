#include "train/train.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "kernel/reuse/class_rows.h"
#include "kernel/reuse/pair_source.h"
#include "kernel/reuse/table_source.h"
#include "kernel/source.h"
#include "simd/tiles.h"
#include "train/problems.h"

namespace widemargin {
namespace {

// Below this tolerance, the digits that an expanded |x - z|^2 loses would matter.
constexpr double kTightTolerance = 1e-7;
// What a problem holds besides its packed samples and its cache.
constexpr Index kBytesPerVariable = 150;
constexpr Index kLargestBlockBytes = Index{32} << 20;
constexpr Index kSpareBytes = Index{64} << 20;

// Smaller classes, packed one by one, are mostly padding.
constexpr Index kLeastSharedClass = 128;

struct Schedule {
  Index concurrent_problems;  // problems in progress at once; other threads help with their tiles
  Index cache_bytes;          // for each
};

// Problems side by side may take one float64 copy of the data and a little more, and beyond that up
// to half the cache budget.
Schedule plan(const Problems& problems, Index largest, const SourceTraits& traits,
              Index cache_bytes, int threads) {
  const Index each = largest * (traits.bytes_per_sample + kBytesPerVariable) +
                     std::min(8 * largest * largest, kLargestBlockBytes);
  const Index allowance = std::ssize(problems.rows()) * traits.bytes_per_sample + kSpareBytes;
  const Index most = traits.calling_thread_only ? 1 : std::min<Index>(threads, problems.count());
  const Index concurrent_problems =
      std::clamp<Index>((allowance + cache_bytes / 2) / each, 1, most);
  const Index borrowed =
      std::clamp<Index>(concurrent_problems * each - allowance, 0, cache_bytes / 2);
  return {concurrent_problems, (cache_bytes - borrowed) / concurrent_problems};
}

// Pairs that share ClassRows cache whole rows, so each needs room for all that it might want.
// Returns that room, or 0 where sharing will not fit or pay.
Index room_to_share(const Problems& problems, Index largest, const SourceTraits& traits,
                    const Schedule& schedule, const qp::Overrides& overrides) {
  const Index classes = std::ssize(problems.members());
  const bool pays =
      traits.wants_cache && std::ssize(problems.rows()) >= kLeastSharedClass * classes;
  if (classes < 3 || !traits.wants_float32 || !(pays || overrides.cache)) return 0;
  const Index length = largest + 3 * simd::kPadding;
  const Index room = 4 * length * length;
  return room <= schedule.cache_bytes / 3 * 2 ? room : 0;
}

Trained assemble(std::vector<DecisionFunction> functions) {
  Trained trained;
  trained.row_start.push_back(0);
  for (DecisionFunction& function : functions) {
    const Expansion expansion = std::move(function.expansion);
    trained.samples.insert(trained.samples.end(), expansion.samples.begin(),
                           expansion.samples.end());
    trained.coefficients.insert(trained.coefficients.end(), expansion.weights.begin(),
                                expansion.weights.end());
    trained.scores.insert(trained.scores.end(), function.scores.begin(), function.scores.end());
    trained.row_start.push_back(std::ssize(trained.samples));
    trained.intercepts.push_back(function.intercept);
    trained.reports.push_back(function.report);
    trained.counters += function.counters;
  }
  return trained;
}

}  // namespace

Trained train(const Machine& machine, const Kernel& kernel, const TrainingSet& set,
              const qp::Options& options, Team& team, const SourceFactory& factory) {
  const Problems problems(set);
  const SourceNeeds needs{.weights_sum_to_zero = machine.kind != MachineKind::one_class,
                          .last_digits = machine.tol < kTightTolerance};
  const auto source = make_source(set.data, problems.rows(), kernel, needs, team, factory);

  const std::vector<Job> jobs = problems.jobs(!kernel.is_given());
  Index largest = 1;
  for (const Job& job : jobs) {
    largest = std::max({largest, problems.size(job.problems[0]), std::ssize(job.table)});
  }
  const SourceTraits traits = source->traits();
  const Schedule schedule = plan(problems, largest, traits, options.cache_bytes, team.threads());
  qp::Options each = options;
  each.cache_bytes = schedule.cache_bytes;
  std::optional<ClassRows> shared;
  if (const Index room = room_to_share(problems, largest, traits, schedule, options.overrides);
      room > 0) {
    shared.emplace(*source, problems.members(),
                   (each.cache_bytes - room) * schedule.concurrent_problems, team);
    each.cache_bytes = room;
  }

  std::vector<DecisionFunction> functions(problems.count());
  std::atomic<bool> unbounded{false};
  const auto solve = [&](Index problem, const Source& from) {
    team.check();
    DecisionFunction& function = functions[problem];
    if (const auto score = problems.empty_class_score(problem)) {
      function.intercept = *score;
      function.report.status = Status::optimal;
    } else {
      function = train_one(machine, problems.examples(problem), from, each, team);
    }
    if (function.report.status == Status::unbounded) unbounded = true;
    team.note_problem_done();
  };
  std::atomic<Index> next{0};
  team.for_each(schedule.concurrent_problems, [&](Index /*turn*/) {
    TableSource table(*source);
    for (Index turn = next++; turn < std::ssize(jobs) && !unbounded; turn = next++) {
      const Job& job = jobs[turn];
      if (!job.table.empty()) {
        table.tabulate(job.table, team);
        for (const Index problem : job.problems) solve(problem, table);
      } else if (const Index problem = job.problems[0]; shared) {
        solve(problem, *make_pair_source(*source, *shared, problems.labels(problem)));
      } else {
        solve(problem, *source);
      }
    }
  });
  Trained trained = assemble(std::move(functions));
  if (shared) trained.counters.shared_rows = shared->reused_rows();
  return trained;
}

}  // namespace widemargin
