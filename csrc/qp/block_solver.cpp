#include "qp/block_solver.h"

#include <algorithm>
#include <utility>

namespace widemargin::qp {

template <class T>
Outcome BlockSolver<T>::solve(const PositionLists& blocks, const GroupExtremes& extremes,
                              double goal, Index steps_per_slot, Index most_steps) {
  if (blocks.size() == 1) {
    work_.timed(&PhaseSeconds::fill, [&] {
      only_block_.fill(work_.state, blocks[0], work_.source, active_, work_.team);
    });
  }
  const Lap lap = work_.lap(&PhaseSeconds::smo);
  if (blocks.size() > 1)
    return solve_side_by_side(blocks, extremes, goal, steps_per_slot, most_steps);
  return only_solver_.run(only_block_, work_.state, extremes, goal,
                          std::min(steps_per_slot * only_block_.slots(), most_steps));
}

template <class T>
Block<T> BlockSolver<T>::take_spare() {
  const std::scoped_lock lock(mutex_);
  if (spare_blocks_.empty()) return {};
  Block<T> block = std::move(spare_blocks_.back());
  spare_blocks_.pop_back();
  return block;
}

// Each block is filled by the thread that solves it, so its time counts as SMO's.
template <class T>
Outcome BlockSolver<T>::solve_side_by_side(const PositionLists& blocks,
                                           const GroupExtremes& extremes, double goal,
                                           Index steps_per_slot, Index most_steps) {
  Team& team = work_.team;
  const Index count = std::ssize(blocks);
  while (std::ssize(solvers_) < count) solvers_.emplace_back(team);
  std::vector<Outcome> outcomes(count);
  team.for_each(count, [&](Index k) {
    Block<T> block = take_spare();
    block.fill(work_.state, blocks[k], work_.source, active_, team);
    const Index own_steps = most_steps / count + (k < most_steps % count ? 1 : 0);
    outcomes[k] = solvers_[k].run(block, work_.state, extremes, goal,
                                  std::min(steps_per_slot * block.slots(), own_steps));
    const std::scoped_lock lock(mutex_);
    spare_blocks_.push_back(std::move(block));
  });
  Outcome all;
  all.moves.reserve(count * blocks[0].size());
  for (const Outcome& outcome : outcomes) all += outcome;
  return all;
}

template class BlockSolver<float>;
template class BlockSolver<double>;

}  // namespace widemargin::qp
