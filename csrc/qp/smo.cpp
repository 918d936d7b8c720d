#include "qp/smo.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/parallel.h"
#include "kernel/row_sums.h"

namespace widemargin::qp {
namespace {

// A step that ends this close to a bound, relatively, was meant to reach it.
constexpr double kSnap = 1e-12;
// An indefinite block with wide boxes can run away; the outer level must see that before overflow.
constexpr double kRunaway = 1e6;
// SMO spends this many times the cost of a Newton step before one is taken. So Newton adds little
// to a fit that did not need it, and ends the crawl of one that did.
constexpr double kNewtonPatience = 4;
// Over-relaxation: a step goes past its pair's minimum by this fraction, times how alike the two
// rows are. That saves a quarter of the steps. The first few are exact, as a tiny problem needs no
// more.
constexpr double kOverRelaxation = 0.55;
constexpr Index kExactSteps = 16;
// Steps between pauses, for each slot.
constexpr Index kStepsBetweenPauses = 2;
// To load a slot: its variable and its diagonal value are seldom in the cache.
constexpr double kLoadCycles = 80;

// Keeps a step finite where the objective is flat or concave along it.
template <class T>
constexpr double kTinyCurvature = sizeof(T) == sizeof(float) ? 1e-20 : 1e-100;

}  // namespace

template <class T>
Smo<T>::Smo(Team& team)
    : team_(team),
      scans_(simd::dispatch<simd::Scans<T>>(team.isa())),
      newton_(kRoundoff<T>, team) {}

template <class T>
Outcome Smo<T>::run(const Block<T>& block, const State& state, const GroupExtremes& extremes,
                    double goal, Index max_steps) {
  block_ = &block;
  load(state, extremes);
  Violation worst = update_gradient(0, 0, 0);
  const double runaway = kRunaway * worst.size;
  const Index period = kStepsBetweenPauses * block_->slots();
  const double step_cycles = 150 + 0.22 * sizeof(T) * static_cast<double>(block_->slots());
  Outcome outcome;
  Index steps = 0;
  Index until_pause = period;
  while (worst.size > goal && worst.size < runaway && steps < max_steps) {
    const Range range = block_->slots_of(worst.group);
    const Index raised = worst.to_raise;
    const Index lowered = scans_.best_to_lower(slopes(), raised, block_->row(raised),
                                               least_curvature_, range.begin, range.end);
    const double step = move_pair(raised, lowered, steps < kExactSteps ? 0 : kOverRelaxation);
    if (step == 0) break;
    worst = update_gradient(raised, lowered, step);
    ++steps;
    if (--until_pause > 0) continue;
    until_pause = period;
    team_.check();
    if (team_.out_of_time()) break;
    credit_ += step_cycles * static_cast<double>(period);
    if (!try_newton()) continue;
    ++outcome.newton_steps;
    worst = update_gradient(0, 0, 0);
  }
  outcome.steps = steps;
  if (state.is_cone() || state.is_relative()) outcome.radius = block.radius();
  list_moves(outcome);
  return outcome;
}

template <class T>
void Smo<T>::list_moves(Outcome& outcome) const {
  // Which slots moved is hard to predict, so they are listed without a branch.
  outcome.moves.resize(block_->slots());
  Index moved = 0;
  for (Index slot = 0; slot < block_->slots(); ++slot) {
    const Variable& v = variables_[slot];
    outcome.moves[moved] = {slot,    block_->position_of(slot),    v.sample, v.id, v.norm,
                            v.value, v.value - starts_[slot].value};
    moved += v.value != starts_[slot].value ? 1 : 0;
  }
  outcome.moves.resize(moved);
  for (const Move& move : outcome.moves) {
    const auto [value, gradient] = starts_[move.slot];
    outcome.early_fall -=
        move.change * gradient / 2 + epsilon_ * (std::abs(move.value) - std::abs(value));
    outcome.fall -= move.change * gradient_[move.slot] / 2;
  }
  outcome.fall += outcome.early_fall;
}

// The gradient is taken relative to its group's multiplier, which keeps its digits for the
// differences.
template <class T>
void Smo<T>::load(const State& state, const GroupExtremes& extremes) {
  const Index slots = block_->slots();
  groups_ = state.groups();
  epsilon_ = state.epsilon();
  variables_.resize(slots);
  starts_.resize(slots);
  arrays_.reserve(4 * slots);
  gradient_ = arrays_.data();
  raise_offset_ = gradient_ + slots;
  lower_offset_ = raise_offset_ + slots;
  diagonal_ = lower_offset_ + slots;
  const std::array<double, kMostGroups> multiplier{extremes[0].multiplier(),
                                                   extremes[1].multiplier()};
  sweep({0, slots}, kLoadCycles, team_, [&](Range piece) {
    for (Index slot = piece.begin; slot < piece.end; ++slot) {
      const Index p = block_->position_of(slot);
      if (p == Block<T>::kEmpty) {
        variables_[slot] = {};
        starts_[slot] = {};
        gradient_[slot] = diagonal_[slot] = 0;
        raise_offset_[slot] = static_cast<T>(kInfinity);
        lower_offset_[slot] = static_cast<T>(-kInfinity);
        continue;
      }
      const simd::Slopes<const double> own = state.slopes(state.group(p));
      variables_[slot] = state[p];
      starts_[slot] = {state[p].value, own.gradient[p] - multiplier[state.group(p)]};
      gradient_[slot] = static_cast<T>(starts_[slot].gradient);
      raise_offset_[slot] = static_cast<T>(own.raise_offset[p]);
      lower_offset_[slot] = static_cast<T>(own.lower_offset[p]);
      diagonal_[slot] = block_->row(slot)[slot];
    }
  });
  double least_diagonal = kInfinity;
  for (Index slot = 0; slot < slots; ++slot) {
    if (block_->position_of(slot) == Block<T>::kEmpty) continue;
    least_diagonal = std::min<double>(least_diagonal, std::abs(diagonal_[slot]));
  }
  least_curvature_ = static_cast<T>(4 * kRoundoff<T> * least_diagonal + kTinyCurvature<T>);
}

template <class T>
inline void Smo<T>::set_value(Index slot, double value) {
  variables_[slot].value = value;
  raise_offset_[slot] = static_cast<T>(raise_offset_of(variables_[slot], epsilon_));
  lower_offset_[slot] = static_cast<T>(lower_offset_of(variables_[slot], epsilon_));
}

template <class T>
simd::Slopes<T> Smo<T>::slopes() {
  return {gradient_, raise_offset_, lower_offset_, diagonal_};
}

template <class T>
auto Smo<T>::update_gradient(Index raised, Index lowered, double step) -> Violation {
  Violation worst;
  for (int group = 0; group < groups_; ++group) {
    const Range range = block_->slots_of(group);
    const simd::StepResult<T> found =
        scans_.step(slopes(), block_->row(raised), block_->row(lowered), static_cast<T>(step),
                    range.begin, range.end);
    const double size = double{found.greatest_lower} - found.least_raise;
    if (size > worst.size) worst = {group, found.best_to_raise, size};
  }
  return worst;
}

// Descends along one pair and returns the step, or 0 if rounding leaves nothing to do.
template <class T>
double Smo<T>::move_pair(Index raised, Index lowered, double relaxation) {
  const double slope = (double{gradient_[lowered]} + lower_offset_[lowered]) -
                       (double{gradient_[raised]} + raise_offset_[raised]);
  if (!(slope > 0)) return 0;
  const double own = diagonal_[raised];
  const double other = diagonal_[lowered];
  const double noise = 2 * kRoundoff<T> * (std::abs(own) + std::abs(other)) + kTinyCurvature<T>;
  const double curvature = std::max(own + other - 2.0 * block_->row(raised)[lowered], noise);
  // Each step waits for this division, so an exact step does without it.
  const double likeness =
      relaxation == 0 ? 0 : std::max(1 - curvature / (std::abs(own) + std::abs(other)), 0.0);

  const Variable& up = variables_[raised];
  const Variable& down = variables_[lowered];
  const double ceiling = ceiling_of(up, epsilon_);
  const double floor = floor_of(down, epsilon_);
  const double room = std::min(ceiling - up.value, down.value - floor);
  const double step = std::min((1 + relaxation * likeness) * slope / curvature, room);
  double up_value = std::min(up.value + step, ceiling);
  double down_value = std::max(down.value - step, floor);
  if (step == room) {
    if (ceiling - up_value <= kSnap * (std::abs(up.value) + step)) up_value = ceiling;
    if (down_value - floor <= kSnap * (std::abs(down.value) + step)) down_value = floor;
  }
  if (up_value == up.value && down_value == down.value) return 0;
  set_value(raised, up_value);
  set_value(lowered, down_value);
  return step;
}

template <class T>
bool Smo<T>::try_newton() {
  std::vector<Index> free;
  for (Index slot = 0; slot < block_->slots(); ++slot) {
    if (is_free(variables_[slot], epsilon_)) free.push_back(slot);
  }
  if (credit_ < kNewtonPatience * NewtonStep::cycles(std::ssize(free))) return false;

  std::vector<FreeVariable> moving;
  std::vector<const T*> rows;
  for (const Index slot : free) {
    const Variable& v = variables_[slot];
    moving.push_back({v.value, floor_of(v, epsilon_), ceiling_of(v, epsilon_),
                      double{gradient_[slot]} + raise_offset_[slot], v.group});
    rows.push_back(block_->row(slot));
  }
  const bool moved = newton_.step<T>(moving, rows, free, 2 * std::exchange(credit_, 0));
  if (!moved) return false;

  std::vector<double> change(free.size());
  for (Index f = 0; f < std::ssize(free); ++f) {
    change[f] = moving[f].value - variables_[free[f]].value;
    set_value(free[f], moving[f].value);
  }
  std::vector<double> sums(gradient_, gradient_ + block_->slots());
  add_rows<T>(rows.data(), change, {0, block_->slots()}, sums.data(), team_);
  std::ranges::transform(sums, gradient_, [](double x) { return static_cast<T>(x); });
  return true;
}

template class Smo<float>;
template class Smo<double>;

}  // namespace widemargin::qp
