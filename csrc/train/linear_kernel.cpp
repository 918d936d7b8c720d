#include "train/linear_kernel.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "linear/newton.h"
#include "linear/stored_samples.h"
#include "qp/checkpoint.h"
#include "train/primal.h"

namespace widemargin {
namespace {

// At this duality gap the multipliers as a rule meet the kernel solver's tolerance as they are.
constexpr double kPrimalTolerance = 1e-9;
// Explicit weights count as the multipliers' own if the relative gap is this fraction of tol.
constexpr double kGapFraction = 0.1;
// A level converges fast at the end, so its search aims at this fraction of the tolerance.
constexpr double kLevelAim = 0.1;
// Rounding below this fraction of the tolerance is ignored.
constexpr double kNegligible = 1e-3;
// Well inside the lengths that linear::StoredSamples accepts.
constexpr double kLargestNorm = 1e55;

// The linear solvers go first on many rows for each column. On fewer they do if the problem is
// stiff: if C times the rows' mean square, which is about the kernel solver's steps a row, is
// large.
constexpr double kManyRows = 2000;
constexpr double kManyRowsAColumn = 40;
constexpr double kLeastRows = 250;
constexpr double kRowsAColumn = 2;
constexpr double kLeastStiffness = 300;
// So stiff a problem is beyond the kernel solver, whatever its shape.
constexpr double kHopelessStiffness = 1e10;
// A Cholesky factor this small costs next to nothing.
constexpr Index kNarrowColumns = 500;
// Otherwise the kernel solver goes first, and hands over if it is not done in about the time that
// the linear solvers would take: in so many steps, and so many for each row and each entry.
constexpr Index kTrialSteps = 2000;
constexpr double kTrialStepsARow = 10;
constexpr double kTrialStepsAnEntry = 0.3;
// With a max_iter below this, the kernel solver works alone on a soft margin.
constexpr Index kLeastPrimalSteps = 1000;

class LinearKernelFit {
 public:
  LinearKernelFit(const Machine& machine, const Matrix& data, Array<Example> examples,
                  const Source& source, const qp::Options& options, Team& team)
      : machine_(machine),
        data_(data),
        examples_(std::move(examples)),
        source_(source),
        options_(options),
        team_(team) {
    for (const Example& example : examples_) {
      team.check_now_and_then(example.sample);
      const double norm = source.rounding(example.sample).norm;
      radius_ = std::max(radius_, norm);
      stiffness_ += machine.C * example.weight * squared(norm) / rows();
    }
    if (has_hard_margin(machine)) stiffness_ = kInfinity;  // not the NaN of a row of zeros
  }

  DecisionFunction solve() {
    if (!may_use_linear_solvers()) return solve_dual(-1);
    const auto run = [&] { return has_hard_margin(machine_) ? solve_hard() : solve_by_both(); };
    qp::Checkpoints* const checkpoints = options_.checkpoints;
    if (checkpoints == nullptr) return run();
    // Early multipliers say little about w, so a fit that will be resumed keeps the whole plane.
    const std::uint64_t key = checkpoints->key_of(description());
    plane_ = unpack_plane(checkpoints->find(key), data_.columns, std::ssize(examples_));
    DecisionFunction function = run();
    if (!plane_.weights.empty())
      checkpoints->record(key, pack_plane(plane_), function.report.status);
    return function;
  }

 private:
  [[nodiscard]] Vector description() const {
    Vector numbers{machine_.C, machine_.nu, machine_.epsilon};
    for (const Example& e : examples_)
      numbers.insert(numbers.end(), {static_cast<double>(e.sample), e.target, e.weight});
    return numbers;
  }

  // Beside a column on a very large scale, the kernel solver cannot tell a margin from none, and
  // slices of time may never bring it to an end.
  [[nodiscard]] bool settles_hard_margin(const Report& dual) {
    if (dual.status == Status::unbounded)
      return primal().separability().is_ruled_out(dual.norm_bound);
    if (dual.status == Status::max_time && options_.checkpoints != nullptr)
      return plane_.weights.empty() && !primal().separability().has_large_columns();
    return is_final(dual.status);
  }

