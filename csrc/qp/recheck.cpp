#include "qp/recheck.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// A doubt is a model of independent roundings, and repeated rows break that model. So errors are
// measured as well, on the rows in question and on a spread of others, and a row is trusted only
// beyond this many times the largest error seen.
constexpr double kSafety = 4;
constexpr Index kWitnesses = 16;
// Doubts below this share of the tolerance are covered by the descent's aim.
constexpr double kNegligible = 1e-4;
constexpr Index kSlabBytes = Index{16} << 20;
// In doubts: the first guess at how far an error reaches, before any is measured.
constexpr double kLeastReach = 0.5;

// `is_near(p, extremes of its group, error)` says whether that error in p's slope would matter.
template <class IsNear>
void recheck(Run& run, const IsNear& is_near) {
  const State& state = run.state;
  const Index witness_stride = ceil_div(state.size(), kWitnesses);
  double reach = kLeastReach;
  for (bool first = true;; first = false) {
    const GroupExtremes extremes = state.extremes(state.size());
    const double negligible = kNegligible * state.tolerance(extremes);
    std::vector<Index> positions;
    if (state.worst_doubt() <= negligible) return;
    const Fence fence = fence_of(extremes).widened(reach * state.worst_doubt());
    for (const Index p : state.beyond(fence, state.size())) {
      const double doubt = state[p].doubt;
      if (doubt <= negligible) continue;
      if (!std::isfinite(doubt + state.gradient()[p]) ||
          is_near(p, extremes[state.group(p)], reach * doubt)) {
        positions.push_back(p);
      }
    }
    for (Index p = 0; first && p < state.size(); p += witness_stride) {
      const auto place = std::ranges::lower_bound(positions, p);
      const bool listed = place != positions.end() && *place == p;
      if (!listed && state[p].doubt > negligible) positions.insert(place, p);
    }
    if (positions.empty()) return;
    const double ratio = recompute(run, positions);
    reach = std::max(reach, kSafety * ratio);
  }
}

// Rounding leaves the sum of b a little off zero, so w depends this much on where the origin is.
double drift_in_w(const State& state) {
  const Expansion expansion = state.expansion(state.size());
  const long double sum = std::accumulate(expansion.weights.begin(), expansion.weights.end(), 0.0L);
  return std::abs(static_cast<double>(sum)) * state.support_magnitude();
}

}  // namespace

void recheck_extremes(Run& run) {
  const State& state = run.state;
  recheck(run, [&](Index p, const Extremes& extremes, double error) {
    return state.raise_slope(p) - extremes.least_raise <= error ||
           extremes.greatest_lower - state.lower_slope(p) <= error;
  });
}

void recheck_violators(Run& run) {
  const State& state = run.state;
  recheck(run, [&](Index p, const Extremes& extremes, double error) {
    return state.raise_slope(p) - error <= extremes.high() ||
           state.lower_slope(p) + error >= extremes.low();
  });
}

void recheck_objective(Run& run, double share) {
  const State& state = run.state;
  std::vector<Index> positions;
  positions.reserve(state.nonzeros());
  double variance = 0;
  state.for_each_nonzero(state.size(), [&](Index p) {
    const double error = state[p].value * state[p].doubt;
    if (error == 0) return;
    positions.push_back(p);
    variance += error * error;
  });
  const double objective = state.curvature(state.size()) / 2 - state.gain(state.size());
  const double allowed = share * std::abs(objective);
  if (!(std::sqrt(variance) > allowed)) return;
  // A few rough rows may hold most of the error. These are the ones over an even share.
  const double each = allowed / std::sqrt(static_cast<double>(positions.size()));
  std::erase_if(positions,
                [&](Index p) { return std::abs(state[p].value) * state[p].doubt <= each; });
  recompute(run, positions);
}

double recompute(Run& run, std::span<const Index> positions) {
  State& state = run.state;
  const Expansion expansion = state.expansion(state.size());
  const Index slab = std::max<Index>(kSlabBytes / (run.source.traits().bytes_per_sample + 8), 256);
  double worst = 0;
  for (Index first = 0; first < std::ssize(positions); first += slab) {
    const auto some = positions.subspan(first, std::min(slab, std::ssize(positions) - first));
    std::vector<Index> samples(some.size());
    std::ranges::transform(some, samples.begin(), [&](Index p) { return state[p].sample; });
    std::vector<double> sums(round_up(std::ssize(some), simd::kPadding));
    run.source.columns<double>(samples, run.team)
        ->accumulate(expansion.samples, expansion.weights, {0, std::ssize(sums)}, sums.data(),
                     run.team);
    for (Index k = 0; k < std::ssize(some); ++k) {
      const Index p = some[k];
      const double gradient = sums[k] - state[p].target;
      worst = std::max(worst, std::abs(gradient - state.gradient()[p]) / state[p].doubt);
      state.gradient()[p] = gradient;
      state.set_doubt(p, 0);
    }
  }
  run.counters.rechecked_rows += std::ssize(positions);
  return worst;
}

double residual_noise(const Run& run, const GroupExtremes& extremes) {
  const State& state = run.state;
  const double mass = state.mass(state.size());
  const double unit = kRoundoff<double> * std::sqrt(mass);
  // Each addition within a chunk rounds at the size of the sum so far, however small its term.
  const Index terms = std::min(state.nonzeros(), simd::kTermChunk);
  const double additions = std::sqrt(static_cast<double>(terms)) / 2;
  const double drift = run.source.traits().relies_on_zero_sum ? drift_in_w(state) : 0;
  const auto error_of = [&](const Rounding& rounding, double size) {
    return unit * (kTypicalShare * rounding.roughness64 + additions * rounding.magnitude) +
           kRoundoff<double> * size + drift * rounding.magnitude;
  };
  // A gradient that matters is about as large as the extremes, give or take epsilon.
  double largest = state.target_scale() + state.epsilon();
  for (const Extremes& e : extremes) largest += std::abs(e.low()) + std::abs(e.high());
  const Fence fence = fence_of(extremes).widened(2 * error_of(state.worst_rounding(), largest));
  // How far past the extremes of its group any slope might really lie.
  double noise = 0;
  for (const Index p : state.beyond(fence, state.size())) {
    const Extremes& e = extremes[state.group(p)];
    const double inside =
        std::max(std::min(state.raise_slope(p) - e.high(), e.low() - state.lower_slope(p)), 0.0);
    const double size = std::abs(state.gradient()[p]) + std::abs(state[p].target);
    const double error = error_of(run.source.rounding(state[p].sample), size);
    if (error > inside) noise = std::max(noise, error - inside);
  }
  return std::isfinite(mass) ? noise : kInfinity;
}

}  // namespace widemargin::qp
