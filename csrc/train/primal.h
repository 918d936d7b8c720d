// Each kernel machine as a linear::Problem over explicit features, and the measure of a hyperplane.
//
// c_svc and epsilon_svr are such problems as they stand. Each of the others is one at the right
// level s, which is where the mean size of the duals, by weight, is nu:
//
//   machine     targets   epsilon   intercept
//   nu_svc      s y       0         free; the solution is divided by s
//   nu_svr      y         s         free
//   one_class   s         0         none while solving, and -s after
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "linear/problem.h"
#include "linear/samples.h"
#include "linear/separability.h"
#include "train/machine.h"

namespace widemargin {

// f(x) = weights . (x - the samples' offsets) + intercept, with multipliers as its evidence. Unlike
// an expansion, it keeps its digits when the terms of the sum of multiplier * x cancel.
struct Hyperplane {
  Vector weights;
  double intercept = 0;
  double epsilon = 0;  // of the tube, in regression
  Vector multipliers;  // by example
  Report report;
};

// A checkpoint is the intercept, the weights and the multipliers. Any values are a safe start.
Vector pack_plane(const Hyperplane& plane);
// An empty plane, unless the checkpoint has these sizes.
Hyperplane unpack_plane(std::span<const double> saved, Index features, Index examples);

inline bool is_limit(Status status) {
  return status == Status::max_iter || status == Status::max_time;
}

inline bool has_hard_margin(const Machine& machine) {
  return machine.kind == MachineKind::c_svc && machine.C == kInfinity;
}

// Whether the linear solvers can work with this C and these weights.
bool has_moderate_costs(const Machine& machine, std::span<const Example> examples);

class Primal {
 public:
  // Tells the search for a level whether a solution will do. It may fill in the report.
  using Goal = std::function<bool(Hyperplane&)>;

  // The examples and the samples must outlive this. One class needs samples without offsets.
  Primal(const Machine& machine, std::span<const Example> examples, const linear::Samples& samples,
         Team& team);

  // The start may be empty. The report holds the steps, and the status and objectives of the last
  // linear problem. Its status is no_margin if no level was found.
  [[nodiscard]] Hyperplane solve(const Hyperplane& start, linear::Options options,
                                 const Goal& is_enough) const;

  [[nodiscard]] linear::Separability separability() const { return linear::Separability(pose()); }

  // The sum of multiplier * x.
  [[nodiscard]] Vector weights_of(const Vector& multipliers) const;
  // weights . x of each example.
  [[nodiscard]] Vector scores(const Vector& weights) const;

  // Fills in the report, but for its status and steps. If the KKT violation is within the
  // tolerance, the intercept is moved to where the kernel solver would put it.
  void measure(Hyperplane& plane) const;
  // Each of the two objectives alone, with the gap to the other. The intercept stays.
  void measure_primal(Hyperplane& plane, const Vector& scores) const;
  void measure_dual(Hyperplane& plane) const;

  // The bound on the KKT violation.
  [[nodiscard]] double tolerance() const;
  // What keeps one class's rows of this score inside its boundary, however a prediction rounds.
  [[nodiscard]] double guard(double score) const;

 private:
  [[nodiscard]] bool is(MachineKind kind) const { return machine_.kind == kind; }
  [[nodiscard]] bool regresses() const;
  [[nodiscard]] Index size() const { return std::ssize(examples_); }
  [[nodiscard]] double side(Index i) const;
  [[nodiscard]] double target(Index i) const;
  [[nodiscard]] double bound_for_each_weight(const Vector& multipliers) const;

  [[nodiscard]] linear::Problem pose() const;
  void set_level(double level, linear::Problem& problem) const;
  [[nodiscard]] double first_level(const linear::Problem& problem) const;
  [[nodiscard]] double cost_for_each_weight() const;
  [[nodiscard]] double scale_at(double level) const;
  [[nodiscard]] linear::Iterate read(const Hyperplane& start, const linear::Problem& problem) const;
  [[nodiscard]] Hyperplane write(const linear::Iterate& iterate, double level) const;
  [[nodiscard]] Hyperplane search_level(const Hyperplane& start, linear::Options options,
                                        const Goal& is_enough) const;

  const Machine& machine_;
  std::span<const Example> examples_;
  const linear::Samples& samples_;
  Team& team_;
  double total_weight_ = 0;
  double nu_ = 0;             // no more than is feasible
  double target_centre_ = 0;  // centred targets keep their digits
  std::unique_ptr<linear::Design> design_;
};

}  // namespace widemargin
