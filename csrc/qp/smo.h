// The inner level: SMO with second-order selection, on one block of K.
//
// Values are float64. The block's own copy of the gradient has the block's precision, since it only
// steers the steps: the true gradient is updated afterwards from the change in the values.
#pragma once

#include <algorithm>
#include <vector>

#include "base/buffer.h"
#include "base/team.h"
#include "qp/block.h"
#include "qp/newton.h"
#include "qp/state.h"
#include "simd/scans.h"

namespace widemargin::qp {

struct Outcome {
  std::vector<Move> moves;
  Index steps = 0;
  Index newton_steps = 0;
  double fall = 0;        // in the objective, by the block's own gradient
  double early_fall = 0;  // the part of that which does not depend on the new gradient
  double radius = 0;      // see Block::radius; measured only where the problem may have no solution

  Outcome& operator+=(const Outcome& other) {
    moves.insert(moves.end(), other.moves.begin(), other.moves.end());
    steps += other.steps;
    newton_steps += other.newton_steps;
    fall += other.fall;
    early_fall += other.early_fall;
    radius = std::max(radius, other.radius);
    return *this;
  }
};

template <class T>
class Smo {
 public:
  explicit Smo(Team& team);

  // Steps until the block's violation is at most `goal`.
  Outcome run(const Block<T>& block, const State& state, const GroupExtremes& extremes, double goal,
              Index max_steps);

 private:
  struct Violation {
    int group = 0;
    Index to_raise = 0;
    double size = 0;
  };

  struct Start {
    double value = 0;
    double gradient = 0;
  };

  void load(const State& state, const GroupExtremes& extremes);
  void list_moves(Outcome& outcome) const;
  void set_value(Index slot, double value);
  [[nodiscard]] simd::Slopes<T> slopes();
  Violation update_gradient(Index raised, Index lowered, double step);
  double move_pair(Index raised, Index lowered, double relaxation);
  bool try_newton();

  const Block<T>* block_ = nullptr;
  Team& team_;
  const simd::Scans<T>& scans_;
  int groups_ = 1;
  double epsilon_ = 0;
  T least_curvature_ = 0;
  std::vector<Variable> variables_;
  std::vector<Start> starts_;
  Buffer<T> arrays_;  // holds the next four
  T* gradient_ = nullptr;
  T* raise_offset_ = nullptr;
  T* lower_offset_ = nullptr;
  T* diagonal_ = nullptr;
  NewtonStep newton_;
  double credit_ = 0;  // cycles spent on steps since the last Newton step
};

}  // namespace widemargin::qp