  DecisionFunction solve_hard() {
    DecisionFunction dual = solve_dual(-1);
    if (settles_hard_margin(dual.report)) return dual;
    const bool has_dual = dual.report.status != Status::unbounded;
    Hyperplane plane = plane_ = solve_primal(!plane_.weights.empty());
    const Report found = plane.report;  // its objective is infinite unless the plane separates
    if (found.status == Status::unbounded)
      return has_dual && !is_limit(dual.report.status) ? dual : function_of(plane, found.status);
    if (is_optimal(plane)) return function_of(plane, Status::optimal);
    const Status status = found.status == Status::optimal ? Status::imprecise : found.status;
    if (!has_dual || found.primal_objective <= dual.report.primal_objective)
      return function_of(plane, status);
    dual.report.status = status;
    return dual;
  }

  DecisionFunction solve_by_both() {
    const bool resumes = !plane_.weights.empty();
    if (resumes) options_.checkpoints = nullptr;  // they would bring back an earlier trial
    const bool primal_first = resumes || linear_solvers_pay();
    const bool warm = std::ranges::any_of(examples_, [](const Example& e) { return e.start != 0; });
    if (warm || !primal_first) {
      DecisionFunction trial = solve_dual(primal_first ? 0 : trial_steps());
      // A trial without steps is no advance, so a slice of time must not end with it.
      const bool sliced = resumes || options_.checkpoints != nullptr;
      const bool goes_on = sliced && primal_first && trial.report.status == Status::max_time;
      if (is_final(trial.report.status) && !goes_on) return trial;
    }

    Hyperplane plane = plane_ = solve_primal(resumes);
    for (Index i = 0; i < std::ssize(examples_); ++i) examples_[i].start = plane.multipliers[i];
    options_.checkpoints = nullptr;  // they would bring back the trial
    if (plane.report.status == Status::no_margin) return solve_dual(-1);
    // Where the multipliers can hold w, the kernel solver verifies them, and they are the model.
    const bool hopeless = kRoundoff<double> * std::sqrt(dot(plane.multipliers, plane.multipliers)) *
                              squared(radius_) >
                          primal().tolerance();
    if (!hopeless || !is_optimal(plane)) {
      DecisionFunction dual = solve_dual(kTrialSteps);
      if (dual.report.status == Status::optimal) return dual;
      if (!is_optimal(plane)) {
        if (!hopeless && !is_final(dual.report.status)) dual = solve_dual(-1);
        Status& status = dual.report.status;
        if (status == Status::max_iter && !is_final(status)) status = Status::imprecise;
        if (plane.report.status == Status::max_time) status = Status::max_time;  // the first cause
        if (is_better(dual, plane)) return dual;
        return function_of(plane, is_limit(status) ? status : Status::imprecise);
      }
    }
    return function_of(plane, Status::optimal);
  }

  [[nodiscard]] double rows() const { return static_cast<double>(examples_.size()); }

  [[nodiscard]] bool may_use_linear_solvers() const {
    const qp::Overrides& overrides = options_.overrides;
    const bool overridden =
        overrides.working_set > 0 || overrides.cache || overrides.float32 || overrides.pilot;
    if (overridden || !(radius_ <= kLargestNorm)) return false;
    const bool has_steps = options_.max_steps < 0 || options_.max_steps >= kLeastPrimalSteps;
    return has_hard_margin(machine_) || (has_steps && has_moderate_costs(machine_, examples_));
  }

  [[nodiscard]] bool linear_solvers_pay() const {
    if (stiffness_ >= kHopelessStiffness) return true;
    // These two need many linear problems, and have no C to make them stiff.
    if (machine_.kind == MachineKind::nu_svc || machine_.kind == MachineKind::one_class)
      return false;
    const auto columns = static_cast<double>(data_.columns);
    return rows() >= std::max(kManyRows, kManyRowsAColumn * columns) ||
           (rows() >= std::max(kLeastRows, kRowsAColumn * columns) &&
            stiffness_ >= kLeastStiffness);
  }

