#include "qp/descent.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "kernel/sweep.h"
#include "qp/active_set.h"
#include "qp/block.h"
#include "qp/pilot.h"
#include "qp/recheck.h"
#include "qp/separation.h"
#include "qp/smo.h"
#include "qp/working_set.h"

namespace widemargin::qp {
namespace {

// A block is solved until the violation falls to this share; more is wasted while other variables
// are wrong.
constexpr double kRoundGoal = 0.2;
constexpr double kNeighbourhoodGoal = 0.05;
constexpr double kWholeGoal = 0.1;
constexpr double kRefreshGoal = 1e-4;
// The last round goes a little past the aim, so that rounding does not call for another.
constexpr double kLastGoal = 0.7;
constexpr double kLastWholeGoal = 0.98;
// A round's steps are bounded, so that the outer level sees a block that will not settle.
constexpr Index kStepsPerSlot = 20;
// The largest rounding errors among many rows, over the noise at which a descent stops.
constexpr double kStartNoise = 256;
// Rounds in a row that may fail to lower the objective.
constexpr int kMostIdleRounds = 4;

template <class T>
struct Limits;

template <>
struct Limits<float> {
  static constexpr double kAim = 0.9;  // of the tolerance; the rest is left for rounding
  // Errors in K only perturb the problem, so the descent goes on well below them.
  static constexpr double kNoiseShare = kTypicalShare / 16;
  static constexpr double kLargestTravel = 1e24;
  // A problem that needs more is ill-conditioned, and float64 lets Newton steps go further.
  static Index steps(Index variables) { return 20'000 + 200 * variables; }
};

template <>
struct Limits<double> {
  static constexpr double kAim = 0.99;
  static constexpr double kNoiseShare = kTypicalShare / 2;
  static constexpr double kLargestTravel = 1e200;
  // The guarantee that every fit ends. Hard problems take some hundreds of steps a variable, and
  // small ones fewer, as Newton steps reach all their variables.
  static Index steps(Index variables) {
    return 200'000 + variables * std::min<Index>(500 + 2 * variables, 5000);
  }
};

double squared(double x) { return x * x; }

template <class T>
class Descent {
 public:
  explicit Descent(Run& run)
      : run_(run),
        state_(run.state),
        active_(run),
        working_set_(state_, run.source.traits(), run.options.overrides.working_set, run.team,
                     [this](const Expansion& expansion) { return active_.evaluate(expansion); }),
        smo_(block_, run.team, run.counters),
        own_limit_(Limits<T>::steps(state_.size())) {}

  Status descend() {
    if (!run_.started && !start()) return give_up();
    const Expansion first = state_.expansion(state_.size());
    if (sizeof(T) == sizeof(double)) inherited_mass_ = state_.mass(state_.size());
    typical_roughness_ = median_roughness();
    for (;;) {
      const GroupExtremes extremes = state_.extremes(active_.size());
      const std::optional<Status> stop = reason_to_stop(extremes);
      if (!stop && !active_.restore_is_due()) {
        const bool may_shrink = run_.options.shrinking && !working_set_.takes_everything();
        if (may_shrink && active_.shrink(extremes)) ++run_.counters.shrinks;
        round(extremes);
      } else if (active_.is_whole() && stop) {
        add_doubts(first);
        return *stop;
      } else {
        do {
          if (!active_.restore_shelf()) return give_up();
        } while (stop != Status::optimal && !active_.is_whole());
      }
    }
  }

 private:
  Status give_up() {
    run_.gradient_known = false;
    return Status::max_time;
  }

  bool start_from_pilot() {
    const Expansion pilot = solve_pilot<T>(run_);
    if (pilot.size() == 0) return true;
    if (!active_.update_in_time(pilot)) return false;
    follow_pilot(state_);
    ++run_.counters.pilots;
    return true;
  }

  bool start() {
    run_.started = true;
    if (run_.wants_pilot && !start_from_pilot()) return false;
    const Expansion start = state_.expansion(state_.size());
    if (start.size() == 0) return true;
    if (!active_.update_in_time(start)) return false;
    travel_ = mass(start);
    // A warm start from other data can be far worse than none: then keep only its direction.
    const double best = state_.gain(state_.size()) / state_.curvature(state_.size());
    if (state_.groups() == 1 && state_.target_scale() > 0 && best < 0.5 &&
        state_.curvature(state_.size()) > 0) {
      state_.scale(best > 0.01 ? best : 0);
    }
    return true;
  }

