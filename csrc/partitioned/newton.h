// Solves a linear problem from sums over all rows, when too many have a loss to collect them.
//
// Newton's method minimises the primal objective, with one pass for each point that it tries. Given
// only the Hessian's diagonal, L-BFGS does. A loss with a corner is smoothed, no more than the gap
// allows. The slopes of the smoothed loss are feasible multipliers, so each pass proves a gap.
// (linear/newton.h keeps a centre for each row, which workers that remember nothing cannot.)
//
// Far targets are first drawn in, for the reason in linear/far_targets.h. They are let out by
// stages, each of which starts from the last one's optimum, and mostly takes one pass.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "base/report.h"
#include "base/team.h"
#include "dense/cholesky.h"
#include "partitioned/sums.h"

namespace widemargin::partitioned {

struct NewtonOptions {
  double tol;  // on the duality gap, relative to the objective
  double smoothing;
  double reach;  // beyond which a target is far
  bool hessian;
  bool free_intercept;  // the last weight is not in the penalty
};

// The caller makes the passes, so that several problems can share them.
class SummedNewton {
 public:
  SummedNewton(const Loss& loss, Vector start, const NewtonOptions& options);

  // Where the next sums are wanted.
  [[nodiscard]] const Vector& point() const { return point_; }
  [[nodiscard]] double smoothing() const { return options_.smoothing; }
  [[nodiscard]] double reach() const { return options_.reach; }

  // Takes those sums. Returns false once it is optimal, or rounding allows no more progress.
  bool advance(std::span<const double> values, Team& team);

  [[nodiscard]] const Vector& best_point() const { return best_point_; }
  // Of the best point. Until advance() has returned false, the status is max_iter.
  [[nodiscard]] Report report() const;

 private:
  // A point, with the smoothed objective there.
  struct Position {
    Vector point;
    double value;
    Vector gradient;
    Sums sums;
  };
  // The smoothed objective along a step.
  struct Trial {
    double length;
    double value;
    double slope;
    double curvature;  // zero if unknown
  };
  struct LineSearch {
    Position origin;
    Vector step;
    double gap;  // before it began
    Trial start{};
    Trial low{};
    std::optional<Trial> high{};
    std::optional<Position> at_low{};
    double length = 1;
    int trials = 0;
  };
  // A step, and the change in the gradient over it.
  struct Secant {
    Vector step;
    Vector change;
  };

  [[nodiscard]] double penalised(Index j) const;
  void begin_stage();
  Position visit(std::span<const double> values);
  void raise_dual(Sums& sums);
  bool leave(Position here, Team& team);
  bool continue_search(LineSearch& search, Position there, Team& team);
  bool end_search(LineSearch& search, Position there, Team& team);
  void aim(const LineSearch& search);
  Trial along(Position& position, const Vector& step, double length) const;
  void prepare_inverse(Sums& sums, Team& team);
  void apply_inverse(std::span<double> values, Team& team) const;

  bool squared_;
  NewtonOptions options_;
  Vector point_;
  Vector best_point_;
  Report report_;
  Index passes_ = 0;
  int idle_steps_ = 0;
  double drawn_in_ = 0;  // what the reach takes from the objective
  double rounding_ = 0;  // of the dual objective
  std::optional<LineSearch> search_;
  dense::Cholesky factor_;
  Vector diagonal_;
  std::deque<Secant> secants_;
};

}  // namespace widemargin::partitioned
