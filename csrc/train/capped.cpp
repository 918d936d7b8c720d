#include "train/capped.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/random.h"
#include "base/selection.h"
#include "capped/basis.h"
#include "capped/span.h"
#include "qp/checkpoint.h"
#include "qp/progress.h"
#include "train/primal.h"

namespace widemargin {
namespace {

// A fit starts from the solution on one row in this many, if those are enough for each feature.
constexpr Index kThinning = 8;
constexpr Index kLeastRowsAFeature = 8;
// That solution's gap, and the part of the usual smoothing that suits a start from it.
constexpr double kStartTolerance = 0.2;
constexpr double kStartSmoothing = 0.15;
// After a bolder narrowing, too few rows are curved to pin down so many weights in a few steps.
constexpr double kLeastNarrowing = 0.4;
// Sums that differ by less, relatively, differ by rounding.
constexpr double kSameSum = 1e-9;
// A typical score of one class, relative to the sum of its multipliers times K(x, x).
constexpr double kOneClassScore = 0.01;
// Enough for the sample of one class, and a limit that keeps its time in step with the rows.
constexpr Index kSampleStepsAPlace = 50;
// A typical fit computes the kernel between its rows and the basis about this many times.
constexpr double kUsualPasses = 40;
// A smaller fit is seldom seen unfinished.
constexpr double kLeastMeteredValues = 1e6;

// A random part of the examples, weighted to stand for all. A rare class keeps more of its own.
Array<Example> thinned(const Machine& machine, std::span<const Example> examples, Index least,
                       Team& team) {
  const auto side = [&](const Example& e) {
    return machine.kind == MachineKind::c_svc && e.target > 0 ? 1 : 0;
  };
  std::array<Index, 2> sizes{};
  for (const Example& example : examples) ++sizes[side(example)];
  Array<Example> kept;
  Random random(examples.size());
  for (const Example& example : examples) {
    team.check_now_and_then(example.sample);
    const Index every = std::clamp<Index>(sizes[side(example)] / least, 1, kThinning);
    if (random.below(every) > 0) continue;
    kept.push_back(example);
    kept.back().weight *= static_cast<double>(every);
  }
  return kept;
}

// The best intercept for these scores: rows with a fraction nu of the weight lie outside at most.
double one_class_intercept(double nu, std::span<const Example> examples, const Vector& scores,
                           Team& team) {
  const Index count = std::ssize(examples);
  const auto weight_of = [&](Index i) { return examples[i].weight; };
  CompensatedSum left(nu * sum_over(count, team, weight_of));
  const Selection outside =
      select_cheapest(count, [&](Index i) { return scores[i]; }, weight_of, left, team);
  double score = 0;
  for (const Index i : outside.border) {
    score = scores[i];
    left -= weight_of(i);
    if (left.value() <= 0) break;
  }
  return -score;
}

// The mean change from one target to the next, with a limit on what a stray target adds.
double target_spread(std::span<const Example> examples) {
  constexpr double kMostMedians = 10;
  Vector changes;
  for (Index i = 1; i < std::ssize(examples); ++i) {
    const double change = std::abs(examples[i].target - examples[i - 1].target);
    if (change > 0) changes.push_back(change);
  }
  if (changes.empty()) return 0;
  const auto middle = changes.begin() + std::ssize(changes) / 2;
  std::ranges::nth_element(changes, middle);
  double sum = 0;
  for (const double change : changes) sum += std::min(change, kMostMedians * *middle);
  return sum / static_cast<double>(examples.size());
}

// Roughly how far the scores range.
double score_scale(const Machine& machine, std::span<const Example> examples,
                   const capped::Span& span) {
  if (machine.kind == MachineKind::c_svc) return 1;
  if (machine.kind == MachineKind::epsilon_svr) return target_spread(examples);
  double sum = 0;
  for (const Example& e : examples.subspan(1))
    sum += kOneClassScore * machine.nu * e.weight * span.squared_length(e.sample);
  return sum;
}

// The support vectors of one class are its outermost rows, which a small sample misses. These are
// those of the exact fit to a sample that has enough of them.
Array<Index> outermost_rows(const Machine& machine, const TrainingSet& set,
                            std::span<const Index> rows, const Source& source, Team& team) {
  const auto wanted = static_cast<double>(capped::candidates_for(machine.max_support));
  const double share = wanted / (machine.nu * static_cast<double>(rows.size()));
  Array<Example> sample;
  for (const Index row : rows) {
    team.check_now_and_then(row);
    if (0x1p-64 * static_cast<double>(capped::candidate_key(row)) <= share)
      sample.push_back({row, 0, set.outputs[0].weights[row], 0});
  }
  if (sample.empty()) return {};
  qp::Options options;
  options.max_steps = kSampleStepsAPlace * machine.max_support;
  return train_one(machine, std::move(sample), source, options, team).expansion.samples;
}

// Several labels share one basis. So that a rare label has rows to offer, each row counts for the
// rarest class that it has in any of them.
std::vector<Array<Index>> by_rarest_class(const TrainingSet& set, const Members& members,
                                          Team& team) {
  std::vector<std::span<const Index>> classes;
  for (Index output = 0; output < std::ssize(set.outputs); ++output)
    std::ranges::copy(members.by_class(output), std::back_inserter(classes));
  std::vector<Index> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index k) { return std::pair{classes[k].size(), k}; });
  std::vector<bool> is_taken(set.data.rows);
  std::vector<Array<Index>> groups;
  for (const Index k : order) {
    team.check();
    Array<Index>& group = groups.emplace_back();
    std::ranges::copy_if(classes[k], std::back_inserter(group),
                         [&](Index row) { return !is_taken[row]; });
    for (const Index row : group) is_taken[row] = true;
  }
  return groups;
}