  std::optional<Status> reason_to_stop(const GroupExtremes& extremes) {
    const double violation = extremes.violation();
    run_.team.note_violation(violation / state_.margin(extremes));
    if (verdict_) return verdict_;
    if (!(travel_ < Limits<T>::kLargestTravel)) return Status::imprecise;
    if (violation <= Limits<T>::kAim * state_.tolerance(extremes)) return Status::optimal;
    // A warm start may be optimal already, and steps that chase float32's errors would spoil it.
    const bool untouched = sizeof(T) == sizeof(float) && steps_ == 0;
    if (untouched && violation <= kStartNoise * noise(extremes)) return Status::optimal;
    if (violation <= noise(extremes) || is_lost_in_rounding(extremes)) return Status::imprecise;
    if (steps_left() <= 0) return steps_ >= own_limit_ ? Status::stalled : Status::max_iter;
    if (run_.team.out_of_time()) return Status::max_time;
    if (idle_rounds_ >= kMostIdleRounds) return Status::stalled;
    return std::nullopt;
  }

  [[nodiscard]] Index steps_left() const {
    const Index allowed = run_.options.max_steps;
    return allowed < 0 ? own_limit_ - steps_ : std::min(own_limit_ - steps_, allowed - run_.steps);
  }

  void round(const GroupExtremes& extremes) {
    working_set_.select(active_.size(), extremes);
    const std::vector<Index>& members = working_set_.positions();
    block_.fill(state_, members, run_.source, active_, run_.team);
    const bool whole = std::ssize(members) == active_.size();
    const double goal = round_goal(extremes, whole);
    const Index steps =
        smo_.run(state_, extremes, goal, std::min(steps_left(), kStepsPerSlot * block_.slots()));
    steps_ += steps;
    run_.steps += steps;
    idle_rounds_ = apply_moves(extremes, whole) > 0 ? 0 : idle_rounds_ + 1;
    ++run_.counters.rounds;
    if (sizeof(T) == sizeof(float)) ++run_.counters.float32_rounds;
    if (state_.is_cone() || state_.is_relative())
      run_.radius = std::max(run_.radius, block_.radius());
    if (state_.is_cone()) follow_ray();
    const bool exact = sizeof(T) == sizeof(double) && active_.is_whole();
    if (exact && has_no_margin(run_)) verdict_ = Status::no_margin;
  }

  [[nodiscard]] double round_goal(const GroupExtremes& extremes, bool whole) const {
    const double aim = Limits<T>::kAim * state_.tolerance(extremes);
    const double share = working_set_.is_neighbourhood() ? kNeighbourhoodGoal : kRoundGoal;
    if (!whole) return std::max(share * extremes.violation(), kLastGoal * aim);
    // A block of all the active variables is left only to shrink it, or to refresh its gradient.
    const bool may_shrink = active_.size() > 2 * simd::kPadding && !working_set_.takes_everything();
    return std::max((may_shrink ? kWholeGoal : kRefreshGoal) * extremes.violation(),
                    kLastWholeGoal * aim);
  }

  // Takes the block's values into the state, and returns the fall in the objective.
  double apply_moves(const GroupExtremes& extremes, bool whole) {
    std::vector<Index> slots;
    std::vector<double> moves;
    slots.reserve(block_.slots());
    moves.reserve(block_.slots());
    double fall = 0;
    const std::array<double, kMostGroups> level{extremes[0].level(), extremes[1].level()};
    const auto add_half_fall = [&](Index p, double move) {
      fall -= move * (state_.gradient()[p] - level[state_.group(p)]) / 2;
    };
    for (Index slot = 0; slot < block_.slots(); ++slot) {
      const Index p = block_.position_of(slot);
      if (p == Block<T>::kEmpty || smo_.value(slot) == state_[p].value) continue;
      slots.push_back(slot);
      moves.push_back(smo_.value(slot) - state_[p].value);
      add_half_fall(p, moves.back());
      fall -= state_.epsilon() * (std::abs(smo_.value(slot)) - std::abs(state_[p].value));
      travel_ += squared(moves.back() * state_[p].magnitude);
      state_.set_value(p, smo_.value(slot));
    }
    working_set_.note_moved(std::ssize(slots));
    whole ? update_from_block(slots, moves) : update_from_source(slots, moves);
    for (Index m = 0; m < std::ssize(slots); ++m)
      add_half_fall(block_.position_of(slots[m]), moves[m]);
    return fall;
  }

  void update_from_source(const std::vector<Index>& slots, const std::vector<double>& moves) {
    std::vector<Term> terms(slots.size());
    for (Index m = 0; m < std::ssize(slots); ++m) {
      terms[m] = {state_[block_.position_of(slots[m])].sample, moves[m]};
    }
    active_.update(collect(std::move(terms)));
  }

