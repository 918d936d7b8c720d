#include "qp/descent.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "kernel/row_sums.h"
#include "qp/active_set.h"
#include "qp/block_solver.h"
#include "qp/pilot.h"
#include "qp/rounding.h"
#include "qp/stopping.h"
#include "qp/working_set.h"

namespace widemargin::qp {
namespace {

// A block is solved until the violation falls to this fraction. Going further is
// wasted while the variables outside it are wrong.
constexpr double kRoundGoal = 0.2;
constexpr double kNeighbourhoodGoal = 0.05;
constexpr double kWholeGoal = 0.1;
constexpr double kRefreshGoal = 1e-4;
// The same for a focus. Much below a half, its solution wrongs the variables outside it, and the
// next focus undoes the work.
constexpr double kFocusGoal = 0.55;
// The last round goes a little past the aim, so that rounding does not call for another.
constexpr double kLastGoal = 0.7;
constexpr double kLastWholeGoal = 0.98;
// A round's steps are bounded, so that the outer level sees a block that will not settle.
constexpr Index kStepsPerSlot = 20;
// A problem this small is often solved in so few steps, sooner than it could be shrunk.
constexpr Index kLargestQuickTry = 128;
constexpr Index kQuickStepsPerSlot = 2;
// A forecast of the work left scans all the active variables, so it is made only this often.
constexpr Index kRoundsBetweenForecasts = 8;
// The variables that moved lie scattered, so reading this many takes some 20 us.
constexpr Index kMovesATask = 1024;

template <class T>
class OuterLoop {
 public:
  explicit OuterLoop(Workspace& work)
      : work_(work),
        state_(work.state),
        active_(work),
        working_set_(state_, work.source, work.options.overrides.working_set, work.team,
                     [this](const Expansion& expansion, double* sums) {
                       active_.evaluate(expansion, sums);
                     }),
        solver_(work, active_),
        error_(work),
        stopping_(work, error_) {}

  Status descend() {
    const bool in_time = work_.started ? active_.size() > 0 || active_.restore_last() : start();
    error_.begin();
    const Status status = in_time ? iterate() : Status::max_time;
    error_.finish();
    return status;
  }

 private:
  Status iterate() {
    for (;;) {
      const GroupExtremes extremes =
          work_.timed(&PhaseSeconds::scan, [&] { return state_.extremes(active_.size()); });
      if (!focus_goal_) report(extremes);
      const std::optional<Status> stop = stopping_.reason_to_stop(extremes);
      const bool focus_is_done = focus_goal_ && extremes.violation() <= *focus_goal_;
      if (!stop && !focus_is_done && !active_.restore_is_due()) {
        if (!focus_goal_) narrow(extremes);
        if (!round(extremes)) return Status::max_time;
      } else if (active_.is_whole() && stop) {
        return *stop;
      } else {
        focus_goal_.reset();
        do {
          if (!active_.restore_last()) return Status::max_time;
        } while (!focus_is_done && stop != Status::optimal && !active_.is_whole());
      }
    }
  }

  // Shrinks the active set, and then narrows it to a focus, where each pays. The rounds in a focus
  // scan and update few variables, and the rest get only their net change, in one large pass.
  void narrow(const GroupExtremes& extremes) {
    if (!work_.options.shrinking || working_set_.takes_everything() ||
        active_.size() <= simd::kPadding)
      return;
    const Lap lap = work_.lap(&PhaseSeconds::shrink);
    const Index before = active_.size();
    if (active_.shrink(extremes)) ++work_.counters.shrinks;
    const Array<Index> focus = working_set_.choose_focus(active_.size(), extremes);
    if (!focus.empty() && active_.keep_only(focus)) {
      focus_goal_ = kFocusGoal * extremes.violation();
      ++work_.counters.focuses;
    }
    if (active_.size() < before) working_set_.forget();
  }

  void report(const GroupExtremes& extremes) {
    work_.team.note_violation(extremes.violation() / state_.margin(extremes));
    if (!work_.progress.is_shown() || work_.counters.rounds < next_forecast_) return;
    work_.progress.forecast(values_left(state_, active_.size(), extremes));
    next_forecast_ = work_.counters.rounds + kRoundsBetweenForecasts;
  }

  void start_from_pilot() {
    const Pilot pilot = solve_pilot<T>(work_);
    if (pilot.expansion.size() == 0) return;
    if (active_.update(pilot.expansion)) {
      follow_pilot(state_, pilot.multiplier, work_.team);
      ++work_.counters.pilots;
    } else {
      active_.clear_gradient();
    }
  }

  // False, here and below, means that time ran out.
  bool start() {
    work_.started = true;
    if (work_.wants_pilot) start_from_pilot();
    const Expansion start = state_.expansion(state_.size());
    if (start.size() == 0) return true;
    work_.has_paid_for_start = true;
    // The rounds that follow cost about half as much again.
    work_.progress.forecast(1.5 * static_cast<double>(start.size() * state_.size()));
    error_.note_start();
    if (!active_.update(start)) return false;
    if (work_.wants_pilot) return true;
    // A warm start from other data can be far worse than none: then keep only its direction.
    const double best = state_.linear_term(state_.size()) / state_.quadratic_term(state_.size());
    if (state_.groups() == 1 && state_.target_scale() > 0 && best < 0.5 &&
        state_.quadratic_term(state_.size()) > 0) {
      state_.scale(best > 0.01 ? best : 0);
    }
    return true;
  }