class CappedFit {
 public:
  CappedFit(const Machine& machine, capped::Span& span, const qp::Options& options, Team& team)
      : machine_(machine), span_(span), options_(options), team_(team) {}

  // The steps may take scores in float32, but the report is from float64 alone.
  Hyperplane solve(std::span<const Example> examples) {
    const double tol = machine_.tol;
    span_.allow_error(tol * score_scale(machine_, examples, span_));
    Hyperplane plane = resumed(examples);
    must_advance_ = !plane.weights.empty();
    if (plane.weights.empty()) plane = start_for(examples);
    const Primal primal(machine_, examples, span_, team_);
    Status& status = plane.report.status;
    for (int attempt = 0; attempt < 2; ++attempt) {
      plane = minimise(primal, examples, plane, tol);
      span_.allow_error(0);
      if (is_within(tol, primal, examples, plane))
        status = Status::optimal;
      else if (!is_limit(status))
        status = Status::imprecise;
      if (status != Status::imprecise) break;
    }
    if (options_.checkpoints != nullptr) record(examples, plane);
    return plane;
  }

 private:
  [[nodiscard]] bool is_one_class() const { return machine_.kind == MachineKind::one_class; }

  // The solution on a part of the examples, which starts likewise; or nothing, if they are few.
  Hyperplane start_for(std::span<const Example> examples) {
    std::vector<Array<Example>> parts;
    const Index least = kLeastRowsAFeature * std::max<Index>(span_.features(), kLeastRowsAFeature);
    for (auto last = examples; std::ssize(last) >= kThinning * least; last = parts.back()) {
      parts.push_back(thinned(machine_, last, least / 2, team_));
    }
    Hyperplane plane;
    for (; !parts.empty(); parts.pop_back()) {
      plane = minimise(Primal(machine_, parts.back(), span_, team_), parts.back(), plane,
                       kStartTolerance);
      plane.multipliers = {};
    }
    return plane;
  }

  Hyperplane minimise(const Primal& primal, std::span<const Example> examples,
                      const Hyperplane& start, double tol) {
    const Index most =
        options_.max_steps < 0 ? std::numeric_limits<Index>::max() : options_.max_steps;
    const bool only_model = !start.weights.empty() && start.multipliers.empty();
    const linear::Options options{.tol = is_one_class() ? tol / 2 : tol,
                                  .max_steps = most - steps_,
                                  .first_smoothing = only_model ? kStartSmoothing : 1,
                                  .least_narrowing = kLeastNarrowing,
                                  .must_advance = &must_advance_};
    Hyperplane plane = primal.solve(start, options, [&](Hyperplane& candidate) {
      return is_within(tol, primal, examples, candidate);
    });
    plane.report.steps = steps_ += plane.report.steps;
    return plane;
  }

