#include "qp/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "dense/vector.h"
#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// Between these, products with kernel values neither underflow nor overflow float32.
constexpr double kLeastFloat32Input = 1e-12;
constexpr double kLargestFloat32Input = 1e8;
// The largest sums of squared moves that each precision can go on from.
constexpr double kLargestSquaredMoves32 = 1e24;
constexpr double kLargestSquaredMoves64 = 1e200;
// A descent goes on until its violation is this fraction of the typical error. Errors in K only
// perturb the problem, so float32 makes useful steps well below them.
constexpr double kNoiseFraction32 = 1.0 / 16;
constexpr double kNoiseFraction64 = 1.0 / 2;
// A violation lies between the two worst of many slopes. So the typical errors of this many are
// added in squares, which leaves that of a single far row as it is.
constexpr int kWorstSlopes = 6;
// Below this fraction of the tolerance, a bound on the residual error stands in for it.
constexpr double kNegligibleResidual = 1e-4;

double median(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

double cutoff(const SourceTraits& traits, Precision precision) {
  if (!traits.skips_far_values) return 0;
  return precision == Precision::float32 ? kCutoff<float> : kCutoff<double>;
}

// Rounding leaves the sum of b a little off zero, so w depends this much on where the origin is.
double drift_in_w(const State& state) {
  const auto sum =
      state.fold_nonzeros<CompensatedSum>(state.size(), [&](Index p) { return state[p].value; });
  return std::abs(sum.value()) * state.largest_support_norm();
}

}  // namespace

bool fits_float32(const State& state) {
  const double largest = std::max({state.target_scale(), state.epsilon(), state.largest_value()});
  return largest > kLeastFloat32Input && largest < kLargestFloat32Input;
}

DescentError::DescentError(Workspace& work)
    : work_(work),
      id_shift_(work.state.has_two_per_sample() ? 1 : 0),
      net_moves_(work.state.size() >> id_shift_) {}

double DescentError::roundoff() const {
  return is_float32() ? kRoundoff<float> : kRoundoff<double>;
}

double DescentError::error_scale(Index p) const {
  const Rounding rounding = work_.source.rounding(work_.state[p].sample);
  return is_float32() ? rounding.error_scale32 : rounding.error_scale64;
}

void DescentError::note_start() {
  squared_moves_ = work_.state.squared_terms(work_.state.size());
  absolute_moves_ = work_.state.l1_norm();
}

void DescentError::begin() {
  const State& state = work_.state;
  if (!is_float32()) squared_start_ = state.squared_terms(state.size());
  // Of nine variables spread evenly, the median of three medians.
  const auto at = [&](Index ninth) { return error_scale(ninth * state.size() / 9); };
  const auto third = [&](Index k) { return median(at(k), at(k + 3), at(k + 6)); };
  median_error_scale_ = median(third(0), third(1), third(2));
}

void DescentError::note_moves(std::span<const Move> moves) {
  for (const Move& move : moves) {
    squared_moves_ += squared(move.change * move.norm);
    absolute_moves_ += std::abs(move.change);
    net_moves_[move.id >> id_shift_] += move.change * move.norm;
  }
}

void DescentError::note_scaling(double factor) {
  squared_moves_ *= squared(factor);
  absolute_moves_ *= factor;
  scale(net_moves_, factor);
}

bool DescentError::overflows() const {
  return !(squared_moves_ < (is_float32() ? kLargestSquaredMoves32 : kLargestSquaredMoves64));
}

double DescentError::noise(const GroupExtremes& extremes) const {
  const double fraction = is_float32() ? kNoiseFraction32 : kNoiseFraction64;
  const double size = std::abs(extremes[0].multiplier()) + std::abs(extremes[1].multiplier());
  return fraction * kTypicalError * roundoff() * median_error_scale_ *
             std::sqrt(squared_moves_ + squared_start_) +
         2 * kRoundoff<double> * (size + work_.state.epsilon());
}

// An error in K is the same each time that a variable moves, so it acts on the net change in b. An
// error in a tile's sum is new for each move.
void DescentError::finish() {
  State& state = work_.state;
  const double net = dot(net_moves_, net_moves_);
  const double unit = kTypicalError * roundoff() * std::sqrt(squared_moves_ + net);
  const double additions =
      kRoundoff<double> * std::sqrt(static_cast<double>(work_.counters.rounds));
  const double truncation = cutoff(work_.source.traits(), work_.precision) * absolute_moves_;
  state.add_gradient_errors([&](Index p) {
    const double size = std::abs(state.gradient()[p]) + std::abs(state[p].target);
    return unit * error_scale(p) + additions * size + truncation;
  });
}

double residual_error(const Workspace& work, const GroupExtremes& extremes) {
  const State& state = work.state;
  const double squared_terms = state.squared_terms(state.size());
  const double unit = kRoundoff<double> * std::sqrt(squared_terms);
  // Each addition within a chunk rounds at the size of the sum so far, however small its term.
  const Index terms = std::min(state.nonzeros(), simd::kTermChunk);
  const double additions = std::sqrt(static_cast<double>(terms)) / 2;
  const double drift = work.source.traits().relies_on_zero_sum ? drift_in_w(state) : 0;
  const double least_value = cutoff(work.source.traits(), Precision::float64);
  const double truncation = least_value > 0 ? least_value * state.l1_norm() : 0;
  const auto error_of = [&](const Rounding& rounding, double size) {
    return unit * (kTypicalError * rounding.error_scale64 + additions * rounding.norm) +
           kRoundoff<double> * size + drift * rounding.norm + truncation;
  };
  // A gradient that matters is about as large as the extremes, give or take epsilon.
  double largest = state.target_scale() + state.epsilon();
  for (const Extremes& e : extremes) largest += std::abs(e.low()) + std::abs(e.high());
  const double most = error_of(state.worst_rounding(), largest);
  if (most < kNegligibleResidual * state.tolerance(extremes)) return most * std::sqrt(kWorstSlopes);
  const Thresholds thresholds = thresholds_of(extremes).widened(2 * most);
  // How far past the extremes of its group any slope might really lie: the largest, falling.
  std::array<double, kWorstSlopes> worst{};
  for (const Index p : state.beyond(thresholds, state.size())) {
    const Extremes& e = extremes[state.group(p)];
    const double inside =
        std::max(std::min(state.raise_slope(p) - e.high(), e.low() - state.lower_slope(p)), 0.0);
    const double size = std::abs(state.gradient()[p]) + std::abs(state[p].target);
    const double error = error_of(work.source.rounding(state[p].sample), size);
    if (!(error - inside > worst.back())) continue;
    worst.back() = error - inside;
    std::ranges::sort(worst, std::greater());
  }
  double noise = 0;
  for (const double error : worst) noise = std::hypot(noise, error);
  return std::isfinite(squared_terms) ? noise : kInfinity;
}

}  // namespace widemargin::qp
