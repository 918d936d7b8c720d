#include "qp/block_solver.h"

#include <algorithm>
#include <utility>

namespace widemargin::qp {

template <class T>
std::unique_ptr<Block<T>> BlockSolver<T>::take_spare() {
  const std::scoped_lock lock(mutex_);
  if (spare_.empty()) return std::make_unique<Block<T>>();
  std::unique_ptr<Block<T>> block = std::move(spare_.back());
  spare_.pop_back();
  return block;
}

template <class T>
Outcome BlockSolver<T>::solve(const PositionLists& blocks, const GroupExtremes& extremes,
                              double goal, Index steps_per_slot, Index most_steps) {
  Team& team = work_.team;
  const Index count = std::ssize(blocks);
  while (std::ssize(solvers_) < count) solvers_.emplace_back(team);
  std::vector<Outcome> outcomes(count);
  // Of blocks side by side, only the first one's filling is timed apart from SMO.
  const double began = team.elapsed_seconds();
  double filled = began;
  team.for_each(count, [&](Index k) {
    std::unique_ptr<Block<T>> block = take_spare();
    block->fill(work_.state, blocks[k], work_.source, active_, team);
    if (k == 0) filled = team.elapsed_seconds();
    const Index share = most_steps / count + (k < most_steps % count ? 1 : 0);
    const Index steps = std::min(steps_per_slot * block->slots(), share);
    outcomes[k] = solvers_[k].run(*block, work_.state, extremes, goal, steps);
    const std::scoped_lock lock(mutex_);
    spare_.push_back(std::move(block));
  });
  work_.counters.seconds.fill += filled - began;
  work_.counters.seconds.smo += team.elapsed_seconds() - filled;

  Outcome all = std::move(outcomes[0]);
  for (Index k = 1; k < count; ++k) all += outcomes[k];
  return all;
}

template class BlockSolver<float>;
template class BlockSolver<double>;

}  // namespace widemargin::qp
