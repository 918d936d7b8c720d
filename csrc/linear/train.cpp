#include "linear/train.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "linear/scales.h"
#include "linear/solve.h"
#include "linear/stored_samples.h"

namespace widemargin::linear {
namespace {

// Sums of squared multipliers and dual weights must stay within float64.
constexpr double kLargestCost = 1e80;
constexpr double kLeastCost = 1e-120;

using Entries = std::vector<std::pair<Index, double>>;

std::vector<Index> rows_with_weight(const Task& task) {
  std::vector<Index> rows;
  rows.reserve(task.data.rows);
  for (Index row = 0; row < task.data.rows; ++row) {
    if (task.weights[row] > 0) rows.push_back(row);
  }
  if (rows.empty()) throw std::invalid_argument("No row has any weight.");
  return rows;
}

bool has_free_intercept(const Objective& objective) {
  return objective.free_intercept && objective.intercept_scaling > 0;
}

// Turns a task into problems, and their models to and from the caller's coefficients.
class Formulation {
 public:
  Formulation(const Objective& objective, const Task& task, const Samples& samples, Team& team)
      : objective_(objective),
        task_(task),
        team_(team),
        free_intercept_(has_free_intercept(objective)),
        rows_(rows_with_weight(task)),
        samples_(samples),
        constant_(free_intercept_ ? free_constant(samples, rows_) : objective.intercept_scaling),
        target_centre_(free_intercept_ && task.targets != nullptr
                           ? middle_target(targets(), objective.epsilon)
                           : 0) {}

  [[nodiscard]] Index problems() const { return std::max<Index>(std::ssize(task_.contrasts), 1); }
  [[nodiscard]] Index outputs() const {
    return task_.targets == nullptr && task_.contrasts.empty() ? task_.classes : 1;
  }

  [[nodiscard]] std::unique_ptr<Design> design(Index index) const {
    return samples_.design(rows_of(contrast_of(index)), constant_, team_);
  }

  [[nodiscard]] Problem pose(Index index, const Design& design) const {
    const Contrast* contrast = contrast_of(index);
    Problem problem{.design = design,
                    .outputs = outputs(),
                    .epsilon = objective_.epsilon,
                    .classifies = task_.targets == nullptr,
                    .hard = std::isinf(objective_.C),
                    .l1 = objective_.l1,
                    .free_intercept = free_intercept_};
    problem.damping = objective_.squared && !problem.hard ? 0.5 : 0;
    for (Vector* by_row : {&problem.cost, &problem.squared_length, &problem.low, &problem.high}) {
      by_row->resize(problem.stride());
    }
    problem.target.resize(problem.outputs * problem.stride());
    for (Index i = 0; i < problem.rows(); ++i) pose_row(i, contrast, problem);
    const double largest = std::ranges::max(problem.cost);
    if (!(largest <= kLargestCost && largest >= kLeastCost)) {
      throw std::invalid_argument(
          "C times the largest weight must lie between 1e-120 and 1e80: float64 cannot solve the "
          "problem at another scale.");
    }
    return problem;
  }

  // `first` is the number of the problem's first output.
  [[nodiscard]] Iterate read(const Start& start, Index first, const Problem& problem) const {
    Iterate iterate{Vector(problem.unknowns()), Vector(problem.target.size()), {}};
    const Index columns = samples_.features();
    const std::vector<Index>& rows = problem.design.rows();
    for (Index m = 0; m < problem.outputs; ++m) {
      if (start.coefficients != nullptr) {
        double* model = &iterate.model[m * (columns + 1)];
        std::copy_n(start.coefficients + (first + m) * columns, columns, model);
        if (constant_ > 0)
          model[columns] = (start.intercepts[first + m] - shift(model)) / constant_;
      }
      if (start.multipliers.rows == 0) continue;
      start.multipliers.for_each_entry(first + m, [&](Index row, double multiplier) {
        const Index i = std::ranges::lower_bound(rows, row) - rows.begin();
        if (i == problem.rows() || rows[i] != row || problem.cost[i] == 0) return;
        iterate.duals[m * problem.stride() + i] = multiplier / problem.cost[i];
      });
    }
    return iterate;
  }

  // Copies one output's weights, and returns its intercept.
  double write(const double* model, double* coefficients) const {
    std::copy_n(model, samples_.features(), coefficients);
    return constant_ * model[samples_.features()] + shift(model);
  }

 private:
  [[nodiscard]] const Contrast* contrast_of(Index index) const {
    return task_.contrasts.empty() ? nullptr : &task_.contrasts[index];
  }