  bool round(const GroupExtremes& extremes) {
    work_.timed(&PhaseSeconds::select, [&] { working_set_.select(active_.size(), extremes); });
    const PositionLists& blocks = working_set_.blocks();
    const bool whole = std::ssize(blocks[0]) == active_.size();
    const bool quick_try =
        whole && work_.counters.rounds == 0 && active_.size() <= kLargestQuickTry;
    const double goal =
        quick_try ? kLastWholeGoal * stopping_.aim(extremes) : round_goal(extremes, whole);
    const Index steps_per_slot =
        quick_try && is_worth_shrinking() ? kQuickStepsPerSlot : kStepsPerSlot;
    const Outcome outcome =
        solver_.solve(blocks, extremes, goal, steps_per_slot, stopping_.steps_left());
    work_.steps += outcome.steps;
    work_.descent_steps += outcome.steps;
    work_.counters.newton_steps += outcome.newton_steps;
    const std::optional<double> fall = apply(outcome, extremes, whole);
    if (!fall) return false;
    working_set_.note_round(std::ssize(outcome.moves), outcome.fall, *fall);
    ++work_.counters.rounds;
    work_.counters.blocks += std::ssize(blocks);
    if (sizeof(T) == sizeof(float)) ++work_.counters.float32_rounds;
    work_.radius = std::max(work_.radius, outcome.radius);
    // Blocks that undo each other's work have not stalled.
    stopping_.note_round(blocks.size() > 1 ? outcome.fall : *fall, active_.size());
    if (state_.is_cone() && !stopping_.has_proof()) follow_ray();
    return true;
  }

  [[nodiscard]] bool is_worth_shrinking() const {
    return active_.size() > 2 * simd::kPadding && !working_set_.takes_everything();
  }

  [[nodiscard]] double round_goal(const GroupExtremes& extremes, bool whole) const {
    const double aim = stopping_.aim(extremes);
    const double fraction = working_set_.is_neighbourhood() ? kNeighbourhoodGoal : kRoundGoal;
    if (!whole) return std::max(fraction * extremes.violation(), kLastGoal * aim);
    // When the block holds every active variable, SMO pauses only so that the set can shrink or the
    // gradient be refreshed.
    return std::max((is_worth_shrinking() ? kWholeGoal : kRefreshGoal) * extremes.violation(),
                    kLastWholeGoal * aim);
  }

  // Takes the moves into the state, and returns the fall in the objective, if there was time to
  // update the gradient.
  std::optional<double> apply(const Outcome& outcome, const GroupExtremes& extremes, bool whole) {
    const std::span<const Move> moves = outcome.moves;
    error_.note_moves(moves);
    state_.set_values(moves);
    if (whole) {
      update_from_block(moves);
    } else if (!update_from_source(moves)) {
      return std::nullopt;
    }
    const std::array<double, kMostGroups> multiplier{extremes[0].multiplier(),
                                                     extremes[1].multiplier()};
    const auto late_fall = [&](Range piece) {
      double fall = 0;
      for (const Move& move : moves.subspan(piece.begin, piece.size())) {
        const Index p = move.position;
        fall -= move.change * (state_.gradient()[p] - multiplier[state_.group(p)]) / 2;
      }
      return fall;
    };
    return outcome.early_fall +
           reduce({0, std::ssize(moves)}, kMovesATask, work_.team, late_fall, kAdd);
  }

  bool update_from_source(std::span<const Move> moves) {
    std::vector<Term> terms(moves.size());
    std::ranges::transform(moves, terms.begin(),
                           [](const Move& move) { return Term{move.sample, move.change}; });
    return active_.update(collect(std::move(terms)));
  }

  void update_from_block(std::span<const Move> moves) {
    const Block<T>& block = solver_.only_block();
    std::vector<const T*> rows(moves.size());
    std::vector<double> changes(moves.size());
    for (Index m = 0; m < std::ssize(moves); ++m) {
      rows[m] = block.row(moves[m].slot);
      changes[m] = moves[m].change;
    }
    std::vector<double> sums(block.slots());
    add_rows<T>(rows.data(), changes, {0, block.slots()}, sums.data(), work_.team);
    for (Index slot = 0; slot < block.slots(); ++slot) {
      const Index p = block.position_of(slot);
      if (p != Block<T>::kEmpty) state_.gradient()[p] += sums[slot];
    }
  }

  // In a cone, b may be scaled freely. Moving to the best multiple each round makes this the search
  // for the nearest points of two convex hulls, which closes in geometrically where they overlap.
  void follow_ray() {
    const double bound = norm_bound(state_, active_.size());
    constexpr double kLeastFactor = 1.1;  // less is not worth a pass
    constexpr double kMostFactor = 16;    // b'Kb may be mostly rounding
    const double factor =
        std::min(squared(bound) / state_.linear_term(active_.size()), kMostFactor);
    if (!(factor > kLeastFactor)) return;
    active_.scale(factor);
    error_.note_scaling(factor);
  }

  Workspace& work_;
  State& state_;
  ActiveSet<T> active_;
  WorkingSet working_set_;
  BlockSolver<T> solver_;
  DescentError error_;
  StoppingRules stopping_;
  std::optional<double> focus_goal_;  // the violation at which the focus ends, while there is one
  Index next_forecast_ = 0;           // in rounds
};

}  // namespace

template <class T>
Status descend(Workspace& work) {
  work.radius = 0;
  return OuterLoop<T>(work).descend();
}

template Status descend<float>(Workspace&);
template Status descend<double>(Workspace&);

}  // namespace widemargin::qp
