// The inner level: SMO with second-order selection, on one block of K.
//
// Values are float64. The block's own copy of the gradient has the block's precision, since it only
// steers the steps: the true gradient is updated afterwards from the change in the values.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "base/team.h"
#include "qp/block.h"
#include "qp/newton.h"
#include "qp/state.h"
#include "simd/scans.h"

namespace widemargin::qp {

template <class T>
class Smo {
 public:
  Smo(const Block<T>& block, Team& team, Counters& counters);

  // Steps until the block's violation is at most `goal`, and returns the number of steps.
  Index run(const State& state, const GroupExtremes& extremes, double goal, Index max_steps);

  [[nodiscard]] double value(Index slot) const { return variables_[slot].value; }

 private:
  struct Violation {
    int group = 0;
    Index to_raise = 0;
    double size = 0;
  };

  void load(const State& state, const GroupExtremes& extremes);
  void set_value(Index slot, double value);
  [[nodiscard]] simd::Slopes<T> slopes();
  Violation update_gradient(Index raised, Index lowered, double step);
  double move_pair(Index raised, Index lowered, double relaxation);
  bool try_newton();

  const Block<T>& block_;
  Team& team_;
  Counters& counters_;
  const simd::Scans<T>& scans_;
  int groups_ = 1;
  double epsilon_ = 0;
  T least_curvature_ = 0;
  std::vector<Variable> variables_;
  Buffer<T> arrays_;  // holds the next four
  T* gradient_ = nullptr;
  T* raise_offset_ = nullptr;
  T* lower_offset_ = nullptr;
  T* diagonal_ = nullptr;
  NewtonStep newton_;
  double credit_ = 0;  // cycles spent on steps since the last Newton step
};

}  // namespace widemargin::qp
