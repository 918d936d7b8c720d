#include "linear/train.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "linear/coefficient_table.h"
#include "linear/far_targets.h"
#include "linear/scales.h"
#include "linear/stored_samples.h"

namespace widemargin::linear {
namespace {

// Sums of squared multipliers and dual weights must stay within float64.
constexpr double kLargestCost = 1e80;
constexpr double kLeastCost = 1e-120;

using Entries = std::vector<std::pair<Index, double>>;

// In any of the tasks.
std::vector<Index> rows_with_weight(std::span<const Task> tasks, Index count) {
  std::vector<Index> rows;
  rows.reserve(count);
  for (Index row = 0; row < count; ++row) {
    if (std::ranges::any_of(tasks, [&](const Task& task) { return task.weights[row] > 0; })) {
      rows.push_back(row);
    }
  }
  if (rows.empty()) throw std::invalid_argument("No row has any weight.");
  return rows;
}

Index problems_of(const Task& task) { return std::max<Index>(std::ssize(task.contrasts), 1); }

Index outputs_of(const Task& task) {
  return task.targets == nullptr && task.contrasts.empty() ? task.classes : 1;
}

bool has_free_intercept(const Objective& objective) {
  return objective.free_intercept && objective.intercept_scaling > 0;
}

// Turns one of a task's problems into a Problem, and its model to and from the caller's
// coefficients.
class Formulation {
 public:
  Formulation(const Objective& objective, const Task& task, Index index, Index rows,
              const Samples& samples, Team& team)
      : objective_(objective),
        task_(task),
        contrast_(task.contrasts.empty() ? nullptr : &task.contrasts[index]),
        team_(team),
        free_intercept_(has_free_intercept(objective)),
        rows_(rows_with_weight({&task, 1}, rows)),
        samples_(samples),
        constant_(free_intercept_ ? free_constant(samples, rows_) : objective.intercept_scaling),
        target_centre_(free_intercept_ && task.targets != nullptr
                           ? middle_target(targets(), objective.epsilon)
                           : 0) {
    if (contrast_ == nullptr || contrast_->negative < 0) return;
    std::erase_if(rows_, [&](Index row) {
      return task.labels[row] != contrast_->positive && task.labels[row] != contrast_->negative;
    });
  }

  // The 1 or -1 of a contrast whose other side has no weight, and else zero.
  [[nodiscard]] double only_side() const {
    if (contrast_ == nullptr) return 0;
    const auto has_weight = [&](bool positive) {
      return (positive ? contrast_->positive_factor : contrast_->negative_factor) > 0 &&
             std::ranges::any_of(rows_, [&](Index row) {
               return (task_.labels[row] == contrast_->positive) == positive;
             });
    };
    return (has_weight(true) ? 1 : 0) - (has_weight(false) ? 1 : 0);
  }

  [[nodiscard]] std::unique_ptr<Design> design() const {
    return samples_.design(rows_, constant_, team_);
  }

  [[nodiscard]] Problem pose(const Design& design) const {
    Problem problem{.design = design,
                    .outputs = outputs_of(task_),
                    .epsilon = objective_.epsilon,
                    .classifies = task_.targets == nullptr,
                    .hard = std::isinf(objective_.C),
                    .l1 = objective_.l1,
                    .free_intercept = free_intercept_};
    problem.damping = objective_.squared && !problem.hard ? 0.5 : 0;
    for (Vector* by_row : {&problem.cost, &problem.squared_length, &problem.low, &problem.high}) {
      by_row->resize(problem.stride());
    }
    problem.target = problem.zeros();
    for (Index i = 0; i < problem.rows(); ++i) {
      team_.check_now_and_then(i);
      pose_row(i, problem);
    }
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
    Iterate iterate{Vector(problem.unknowns()), problem.zeros(), {}};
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

  // Of one output's model.
  [[nodiscard]] double intercept(const double* model) const {
    return constant_ * model[samples_.features()] + shift(model);
  }

 private:
  void pose_row(Index i, Problem& problem) const {
    const Index row = problem.design.rows()[i];
    const double bound = problem.largest_dual();
    double weight = task_.weights[row];
    if (contrast_ != nullptr) {
      const bool positive = task_.labels[row] == contrast_->positive;
      weight *= positive ? contrast_->positive_factor : contrast_->negative_factor;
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
  const Contrast* contrast_;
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

// One of the problems of a task.
struct Job {
  const Task& task;
  Index index;
  Index first_output;  // among those of all the tasks
};

// `multipliers` has a place for each output of all the tasks.
Report run(const Job& job, const Formulation& formulation, const Samples& samples,
           const Start& start, const Options& options, const Destination& destination,
           const CoefficientTable& coefficients, std::vector<Entries>& multipliers) {
  double* intercepts = destination.intercepts + job.first_output;
  if (const double side = formulation.only_side(); side != 0) {
    coefficients.write(job.first_output, Vector(samples.features()).data());
    *intercepts = side;
    return {.status = Status::optimal};
  }
  const auto design = formulation.design();
  Problem problem = formulation.pose(*design);
  Iterate iterate = formulation.read(start, job.first_output, problem);
  solve_with_far_targets(problem, samples.nonzeros(), options, iterate);
  for (Index m = 0; m < problem.outputs; ++m) {
    coefficients.write(job.first_output + m, &iterate.model[m * design->width()]);
    intercepts[m] = formulation.intercept(&iterate.model[m * design->width()]);
    if (!destination.wants_multipliers) continue;
    multipliers[job.first_output + m] =
        multipliers_of(problem, &iterate.duals[m * problem.stride()]);
  }
  if (problem.free_intercept && problem.outputs > 1)
    centre({intercepts, intercepts + problem.outputs});
  return iterate.report;
}

}  // namespace

Trained train(const Objective& objective, const Matrix& data, const std::vector<Task>& tasks,
              const Start& start, Options options, const Destination& destination, Team& team) {
  const StoredSamples samples(data, rows_with_weight(tasks, data.rows),
                              has_free_intercept(objective), team);
  std::vector<Job> jobs;
  Index outputs = 0;
  for (const Task& task : tasks) {
    for (Index index = 0; index < problems_of(task); ++index, outputs += outputs_of(task)) {
      jobs.push_back({task, index, outputs});
    }
  }
  std::atomic<bool> must_advance = start.coefficients != nullptr;
  options.must_advance = &must_advance;
  Trained trained{std::vector<Report>(jobs.size()), {0}, {}, {}};
  std::vector<Entries> multipliers(outputs);
  const CoefficientTable coefficients(destination.coefficients, samples.features(), outputs);
  team.for_each(std::ssize(jobs), [&](Index at) {
    const Job& job = jobs[at];
    const Formulation formulation(objective, job.task, job.index, data.rows, samples, team);
    trained.reports[at] =
        run(job, formulation, samples, start, options, destination, coefficients, multipliers);
    team.note_problem_done();
  });
  coefficients.finish(team);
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
