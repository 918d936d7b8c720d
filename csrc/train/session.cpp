#include "train/session.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>
#include <utility>

#include "kernel/given/given_source.h"
#include "kernel/reuse/class_rows.h"
#include "kernel/reuse/group_tables.h"
#include "kernel/reuse/pair_source.h"
#include "kernel/reuse/stored_source.h"
#include "simd/tiles.h"
#include "train/capped.h"
#include "train/equal_rows.h"
#include "train/linear_kernel.h"
#include "train/schedule.h"

namespace widemargin {
namespace {

// Below this tolerance, the digits that an expanded |x - z|^2 loses would matter.
constexpr double kTightTolerance = 1e-7;

// The blocks of smaller classes would be mostly padding, and a table of two groups fits in L2.
constexpr Grouping kNativeGrouping{48, 128};
// A table of two groups takes 8 MB, and one call.
constexpr Grouping kCallbackGrouping{512, 512};
// Smaller classes, packed one by one, are mostly padding.
constexpr Index kLeastSharedClass = 128;
// Smaller problems are solved in float64, from one block.
constexpr Index kLeastStoredProblem = 200;

// A guess at the rows of K that a problem wants: those of a working set, and a fraction of the
// rest.
constexpr Index kFirstRows = 1024;
constexpr Index kRowsPerSupportVector = 8;

// All of K may take three quarters of the cache. The rest serves the other precision.
bool fits_whole(double bytes, Index cache_bytes) {
  return bytes <= 0.75 * static_cast<double>(cache_bytes) &&
         has_room_to_cache(static_cast<Index>(bytes));
}

// By symmetry, all of K costs as much as half of its rows. Computing it cannot stop for the clock.
bool pays_to_tabulate(Index wanted_rows, Index rows, const Team& team) {
  return 2 * (kFirstRows + wanted_rows) >= rows && std::isinf(team.max_seconds());
}

Index guess_wanted_rows(const TrainingSet& set) {
  const Index functions = std::max(std::ssize(set.outputs), set.classes - 1);
  return functions * set.data.rows / kRowsPerSupportVector;
}

// Then no value is wanted again but those within a group, and all of K would be memory wasted.
bool is_asked_by_groups(const TrainingSet& set, const Members& members) {
  return !set.has_folds && groups_all(members.by_class(0), kCallbackGrouping);
}

SourceNeeds needs_of(const TrainingSet& set, const Members& members, const Kernel& kernel,
                     const Machine& machine, bool capped, Index cache_bytes, const Team& team) {
  const Index rows = set.data.rows;
  const bool all_values =
      kernel.kind == KernelKind::callback &&
      (rows <= kMostRowsInOneCall || (!capped && !is_asked_by_groups(set, members) &&
                                      pays_to_tabulate(guess_wanted_rows(set), rows, team) &&
                                      fits_whole(RowStore<double>::bytes_for(rows), cache_bytes)));
  return {.weights_sum_to_zero = !capped && machine.kind != MachineKind::one_class,
          .last_digits = machine.tol < kTightTolerance,
          .all_values = all_values};
}

// Pairs that share ClassRows cache whole rows, so each needs room for all that it might want.
// Returns that room, or 0 where sharing will not fit or pay.
Index room_to_share(Index classes, Index rows, Index largest, const SourceTraits& traits,
                    const qp::Options& each) {
  const bool pays = traits.wants_cache && rows >= kLeastSharedClass * classes;
  if (classes < 3 || !traits.wants_float32 || !(pays || each.overrides.cache)) return 0;
  const Index length = largest + 3 * simd::kPadding;
  const Index room = 4 * length * length;
  return room <= each.cache_bytes / 3 * 2 ? room : 0;
}

}  // namespace

Session::Session(TrainingSet set, const Kernel& kernel, const Machine& machine, Index cache_bytes,
                 Team& team, SourceFactory factory)
    : set_(std::move(set)),
      kernel_(kernel),
      members_(set_, team),
      capped_(machine.max_support > 0 && machine.max_support < std::ssize(members_.rows())),
      needs_(needs_of(set_, members_, kernel, machine, capped_, cache_bytes, team)),
      factory_(std::move(factory)) {
  if (capped_) {
    source_ = source_with(kernel, team);
    basis_ = capped_basis(machine, set_, members_, kernel, *source_, team);
    return;
  }
  if (kernel.kind == KernelKind::callback) {
    source_ = make_source(set_.data, rows_by_class(), kernel, needs_, team, factory_);
    if (!needs_.all_values) store_rows(rows64_, cache_bytes, false, team);
    return;
  }
  source_ = source_with(kernel, team);
  if (!kernel.is_given()) first_equal_ = find_equal_rows(set_.data, members_.rows(), team);
}

// In this order, a pair of classes reads two stretches of each row of K.
std::vector<Index> Session::rows_by_class() const {
  const bool has_pairs = set_.classes > 2 && set_.outputs.size() == 1;
  std::vector<Index> rows;
  for (const auto& own : has_pairs ? members_.by_class(0) : std::span(&members_.rows(), 1))
    rows.insert(rows.end(), own.begin(), own.end());
  return rows;
}

// A pair of classes has the rows of those two, as a model's coefficients have no place for others.
std::vector<Index> Session::basis_for(std::span<const Example> examples) const {
  if (set_.classes <= 2) return basis_;
  const std::int32_t* labels = set_.outputs[0].labels;
  const auto label_of = [&](double sign) {
    return labels[std::ranges::find(examples, sign, &Example::target)->sample];
  };
  std::vector<Index> own = basis_;
  std::erase_if(own, [&, above = label_of(1), below = label_of(-1)](Index row) {
    return labels[row] != above && labels[row] != below;
  });
  return own;
}

std::unique_ptr<Source> Session::source_with(const Kernel& kernel, Team& team) const {
  return make_source(set_.data, members_.rows(), kernel, needs_, team, factory_);
}

template <class T>
void Session::store_rows(std::unique_ptr<RowStore<T>>& store, Index cache_bytes, bool now,
                         Team& team) {
  std::vector<Index> samples = rows_by_class();
  const bool fits = fits_whole(RowStore<T>::bytes_for(std::ssize(samples)), cache_bytes);
  store = std::make_unique<RowStore<T>>(*source_);
  if (fits && now) {
    store->tabulate(std::move(samples), team);
  } else {
    store->reserve(std::move(samples), fits ? cache_bytes : cache_bytes / 2, team);
  }
  stored_ = make_stored_source(*store);
  stored_bytes_ = store->bytes();
}

// Where several problems have the same rows, as outputs and folds do.
void Session::share_between_repeats(std::span<const Problem> problems, const Request& request,
                                    Team& team) {
  const SourceTraits traits = source_->traits();
  const qp::Options& options = request.options;
  const Index rows = std::ssize(members_.rows());
  const Index pairs = std::max<Index>(set_.classes * (set_.classes - 1) / 2, 1);
  const bool large = 2 * rows >= kLeastStoredProblem * std::max<Index>(set_.classes, 2);
  const bool pays =
      traits.wants_float32 && ((traits.wants_cache && large) || options.overrides.cache);
  const bool repeats = std::ssize(problems) > pairs || problems.back().fold != Problem::kNone;
  if (stored_ || !pays || !repeats) return;
  if (set_.classes > 2 && !fits_whole(RowStore<float>::bytes_for(rows), options.cache_bytes))
    return;
  const Index wanted = request.start.rows > 0 ? request.start.stored() : guess_wanted_rows(set_);
  store_rows(rows32_, options.cache_bytes, pays_to_tabulate(wanted, rows, team), team);
}

Index Session::for_each(std::span<const Problem> problems, const Request& request, Team& team,
                        const Task& task, Sharing sharing) {
  if (problems.empty()) return 0;
  if (capped_) sharing = Sharing::none;  // it reads only K between the rows and the basis
  if (sharing != Sharing::none) share_between_repeats(problems, request, team);
  const bool by_class = sharing == Sharing::own_samples && set_.outputs.size() == 1;
  const SourceTraits traits = source_->traits();
  Grouping grouping = kernel_.is_given() ? Grouping{} : kNativeGrouping;
  if (traits.is_remote || (rows64_ && !rows64_->is_complete() &&
                           (!rows64_->has_room_for_all() || is_asked_by_groups(set_, members_))))
    grouping = kCallbackGrouping;
  const std::vector<Job> jobs = make_jobs(members_, problems, by_class ? grouping : Grouping{});
  Index largest = 1;
  for (const Job& job : jobs) {
    largest = std::max({largest, members_.size(problems[job.problems[0]]), std::ssize(job.table)});
  }
  const Index rows = std::ssize(members_.rows());
  const Index cache_bytes = std::max<Index>(request.options.cache_bytes - stored_bytes_, 0);
  const Schedule schedule =
      plan(std::ssize(jobs), rows, largest, traits, cache_bytes, team.threads());
  qp::Options each = request.options;
  each.cache_bytes = schedule.cache_bytes;

  std::optional<ClassRows> class_rows;
  if (const Index room = room_to_share(set_.classes, rows, largest, traits, each);
      room > 0 && by_class && !stored_) {
    const Index budget = (each.cache_bytes - room) * schedule.concurrent_problems;
    class_rows.emplace(*source_, members_.by_class(0), budget, team);
    each.cache_bytes = room;
  }

  std::atomic<Index> next{0};
  team.for_each(schedule.concurrent_problems, [&](Index /*turn*/) {
    GroupTables tables(*source_, request.options.cache_bytes / 2 / schedule.concurrent_problems);
    for (Index turn = next++; turn < std::ssize(jobs); turn = next++) {
      const Job& job = jobs[turn];
      std::unique_ptr<Source> own;
      if (!job.table.empty() && !team.out_of_time()) {
        own = tables.tabulate(job.table, job.split, team);
      } else if (job.table.empty() && class_rows) {
        const Problem& pair = problems[job.problems[0]];
        own = make_pair_source(*source_, *class_rows, {pair.positive, pair.negative});
      }
      const Source& common = stored_ ? *stored_ : *source_;
      // A callback's jobs go one at a time, but any thread may read a table.
      const Index count = std::ssize(job.problems);
      team.for_each_piece({0, count}, own && traits.calling_thread_only ? 1 : count,
                          [&](Range piece) {
                            for (Index k = piece.begin; k < piece.end; ++k) {
                              team.check();
                              task(job.problems[k], own ? *own : common, each);
                            }
                          });
    }
  });
  return class_rows ? class_rows->reused_rows() : 0;
}

DecisionFunction Session::solve(const Machine& machine, Array<Example> examples,
                                const Source& source, const qp::Options& options,
                                Team& team) const {
  if (first_equal_.empty())
    return solve_as_given(machine, std::move(examples), source, options, team);
  const MergedExamples groups(std::move(examples), first_equal_, team);
  DecisionFunction function = solve_as_given(machine, groups.merged(team), source, options, team);
  function.expansion = groups.spread(function.expansion, machine, team);
  return function;
}

DecisionFunction Session::solve_as_given(const Machine& machine, Array<Example> examples,
                                         const Source& source, const qp::Options& options,
                                         Team& team) const {
  const auto has = [&](double sign) {
    return std::ranges::find(examples, sign, &Example::target) != examples.end();
  };
  if (set_.classes == 0 ? !examples.empty() : has(1) && has(-1)) {
    if (capped_) return train_capped(machine, basis_for(examples), examples, source, options, team);
    if (kernel_.kind == KernelKind::linear)
      return train_linear_kernel(machine, set_.data, std::move(examples), source, options, team);
    return train_one(machine, std::move(examples), source, options, team);
  }
  DecisionFunction constant;
  constant.intercept = examples.empty() ? 0 : examples[0].target;
  constant.report.status = Status::optimal;
  return constant;
}

}  // namespace widemargin
