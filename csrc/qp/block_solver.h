// Solves the blocks of one round, side by side. Each sees the others' variables as they were.
#pragma once

#include <mutex>
#include <vector>

#include "qp/active_set.h"
#include "qp/block.h"
#include "qp/smo.h"
#include "qp/workspace.h"

namespace widemargin::qp {

template <class T>
class BlockSolver {
 public:
  BlockSolver(Workspace& work, const ActiveSet<T>& active) : work_(work), active_(active) {}

  // Runs SMO on each list of positions, and joins the outcomes in order. The steps of one block are
  // at most `steps_per_slot` times its size, and those of all at most `most_steps`.
  Outcome solve(const PositionLists& blocks, const GroupExtremes& extremes, double goal,
                Index steps_per_slot, Index most_steps);

  // After a round of one block, that block.
  [[nodiscard]] const Block<T>& only_block() const { return only_block_; }

 private:
  Outcome solve_side_by_side(const PositionLists& blocks, const GroupExtremes& extremes,
                             double goal, Index steps_per_slot, Index most_steps);
  Block<T> take_spare();

  Workspace& work_;
  const ActiveSet<T>& active_;
  Block<T> only_block_;
  Smo<T> only_solver_{work_.team};
  // For blocks side by side. They are large, so there are only as many as have been in use at once.
  // Each has a solver of its own, whose credit toward a Newton step must not depend on the threads.
  std::vector<Block<T>> spare_blocks_;
  std::mutex mutex_;  // guards spare_blocks_
  std::vector<Smo<T>> solvers_;
};

}  // namespace widemargin::qp
