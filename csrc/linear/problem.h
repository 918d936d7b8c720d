// The one problem behind every linear machine. With A the design and r = target - A w:
//
//   minimise  penalty(w) + the sum over rows of cost * loss(r),
//   loss(r) = the greatest  a r - epsilon |a| - damping a^2 / 2  over duals low <= a <= high.
//
//   loss                  target   duals                               damping
//   hinge                 y        [0, 1] or [-1, 0]                   0
//   epsilon-insensitive   y        [-1, 1]                             0
//   their squares         y        the same, without the outer bounds  1/2
//   hard margin           y        the same, without the outer bounds  0
//   Crammer-Singer        e_y      a <= e_y, summing to zero           0
//
// The last has one output for each class; the others have one. The a are called duals, and
// cost * a is a row's Lagrange multiplier. The dual weights, A'(cost * a), are minus the gradient
// of the loss. Under the penalty |w|^2 / 2, they equal w at the optimum.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "base/report.h"
#include "dense/vector.h"
#include "linear/design.h"
#include "simd/tiles.h"

namespace widemargin::linear {

// Arrays by row are padded with zeros to stride(), and hold one output after the other. A model
// holds design.width() values for each output, the constant column's last.
struct Problem {
  const Design& design;
  Index outputs = 1;
  Vector cost{};
  Vector squared_length{};  // of each row of the design
  Vector target{};
  Vector low{};
  Vector high{};
  double epsilon = 0;
  double damping = 0;
  bool classifies = false;
  bool hard = false;
  bool l1 = false;              // the penalty is |w|_1
  bool free_intercept = false;  // the constant column's weight is not in the penalty

  [[nodiscard]] Index rows() const { return design.size(); }
  [[nodiscard]] Index stride() const { return round_up(rows(), simd::kPadding); }
  [[nodiscard]] Index unknowns() const { return outputs * design.width(); }
  // The loss sees several outputs only through their differences from the last.
  [[nodiscard]] Index independent_outputs() const { return outputs > 1 ? outputs - 1 : 1; }
  [[nodiscard]] bool is_free(Index unknown) const {
    return free_intercept && (unknown + 1) % design.width() == 0;
  }
  [[nodiscard]] std::vector<Index> free_unknowns() const;
  [[nodiscard]] double largest_dual() const { return hard || damping > 0 ? kInfinity : 1; }

  // Arrays with a value for each row and output.
  [[nodiscard]] Vector zeros() const;
  [[nodiscard]] Vector copy_of(const Vector& by_row) const;

  [[nodiscard]] std::span<double> part_of(Vector& model, Index output) const;
  // Subtracts the mean over the outputs, and returns it.
  Vector take_out_mean(Vector& model) const;
  void set_mean(Vector& model, const Vector& mean) const;

  // The inner product of the penalty: that of two models without their free intercepts.
  [[nodiscard]] double inner(std::span<const double> a, std::span<const double> b) const;
  // scores = A model, and sum += A' weights, for each output.
  void multiply(std::span<const double> model, Vector& scores) const;
  void add_transposed(const Vector& weights, Vector& sum) const;

  [[nodiscard]] Vector residuals(std::span<const double> model) const;
  [[nodiscard]] Vector dual_weights(const Vector& duals) const;
  // The mean of cost * squared_length: how far a row's score moves when its dual changes by 1.
  [[nodiscard]] double stiffness() const;
};

// Lets small test problems reach the paths of large ones.
enum class Method : std::uint8_t { automatic, cholesky, conjugate_gradients, descent };

struct Options {
  double tol = 0;  // on the duality gap, relative to the objective
  Index max_steps = 0;
  Method method = Method::automatic;
  // The most that Newton's method starts with of its usual smoothing. The gap of a start without
  // duals does not show how close its model is.
  double first_smoothing = 1;
  // The least factor on the smoothing after a round. Gentle rounds take fewer steps to a loose tol.
  double least_narrowing = 0;
  // The first problem to find this set, and its own start not optimal, clears it and advances
  // whatever the time; see deadline.h.
  std::atomic<bool>* must_advance = nullptr;
  bool must_finish = false;  // whatever the time
};

// A primal point and a dual one. Solvers improve it in place.
struct Iterate {
  Vector model;
  Vector duals;
  Report report;
};

}  // namespace widemargin::linear