  [[nodiscard]] Index trial_steps() const {
    const double entries =
        static_cast<double>(data_.columns) +
        rows() * static_cast<double>(data_.stored()) / static_cast<double>(data_.rows);
    return kTrialSteps +
           static_cast<Index>(kTrialStepsARow * rows() + kTrialStepsAnEntry * entries);
  }

  // At most `steps`, and what max_iter leaves. Negative is no limit.
  [[nodiscard]] Index allowed(Index steps) const {
    if (options_.max_steps < 0) return steps;
    const Index left = std::max<Index>(options_.max_steps - steps_, 0);
    return steps < 0 ? left : std::min(steps, left);
  }

  // Whether no solver can, or may, improve on this outcome.
  [[nodiscard]] bool is_final(Status status) const {
    return status == Status::max_iter ? allowed(-1) == 0
                                      : status == Status::optimal || is_limit(status);
  }

  [[nodiscard]] bool is_optimal(Hyperplane& plane, double aim = 1) {
    primal().measure(plane);
    const Report& report = plane.report;
    return report.kkt_violation <= aim * primal().tolerance() &&
           report.duality_gap <= kGapFraction * machine_.tol * std::abs(report.primal_objective);
  }

  [[nodiscard]] bool is_better(const DecisionFunction& dual, const Hyperplane& plane) const {
    if (std::ranges::all_of(plane.multipliers, [](double b) { return b == 0; })) return true;
    // Each nu_svc solution has a C of its own, so their objectives cannot be compared.
    return dual.report.status == Status::optimal ||
           (machine_.kind != MachineKind::nu_svc &&
            dual.report.primal_objective < plane.report.primal_objective);
  }

  const Primal& primal() {
    if (primal_) return *primal_;
    std::vector<Index> rows(examples_.size());
    std::ranges::transform(examples_, rows.begin(), &Example::sample);
    samples_ = std::make_unique<linear::StoredSamples>(
        data_, rows, machine_.kind != MachineKind::one_class, team_);
    return primal_.emplace(machine_, examples_, *samples_, team_);
  }

  Hyperplane solve_primal(bool resumes) {
    Hyperplane start = plane_;
    if (!resumes) {
      for (const Example& example : examples_) start.multipliers.push_back(example.start);
    }
    linear::Options options{.tol = kPrimalTolerance,
                            .max_steps = allowed(std::numeric_limits<Index>::max())};
    // On such columns, Newton's method cannot finish what coordinate descent has begun.
    if (stiffness_ >= kHopelessStiffness) {
      const bool narrow = data_.columns < std::min<Index>(linear::kLargestGram,
                                                          kNarrowColumns + std::ssize(examples_));
      options.method = narrow ? linear::Method::cholesky : linear::Method::conjugate_gradients;
      // Nor can it go on from half way, so it begins afresh, and a resumed fit runs to the end.
      options.must_finish = resumes;
      start = {};
    } else if (data_.columns >= linear::kLargestGram) {
      options.tol = linear::kTightTolerance;  // any less takes steps by conjugate gradients
    }
    const auto is_enough = [this](Hyperplane& candidate) {
      return is_optimal(candidate, kLevelAim);
    };
    std::atomic<bool> must_advance = resumes;
    options.must_advance = &must_advance;
    Hyperplane plane = primal().solve(start, options, is_enough);
    steps_ += plane.report.steps;
    return plane;
  }

