#include "train/primal.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/passes.h"
#include "linear/far_targets.h"
#include "linear/scales.h"
#include "linear/solve.h"
#include "train/level_search.h"

namespace widemargin {
namespace {

// Squares of sums of such costs are far inside float64's range.
constexpr double kLargestCost = 1e60;
// The search takes about ten problems, and twenty where the first level is off by many digits.
constexpr int kMostLevels = 60;
// A mean dual this close to nu, relatively, differs from it by rounding alone.
constexpr double kSameFraction = 1e-11;
// A problem is first solved to this gap, which is enough if its mean dual is then this far from nu.
// Among few rows, the mean dual is not smooth enough for that.
constexpr Index kLeastRoughRows = 2000;
constexpr double kRoughGap = 1e-3;
constexpr double kFarFraction = 0.05;
// Below this level, for rows of length 1 or more, w is too short to count as a margin.
constexpr double kLeastLevel = 1e-6;

Vector between(const Vector& from, const Vector& to, double fraction) {
  Vector mixed(from.size());
  std::ranges::transform(from, to, mixed.begin(),
                         [=](double a, double b) { return std::lerp(a, b, fraction); });
  return mixed;
}

}  // namespace

Vector pack_plane(const Hyperplane& plane) {
  Vector body{plane.intercept};
  body.insert(body.end(), plane.weights.begin(), plane.weights.end());
  body.insert(body.end(), plane.multipliers.begin(), plane.multipliers.end());
  return body;
}

Hyperplane unpack_plane(std::span<const double> saved, Index features, Index examples) {
  Hyperplane plane;
  if (std::ssize(saved) != 1 + features + examples) return plane;
  plane.intercept = saved[0];
  plane.weights.assign(saved.begin() + 1, saved.end() - examples);
  plane.multipliers.assign(saved.end() - examples, saved.end());
  return plane;
}

bool has_moderate_costs(const Machine& machine, std::span<const Example> examples) {
  const bool has_cost =
      machine.kind != MachineKind::nu_svc && machine.kind != MachineKind::one_class;
  const double largest =
      (has_cost ? machine.C : 1) * std::ranges::max(examples, {}, &Example::weight).weight;
  return largest <= kLargestCost && largest >= 1 / kLargestCost;
}

Primal::Primal(const Machine& machine, std::span<const Example> examples,
               const linear::Samples& samples, Team& team)
    : machine_(machine), examples_(examples), samples_(samples), team_(team), nu_(machine.nu) {
  std::vector<Index> rows(size());
  Vector targets(regresses() ? size() : 0);
  for_each_index(size(), team, [&](Index i) {
    rows[i] = examples[i].sample;
    if (regresses()) targets[i] = examples[i].target;
  });
  total_weight_ = sum_over(size(), team, [&](Index i) { return examples[i].weight; });
  if (is(MachineKind::nu_svc)) {
    const double positive =
        sum_over(size(), team, [&](Index i) { return side(i) > 0 ? examples[i].weight : 0; });
    nu_ = std::min(nu_, 2 * std::min(positive, total_weight_ - positive) / total_weight_);
  }
  if (regresses()) target_centre_ = linear::middle_target(std::move(targets), machine.epsilon);
  const double constant = is(MachineKind::one_class) ? 0 : linear::free_constant(samples, rows);
  design_ = samples.design(std::move(rows), constant, team);
}

Hyperplane Primal::solve(const Hyperplane& start, linear::Options options,
                         const Goal& is_enough) const {
  if (!is(MachineKind::c_svc) && !is(MachineKind::epsilon_svr)) {
    return search_level(start, options, is_enough);
  }
  linear::Problem problem = pose();
  linear::Iterate iterate = read(start, problem);
  linear::solve_with_far_targets(problem, samples_.nonzeros(), options, iterate);
  return write(iterate, machine_.epsilon);
}

// The solutions at two levels on either side of the right one are mixed, so that the duals have
// their sum exactly. By convexity, the mixture's gap closes as the levels do.
Hyperplane Primal::search_level(const Hyperplane& start, linear::Options options,
                                const Goal& is_enough) const {
  linear::Problem problem = pose();
  linear::Iterate iterate = read(start, problem);
  const bool has_level = is(MachineKind::one_class) && start.intercept < 0;
  LevelSearch search(has_level ? -start.intercept / scale_at(0) : first_level(problem),
                     is(MachineKind::nu_svr));
  std::array<linear::Iterate, 2> ends;  // below the right level, and above it
  Hyperplane plane;
  Index steps = 0;
  // A checkpoint holds no bracket, so a resumed search advances only by finishing.
  options.must_finish = options.must_advance != nullptr && *options.must_advance;
  // By how much the mean dual exceeds nu, in the sign that rises with the level.
  const auto excess_at = [&](double tol) {
    // On columns of very different scales, a start from zero succeeds where a close one fails.
    for (const bool cold : {false, true}) {
      if (cold) iterate = read({}, problem);
      iterate.report = {};
      linear::Options each = options;
      each.tol = tol;
      each.max_steps -= steps;
      linear::solve(problem, samples_.nonzeros(), each, iterate);
      iterate.report.steps = steps += iterate.report.steps;
      if (iterate.report.status != Status::imprecise) break;
    }
    double sum = 0;
    for (Index i = 0; i < size(); ++i) sum += examples_[i].weight * std::abs(iterate.duals[i]);
    return (sum / total_weight_ / nu_ - 1) * (regresses() ? -1 : 1);
  };
  const double least =
      regresses() ? 0 : kLeastLevel * std::min(1.0, std::ranges::max(problem.squared_length));
  for (int round = 0; round < kMostLevels && (round == 0 || search.next() >= least); ++round) {
    const double level = search.next();
    set_level(level, problem);
    const bool rough = size() >= kLeastRoughRows && level > 0 && options.tol < kRoughGap;
    double excess = rough ? excess_at(kRoughGap) : 0;
    if (std::abs(excess) < kFarFraction) excess = excess_at(options.tol);
    if (is_limit(iterate.report.status)) {
      plane = search.is_bracketed() ? plane : write(iterate, level);
      plane.report = iterate.report;
      return plane;
    }
    if (std::abs(excess) <= kSameFraction || (level == 0 && excess > 0)) {
      return write(iterate, level);
    }
    search.note(excess);
    ends[excess > 0 ? 1 : 0] = iterate;
    if (!search.is_bracketed()) continue;
    const double t = search.crossing();
    plane = write({between(ends[0].model, ends[1].model, t),
                   between(ends[0].duals, ends[1].duals, t), iterate.report},
                  search.level_at(t));
    if (is_enough(plane) || search.is_exhausted()) break;
  }
  if (search.is_bracketed()) return plane;
  plane = write(iterate, search.next());
  plane.report.status = Status::no_margin;
  return plane;
}

bool Primal::regresses() const { return is(MachineKind::epsilon_svr) || is(MachineKind::nu_svr); }

// The sign that an example's multiplier must have, or 0 for either.
double Primal::side(Index i) const {
  return regresses() ? 0 : (is(MachineKind::one_class) ? 1 : examples_[i].target);
}

// Of the finished model.
double Primal::target(Index i) const {
  return is(MachineKind::one_class) ? 0 : examples_[i].target;
}

// Without a C, the solution is in proportion to the weights, so they are brought to a mean of 1.
double Primal::cost_for_each_weight() const {
  const bool has_cost = regresses() || is(MachineKind::c_svc);
  return has_cost ? machine_.C : static_cast<double>(size()) / total_weight_;
}

// The factor from the linear problem's solution to the machine's.
double Primal::scale_at(double level) const {
  if (is(MachineKind::nu_svc)) return 1 / level;
  return is(MachineKind::one_class) ? 1 / cost_for_each_weight() : 1;
}

linear::Problem Primal::pose() const {
  linear::Problem problem{.design = *design_,
                          .epsilon = is(MachineKind::epsilon_svr) ? machine_.epsilon : 0,
                          .classifies = is(MachineKind::c_svc),
                          .hard = has_hard_margin(machine_),
                          .free_intercept = !is(MachineKind::one_class)};
  for (Vector* by_row :
       {&problem.cost, &problem.squared_length, &problem.target, &problem.low, &problem.high}) {
    by_row->resize(problem.stride());
    team_.check();
  }
  const double cost = cost_for_each_weight();
  for_each_index(size(), team_, [&](Index i) {
    const Example& example = examples_[i];
    problem.cost[i] = problem.hard ? 1 : cost * example.weight;
    problem.squared_length[i] =
        samples_.squared_length(example.sample) + squared(design_->constant());
    problem.target[i] = target(i) - target_centre_;
    problem.low[i] = side(i) > 0 ? 0 : -problem.largest_dual();
    problem.high[i] = side(i) < 0 ? 0 : problem.largest_dual();
  });
  return problem;
}

void Primal::set_level(double level, linear::Problem& problem) const {
  if (regresses()) {
    problem.epsilon = level;
    return;
  }
  for (Index i = 0; i < size(); ++i) problem.target[i] = level * side(i);
}

// The mean distance of a target from the centre; or the mean score, were all duals equal.
double Primal::first_level(const linear::Problem& problem) const {
  std::array<double, 2> costs{};  // of the negative side, and of the rest
  double distance = 0;
  for (Index i = 0; i < size(); ++i) {
    costs[side(i) < 0 ? 0 : 1] += problem.cost[i];
    distance += problem.cost[i] * std::abs(problem.target[i]);
  }
  if (regresses()) return distance / (costs[0] + costs[1]);
  const double sum = nu_ * (costs[0] + costs[1]);
  const double each_side = costs[0] > 0 ? sum / 2 : sum;
  Vector multipliers(size());
  for (Index i = 0; i < size(); ++i) {
    multipliers[i] = side(i) * each_side * problem.cost[i] / costs[side(i) < 0 ? 0 : 1];
  }
  const Vector weights = weights_of(multipliers);
  const double level = dot(weights, weights) / sum;
  return level > 0 ? level : 1;
}

linear::Iterate Primal::read(const Hyperplane& start, const linear::Problem& problem) const {
  linear::Iterate iterate{Vector(problem.unknowns()), Vector(problem.stride()), {}};
  if (is(MachineKind::nu_svc)) return iterate;  // a start does not tell its scale
  const double scale = scale_at(0);
  for (Index j = 0; j < std::ssize(start.weights); ++j) iterate.model[j] = start.weights[j] / scale;
  if (!start.weights.empty() && problem.free_intercept) {
    iterate.model.back() = (start.intercept - target_centre_) / design_->constant();
  }
  for (Index i = 0; i < std::ssize(start.multipliers); ++i) {
    if (problem.cost[i] > 0) iterate.duals[i] = start.multipliers[i] / scale / problem.cost[i];
  }
  return iterate;
}

Hyperplane Primal::write(const linear::Iterate& iterate, double level) const {
  const double factor = scale_at(level);
  const double intercept = is(MachineKind::one_class)
                               ? -level
                               : design_->constant() * iterate.model.back() + target_centre_;
  Hyperplane plane{.weights = {iterate.model.begin(), iterate.model.end() - 1},
                   .intercept = factor * intercept,
                   .epsilon = regresses() ? level : 0,
                   .multipliers = Vector(size()),
                   .report = iterate.report};
  scale(plane.weights, factor);
  const double bound = is(MachineKind::one_class) ? 1 : factor * cost_for_each_weight();
  for_each_index(size(), team_, [&](Index i) {
    plane.multipliers[i] = (std::isinf(bound) ? 1 : bound * examples_[i].weight) * iterate.duals[i];
  });
  return plane;
}

Vector Primal::weights_of(const Vector& multipliers) const {
  Vector sum(design_->width());
  design_->add_transposed(multipliers.data(), sum.data());
  sum.pop_back();
  return sum;
}

Vector Primal::scores(const Vector& weights) const {
  Vector model = weights;
  model.push_back(0);
  Vector scores(size());
  design_->multiply(model.data(), scores.data());
  return scores;
}

}  // namespace widemargin
