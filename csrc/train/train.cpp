#include "train/train.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <optional>
#include <utility>

#include "kernel/class_rows.h"
#include "kernel/pair_source.h"
#include "kernel/source.h"
#include "simd/tiles.h"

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

struct Pair {
  std::int32_t positive;
  std::int32_t negative;
};

// The problems of one fit.
class Problems {
 public:
  explicit Problems(const TrainingSet& set) : set_(set), members_(std::max<Index>(set.classes, 1)) {
    for (Index row = 0; row < set.data.rows; ++row) {
      if (set.weights[row] == 0) continue;
      rows_.push_back(row);
      members_[set.classes > 0 ? set.labels[row] : 0].push_back(row);
    }
    if (set.classes == 2) pairs_.push_back({1, 0});
    for (std::int32_t first = 0; set.classes > 2 && first < set.classes; ++first) {
      for (auto second = first + 1; second < set.classes; ++second)
        pairs_.push_back({first, second});
    }
  }

  [[nodiscard]] const std::vector<Index>& rows() const { return rows_; }
  [[nodiscard]] const std::vector<std::vector<Index>>& members() const { return members_; }
  [[nodiscard]] std::array<Index, 2> labels(Index problem) const {
    return {pairs_[problem].positive, pairs_[problem].negative};
  }
  [[nodiscard]] Index count() const { return std::max<Index>(std::ssize(pairs_), 1); }

  [[nodiscard]] Index size(Index problem) const {
    if (pairs_.empty()) return std::ssize(rows_);
    return std::ssize(members_[pairs_[problem].positive]) +
           std::ssize(members_[pairs_[problem].negative]);
  }

  // A class without weight loses to any other.
  [[nodiscard]] std::optional<double> walkover(Index problem) const {
    if (pairs_.empty()) return std::nullopt;
    const bool positive = !members_[pairs_[problem].positive].empty();
    const bool negative = !members_[pairs_[problem].negative].empty();
    if (positive && negative) return std::nullopt;
    return (positive ? 1.0 : 0.0) - (negative ? 1.0 : 0.0);
  }

  [[nodiscard]] std::vector<Example> examples(Index problem) const {
    std::vector<Index> rows;
    if (!pairs_.empty()) {
      rows.resize(size(problem));
      std::ranges::merge(members_[pairs_[problem].positive], members_[pairs_[problem].negative],
                         rows.begin());
    }
    std::vector<Example> examples;
    examples.reserve(size(problem));
    for (const Index row : pairs_.empty() ? rows_ : rows) {
      examples.push_back({row, target(problem, row), set_.weights[row], 0});
    }
    if (set_.start.rows == 0) return examples;
    set_.start.for_each_entry(problem, [&](Index row, double coefficient) {
      const auto found = std::ranges::lower_bound(examples, row, {}, &Example::sample);
      if (found != examples.end() && found->sample == row) found->start = coefficient;
    });
    return examples;
  }

 private:
  [[nodiscard]] double target(Index problem, Index row) const {
    if (!pairs_.empty()) return set_.labels[row] == pairs_[problem].positive ? 1 : -1;
    return set_.targets != nullptr ? set_.targets[row] : 0;
  }

  const TrainingSet& set_;
  std::vector<Index> rows_;
  std::vector<std::vector<Index>> members_;
  std::vector<Pair> pairs_;
};

struct Schedule {
  Index lanes;        // problems in progress at once; other threads help with their tiles
  Index cache_bytes;  // for each
};

// Problems side by side may take one float64 copy of the data and a little more, and beyond that up
// to half the cache budget.
Schedule plan(const Problems& problems, Index largest, const SourceTraits& traits,
              Index cache_bytes, int threads) {
  const Index each = largest * (traits.bytes_per_sample + kBytesPerVariable) +
                     std::min(8 * largest * largest, kLargestBlockBytes);
  const Index allowance = std::ssize(problems.rows()) * traits.bytes_per_sample + kSpareBytes;
  const Index most = traits.calling_thread_only ? 1 : std::min<Index>(threads, problems.count());
  const Index lanes = std::clamp<Index>((allowance + cache_bytes / 2) / each, 1, most);
  const Index borrowed = std::clamp<Index>(lanes * each - allowance, 0, cache_bytes / 2);
  return {lanes, (cache_bytes - borrowed) / lanes};
}

// Pairs that share ClassRows cache whole rows, so each needs room for all that it might want.
// Returns that room, or 0 where sharing will not fit or pay.
Index room_to_share(const Problems& problems, Index largest, const SourceTraits& traits,
                    const Schedule& schedule, const qp::Overrides& overrides) {
  const Index classes = std::ssize(problems.members());
  const bool pays = traits.wants_cache && traits.wants_float32 &&
                    std::ssize(problems.rows()) >= kLeastSharedClass * classes;
  if (classes < 3 || traits.calling_thread_only || !(pays || overrides.cache)) return 0;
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
    trained.row_start.push_back(std::ssize(trained.samples));
    trained.intercepts.push_back(function.intercept);
    trained.reports.push_back(function.report);
    trained.counters += function.counters;
  }
  return trained;
}

}  // namespace

Trained train(const Machine& machine, const Kernel& kernel, const TrainingSet& set,
              const qp::Options& options, Team& team) {
  const Problems problems(set);
  const SourceNeeds needs{.weights_sum_to_zero = machine.kind != MachineKind::one_class,
                          .last_digits = machine.tol < kTightTolerance};
  const auto source = make_source(set.data, problems.rows(), kernel, needs, team);

  std::vector<Index> order(problems.count());  // largest first, so that the threads end together
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index at) { return std::pair{-problems.size(at), at}; });
  const Index largest = problems.size(order[0]);
  const SourceTraits traits = source->traits();
  const Schedule schedule = plan(problems, largest, traits, options.cache_bytes, team.threads());
  qp::Options each = options;
  each.cache_bytes = schedule.cache_bytes;
  std::optional<ClassRows> shared;
  if (const Index room = room_to_share(problems, largest, traits, schedule, options.overrides);
      room > 0) {
    shared.emplace(*source, problems.members(), (each.cache_bytes - room) * schedule.lanes, team);
    each.cache_bytes = room;
  }

  std::vector<DecisionFunction> functions(problems.count());
  std::atomic<Index> next{0};
  std::atomic<bool> unbounded{false};
  team.for_each(schedule.lanes, [&](Index /*lane*/) {
    for (Index turn = next++; turn < problems.count() && !unbounded; turn = next++) {
      team.check();
      DecisionFunction& function = functions[order[turn]];
      if (const auto score = problems.walkover(order[turn])) {
        function.intercept = *score;
        function.report.status = Status::optimal;
      } else {
        const auto pair =
            shared ? make_pair_source(*source, *shared, problems.labels(order[turn])) : nullptr;
        function =
            train_one(machine, problems.examples(order[turn]), pair ? *pair : *source, each, team);
      }
      if (function.report.status == Status::unbounded) unbounded = true;
      team.note_problem_done();
    }
  });
  Trained trained = assemble(std::move(functions));
  if (shared) trained.counters.shared_rows = shared->reused_rows();
  return trained;
}

}  // namespace widemargin