  [[nodiscard]] std::vector<Index> rows_of(const Contrast* contrast) const {
    if (contrast == nullptr || contrast->negative < 0) return rows_;
    std::vector<Index> rows;
    std::ranges::copy_if(rows_, std::back_inserter(rows), [&](Index row) {
      return task_.labels[row] == contrast->positive || task_.labels[row] == contrast->negative;
    });
    return rows;
  }

  void pose_row(Index i, const Contrast* contrast, Problem& problem) const {
    const Index row = problem.design.rows()[i];
    const double bound = problem.largest_dual();
    double weight = task_.weights[row];
    if (contrast != nullptr) {
      const bool positive = task_.labels[row] == contrast->positive;
      weight *= positive ? contrast->positive_factor : contrast->negative_factor;
      problem.target[i] = positive ? 1 : -1;
      (positive ? problem.high : problem.low)[i] = problem.target[i] * bound;
    } else if (problem.classifies) {
      problem.target[task_.labels[row] * problem.stride() + i] = 1;
    } else {
      problem.target[i] = task_.targets[row] - target_centre_;
      problem.low[i] = -bound;
      problem.high[i] = bound;
    }
    problem.cost[i] = problem.hard ? 1 : objective_.C * weight;
    problem.squared_length[i] = samples_.squared_length(row) + squared(constant_);
  }

  [[nodiscard]] Vector targets() const {
    Vector targets;
    for (const Index row : rows_) targets.push_back(task_.targets[row]);
    return targets;
  }

  // What centring the columns and targets takes from a model's intercept.
  [[nodiscard]] double shift(const double* model) const {
    return target_centre_ - dot(samples_.offsets(), std::span(model, samples_.offsets().size()));
  }

  const Objective& objective_;
  const Task& task_;
  Team& team_;
  bool free_intercept_;
  std::vector<Index> rows_;
  const Samples& samples_;
  double constant_;
  double target_centre_;
};

// A shift of all the classes' free intercepts changes nothing, so they are made to sum to zero.
void centre(std::span<double> intercepts) {
  const double sum = std::accumulate(intercepts.begin(), intercepts.end(), 0.0);
  for (double& intercept : intercepts) intercept -= sum / static_cast<double>(intercepts.size());
}

Entries multipliers_of(const Problem& problem, const double* duals) {
  Entries entries;
  for (Index i = 0; i < problem.rows(); ++i) {
    if (duals[i] != 0) entries.emplace_back(problem.design.rows()[i], problem.cost[i] * duals[i]);
  }
  return entries;
}

}  // namespace

Trained train(const Objective& objective, const Task& task, const Start& start,
              const Options& options, double* coefficients, double* intercepts, Team& team) {
  const StoredSamples samples(task.data, rows_with_weight(task), has_free_intercept(objective),
                              team);
  return train(objective, task, samples, start, options, coefficients, intercepts, team);
}

Trained train(const Objective& objective, const Task& task, const Samples& samples,
              const Start& start, const Options& options, double* coefficients, double* intercepts,
              Team& team) {
  const Formulation formulation(objective, task, samples, team);
  Trained trained{std::vector<Report>(formulation.problems()), {0}, {}, {}};
  std::vector<Entries> multipliers(formulation.problems() * formulation.outputs());
  std::atomic<bool> must_advance = start.coefficients != nullptr;
  team.for_each(formulation.problems(), [&](Index index) {
    const auto design = formulation.design(index);
    const Problem problem = formulation.pose(index, *design);
    const Index first = index * problem.outputs;
    Iterate iterate = formulation.read(start, first, problem);
    solve(problem, samples.nonzeros(), options, must_advance, iterate);
    for (Index m = 0; m < problem.outputs; ++m) {
      intercepts[first + m] = formulation.write(&iterate.model[m * problem.design.width()],
                                                coefficients + (first + m) * samples.features());
      if (!task.wants_multipliers) continue;
      multipliers[first + m] = multipliers_of(problem, &iterate.duals[m * problem.stride()]);
    }
    if (problem.free_intercept && problem.outputs > 1)
      centre({intercepts, intercepts + task.classes});
    trained.reports[index] = iterate.report;
    team.note_problem_done();
  });
  for (const Entries& entries : multipliers) {
    for (const auto& [sample, multiplier] : entries) {
      trained.samples.push_back(sample);
      trained.multipliers.push_back(multiplier);
    }
    trained.row_start.push_back(std::ssize(trained.samples));
  }
  return trained;
}

}  // namespace widemargin::linear