  // By the kernel solver, from the examples' starts.
  DecisionFunction solve_dual(Index most_steps) {
    qp::Options options = options_;
    options.max_steps = allowed(most_steps);
    options.wants_objectives = true;  // they decide between the two solvers
    DecisionFunction function = train_one(machine_, examples_, source_, options, team_);
    function.report.steps = steps_ += function.report.steps;
    const Status status = function.report.status;
    if (status == Status::unbounded || radius_ > kLargestNorm || holds_w(function.expansion)) {
      return function;
    }
    Hyperplane plane = hyperplane_of(function);
    primal().measure(plane);
    const bool lost =
        status == Status::optimal && !(plane.report.kkt_violation <= primal().tolerance());
    DecisionFunction measured = function_of(plane, lost ? Status::imprecise : status);
    measured.counters = function.counters;
    return measured;
  }

  // Whether the expansion gives the same values however it is summed, even on uncentred rows.
  [[nodiscard]] bool holds_w(const Expansion& expansion) const {
    double size = 0;
    for (const double weight : expansion.weights) size += std::abs(weight);
    double first = 0;
    data_.for_each_entry(examples_[0].sample,
                         [&](Index, double value) { first += squared(value); });
    const double longest = std::sqrt(first) + 2 * radius_;
    const double unit = machine_.kind == MachineKind::one_class ? std::min(size, 1.0) : 1;
    return kRoundoff<double> * size * squared(longest) <= kNegligible * machine_.tol * unit;
  }

  [[nodiscard]] double shift(const Vector& weights) const {
    return dot(samples_->offsets(), std::span(weights).first(samples_->offsets().size()));
  }

  Hyperplane hyperplane_of(const DecisionFunction& function) {
    Hyperplane plane{{}, 0, function.epsilon, Vector(examples_.size()), function.report};
    const Expansion& expansion = function.expansion;
    for (Index t = 0, i = 0; t < expansion.size(); ++t) {
      while (examples_[i].sample < expansion.samples[t]) ++i;
      plane.multipliers[i] = expansion.weights[t];
    }
    plane.weights = primal().weights_of(plane.multipliers);
    plane.intercept = function.intercept + shift(plane.weights);
    return plane;
  }

  [[nodiscard]] DecisionFunction function_of(const Hyperplane& plane, Status status) const {
    DecisionFunction function;
    for (Index i = 0; i < std::ssize(examples_); ++i) {
      if (plane.multipliers[i] == 0) continue;
      function.expansion.samples.push_back(examples_[i].sample);
      function.expansion.weights.push_back(plane.multipliers[i]);
    }
    for (Index j = 0; j < std::ssize(plane.weights); ++j) {
      if (j == 0 || plane.weights[j] != 0) function.weights.emplace_back(j, plane.weights[j]);
    }
    function.intercept = plane.intercept - shift(plane.weights);
    function.report = plane.report;
    function.report.status = status;
    function.report.steps = steps_;
    return function;
  }

  const Machine& machine_;
  const Matrix& data_;
  Array<Example> examples_;
  const Source& source_;
  qp::Options options_;
  Team& team_;
  double radius_ = 0;  // the greatest distance of a row from the source's centre
  double stiffness_ = 0;
  Index steps_ = 0;   // of both solvers
  Hyperplane plane_;  // the linear solvers' latest, if any
  std::unique_ptr<linear::StoredSamples> samples_;
  std::optional<Primal> primal_;
};

}  // namespace

DecisionFunction train_linear_kernel(const Machine& machine, const Matrix& data,
                                     Array<Example> examples, const Source& source,
                                     const qp::Options& options, Team& team) {
  return LinearKernelFit(machine, data, std::move(examples), source, options, team).solve();
}

std::vector<double> score_by_weights(const DecisionFunction& function, const Matrix& data,
                                     std::span<const Index> samples, Team& team) {
  Vector model(data.columns);
  for (const auto& [column, weight] : function.weights) model[column] = weight;
  std::vector<double> scores(samples.size());
  for (Index t = 0; t < std::ssize(samples); ++t) {
    team.check_now_and_then(t);
    double sum = 0;
    data.for_each_entry(samples[t], [&](Index column, double x) { sum += model[column] * x; });
    scores[t] = sum + function.intercept;
  }
  return scores;
}

}  // namespace widemargin