  void update_from_block(const std::vector<Index>& slots, const std::vector<double>& moves) {
    std::vector<const T*> rows(slots.size());
    std::ranges::transform(slots, rows.begin(), [&](Index slot) { return block_.row(slot); });
    std::vector<double> sums(block_.slots());
    add_rows<T>(rows.data(), moves, {0, block_.slots()}, sums.data(), run_.team);
    for (Index slot = 0; slot < block_.slots(); ++slot) {
      const Index p = block_.position_of(slot);
      if (p != Block<T>::kEmpty) state_.gradient()[p] += sums[slot];
    }
  }

  // In a cone, b may be scaled freely. Moving to the best multiple each round makes this the search
  // for the nearest points of two convex hulls, which closes in geometrically where they overlap.
  void follow_ray() {
    const double bound = norm_bound(run_, active_.size());
    if (is_inseparable(run_, bound)) {
      verdict_ = Status::unbounded;
      return;
    }
    constexpr double kLeastFactor = 1.1;  // less is not worth a pass
    constexpr double kMostFactor = 16;    // the curvature may be mostly rounding
    const double factor = std::min(squared(bound) / state_.gain(active_.size()), kMostFactor);
    if (!(factor > kLeastFactor)) return;
    active_.scale(factor);
    travel_ *= squared(factor);
  }

  [[nodiscard]] double roughness(Index p) const {
    const Rounding rounding = run_.source.rounding(state_[p].sample);
    return sizeof(T) == sizeof(float) ? rounding.roughness32 : rounding.roughness64;
  }

  [[nodiscard]] double median_roughness() const {
    std::array<double, 15> some{};
    for (Index k = 0; k < std::ssize(some); ++k)
      some[k] = roughness(k * state_.size() / std::ssize(some));
    std::ranges::sort(some);
    return some[some.size() / 2];
  }

  // The violation that rounding alone could produce.
  [[nodiscard]] double noise(const GroupExtremes& extremes) const {
    const double level = std::abs(extremes[0].level()) + std::abs(extremes[1].level());
    return Limits<T>::kNoiseShare * kRoundoff<T> * typical_roughness_ *
               std::sqrt(travel_ + inherited_mass_) +
           2 * kRoundoff<double> * (level + state_.epsilon());
  }

  // The rows at the extremes may be far rougher than the typical one, which takes a pass to see.
  [[nodiscard]] bool is_lost_in_rounding(const GroupExtremes& extremes) const {
    constexpr Index kRoundsBetween = 32;
    if (sizeof(T) == sizeof(float) || run_.counters.rounds % kRoundsBetween != kRoundsBetween - 1)
      return false;
    return extremes.violation() <= residual_noise(run_, extremes);
  }

  [[nodiscard]] double mass(const Expansion& expansion) const {
    double sum = 0;
    for (Index t = 0; t < expansion.size(); ++t) {
      sum += squared(expansion.weights[t] * run_.source.rounding(expansion.samples[t]).magnitude);
    }
    return sum;
  }

  // Errors in K act on the net change in b, and errors in the sums on each move.
  void add_doubts(const Expansion& first) {
    const double net = mass(difference(state_.expansion(state_.size()), first));
    const double unit = kTypicalShare * kRoundoff<T> * std::sqrt(travel_ + net);
    const double additions =
        kRoundoff<double> * std::sqrt(static_cast<double>(run_.counters.rounds));
    for (Index p = 0; p < state_.size(); ++p) {
      const double size = std::abs(state_.gradient()[p]) + std::abs(state_[p].target);
      state_.set_doubt(p, state_[p].doubt + unit * roughness(p) + additions * size);
    }
  }

  Run& run_;
  State& state_;
  ActiveSet<T> active_;
  WorkingSet working_set_;
  Block<T> block_;
  Smo<T> smo_;
  Index own_limit_;
  Index steps_ = 0;
  int idle_rounds_ = 0;
  double travel_ = 0;          // the sum over all moves of (move * magnitude)^2
  double inherited_mass_ = 0;  // of the start, whose rounding no recheck in float64 can remove
  double typical_roughness_ = 0;
  std::optional<Status> verdict_;
};

}  // namespace

template <class T>
Status descend(Run& run) {
  run.radius = 0;
  return Descent<T>(run).descend();
}

template Status descend<float>(Run&);
template Status descend<double>(Run&);

}  // namespace widemargin::qp
