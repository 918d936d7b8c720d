// Solves the blocks of one round, side by side. Each sees the others' variables as they were.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "qp/active_set.h"
#include "qp/block.h"
#include "qp/neighbourhoods.h"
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
  [[nodiscard]] const Block<T>& only_block() const { return *spare_.back(); }

 private:
  std::unique_ptr<Block<T>> take_spare();

  Workspace& work_;
  const ActiveSet<T>& active_;
  // Blocks are large, so there are only as many as have been in use at once.
  std::vector<std::unique_ptr<Block<T>>> spare_;
  std::mutex mutex_;            // guards spare_
  std::deque<Smo<T>> solvers_;  // one for each block, as they keep their credit between rounds
};

}  // namespace widemargin::qp