  // Measures the plane. The linear solver's dual objective stands, but for that of one class.
  bool is_within(double tol, const Primal& primal, std::span<const Example> examples,
                 Hyperplane& plane) const {
    const Vector scores = primal.scores(plane.weights);
    Report& report = plane.report;
    if (is_one_class()) {
      plane.intercept = one_class_intercept(machine_.nu, examples, scores, team_);
      plane.intercept += primal.guard(plane.intercept);
      // The dual objective is a bound only if the multipliers have their sum.
      double excess = 0;
      double wanted = 0;
      for (Index i = 0; i < std::ssize(examples); ++i) {
        excess += plane.multipliers[i] - machine_.nu * examples[i].weight;
        wanted += machine_.nu * examples[i].weight;
      }
      primal.measure_dual(plane);
      if (!(std::abs(excess) <= kSameSum * wanted)) report.dual_objective = std::nan("");
    }
    primal.measure_primal(plane, scores);
    return report.duality_gap <= tol * std::abs(report.dual_objective);
  }

  [[nodiscard]] std::uint64_t key_of(std::span<const Example> examples) const {
    Vector numbers(span_.basis().begin(), span_.basis().end());
    for (const Example& example : examples) numbers.push_back(example.target);
    return options_.checkpoints->key_of(numbers);
  }

  [[nodiscard]] Hyperplane resumed(std::span<const Example> examples) const {
    if (options_.checkpoints == nullptr) return {};
    return unpack_plane(options_.checkpoints->find(key_of(examples)), span_.features(),
                        std::ssize(examples));
  }

  void record(std::span<const Example> examples, const Hyperplane& plane) const {
    options_.checkpoints->record(key_of(examples), pack_plane(plane), plane.report.status);
  }

  const Machine& machine_;
  capped::Span& span_;
  const qp::Options& options_;
  Team& team_;
  Index steps_ = 0;
  std::atomic<bool> must_advance_{false};
};

}  // namespace

std::vector<Index> capped_basis(const Machine& machine, const TrainingSet& set,
                                const Members& members, const Kernel& kernel, const Source& source,
                                Team& team) {
  const auto choose = [&](std::span<const Array<Index>> classes, Index cap) {
    return capped::choose_basis(source, set.data, kernel, classes, cap, team);
  };
  if (set.outputs.size() > 1) {
    std::vector<Index> general = choose(std::span(&members.rows(), 1), machine.max_support);
    if (set.classes == 0) return general;
    // Labels choose apart, and may all choose the same. So their rows compete with those of all.
    Array<Index> both;
    std::ranges::set_union(general,
                           choose(by_rarest_class(set, members, team), machine.max_support),
                           std::back_inserter(both));
    return choose(std::span(&both, 1), machine.max_support);
  }
  // Under the linear kernel, any rows span as much as any others.
  if (machine.kind != MachineKind::one_class || kernel.kind == KernelKind::linear)
    return choose(members.by_class(0), machine.max_support);
  // A resumed fit must find the same basis, so the clock has no say in it.
  const Array<Index> outer =
      team.untimed([&] { return outermost_rows(machine, set, members.rows(), source, team); });
  std::vector<Index> basis = choose(std::span(&outer, 1), machine.max_support);
  Array<Index> others;
  std::ranges::set_difference(members.rows(), outer, std::back_inserter(others));
  const auto more = choose(std::span(&others, 1), machine.max_support - std::ssize(basis));
  basis.insert(basis.end(), more.begin(), more.end());
  std::ranges::sort(basis);
  return basis;
}

DecisionFunction train_capped(const Machine& machine, std::span<const Index> basis,
                              std::span<const Example> examples, const Source& source,
                              const qp::Options& options, Team& team) {
  if (!has_moderate_costs(machine, examples)) {
    throw std::invalid_argument(
        "With max_support, C times the largest weight must lie between 1e-60 and 1e60.");
  }
  const auto pass = static_cast<double>(examples.size() * basis.size());
  qp::ProgressMeter progress(pass >= kLeastMeteredValues ? &team : nullptr);
  progress.forecast(kUsualPasses * pass);
  capped::Span span(source, basis, team, [&](double values) { progress.note_values(values); });
  Hyperplane plane = CappedFit(machine, span, options, team).solve(examples);

  DecisionFunction function;
  function.intercept = plane.intercept;
  function.report = plane.report;
  function.report.kkt_violation = std::nan("");
  function.report.squared_norm = dot(plane.weights, plane.weights);
  span.factor().back_substitute(plane.weights, team);
  std::vector<Term> terms;
  terms.reserve(span.features());
  for (Index j = 0; j < span.features(); ++j) terms.push_back({span.basis()[j], plane.weights[j]});
  function.expansion = collect(std::move(terms));
  return function;
}

}  // namespace widemargin
