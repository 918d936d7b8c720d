#include "qp/recheck.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "dense/vector.h"
#include "qp/stopping.h"
#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// The rounding model can be wrong, so errors are measured too: on the rows in question, and on an
// even spread of others. A row is left alone only if an error this many times the largest seen,
// each relative to its estimate, would not matter.
constexpr double kSafety = 4;
constexpr Index kSpotChecks = 16;
// A descent aims below the tolerance, which covers errors under this fraction of it.
constexpr double kNegligible = 1e-4;

// Until one is measured, a true error is taken to be at most this multiple of its estimate.
constexpr double kLeastReach = 0.5;
constexpr Index kTellingRows = 1000;

// The rows that are recomputed together: enough to repay packing the terms, and then as few as
// memory and the clock ask for.
Index slab_size(const SourceTraits& traits, Index terms) {
  constexpr Index kLeastForMemory = 256;
  constexpr Index kLeastForClock = 1024;
  const Index fitting =
      std::max(traits.batches.recheck_bytes / (traits.bytes_per_sample + 8), kLeastForMemory);
  if (traits.sums_collapse) return fitting;
  const double row_cycles = traits.value_cost * static_cast<double>(terms + 1);
  return std::min(fitting,
                  std::max(static_cast<Index>(traits.batches.cycles / row_cycles), kLeastForClock));
}

// Few rows cannot be shared among threads, so the terms are, in pieces that the data alone sets.
// That suits the sources that float32 speeds up, as they pay for each term.
Vector evaluate(const Workspace& work, const Expansion& expansion, std::span<const Index> samples) {
  constexpr Index kFewRows = 256;
  constexpr Index kTermsATask = 32 * simd::kTermChunk;
  const SourceTraits traits = work.source.traits();
  const bool by_terms = std::ssize(samples) < kFewRows && traits.wants_float32 && !traits.is_remote;
  const auto part = [&](Range terms) {
    Vector sums(round_up(std::ssize(samples), simd::kPadding));
    work.source.columns<double>(samples, work.team)
        ->accumulate(std::span(expansion.samples).subspan(terms.begin, terms.size()),
                     std::span(expansion.weights).subspan(terms.begin, terms.size()),
                     {0, std::ssize(sums)}, sums.data(), work.team);
    return sums;
  };
  return reduce({0, expansion.size()}, by_terms ? kTermsATask : expansion.size(), work.team, part,
                [](Vector& total, const Vector& next) { add_scaled(total, 1, next); });
}

// `is_near(p, extremes of its group, error)` says whether that error in p's slope would matter.
template <class IsNear>
bool recheck(Workspace& work, const IsNear& is_near) {
  const State& state = work.state;
  const Index spot_stride = ceil_div(state.size(), kSpotChecks);
  double reach = kLeastReach;
  for (bool first = true;; first = false) {
    const GroupExtremes extremes = state.extremes(state.size());
    const double negligible = kNegligible * state.tolerance(extremes);
    std::vector<Index> positions;
    if (state.worst_gradient_error() <= negligible) return true;
    const Thresholds thresholds =
        thresholds_of(extremes).widened(reach * state.worst_gradient_error());
    for (const Index p : state.beyond(thresholds, state.size())) {
      const double gradient_error = state[p].gradient_error;
      if (gradient_error <= negligible) continue;
      if (!std::isfinite(gradient_error + state.gradient()[p]) ||
          is_near(p, extremes[state.group(p)], reach * gradient_error)) {
        positions.push_back(p);
      }
    }
    for (Index p = 0; first && p < state.size(); p += spot_stride) {
      const auto place = std::ranges::lower_bound(positions, p);
      const bool listed = place != positions.end() && *place == p;
      if (!listed && state[p].gradient_error > negligible) positions.insert(place, p);
    }
    if (positions.empty()) return true;
    const std::optional<double> ratio = recompute(work, positions);
    if (!ratio) return false;
    reach = std::max(reach, kSafety * *ratio);
  }
}

}  // namespace

bool recheck_extremes(Workspace& work) {
  const State& state = work.state;
  return recheck(work, [&](Index p, const Extremes& extremes, double error) {
    return state.raise_slope(p) - extremes.least_raise <= error ||
           extremes.greatest_lower - state.lower_slope(p) <= error;
  });
}

bool recheck_violators(Workspace& work) {
  const State& state = work.state;
  return recheck(work, [&](Index p, const Extremes& extremes, double error) {
    return state.raise_slope(p) - error <= extremes.high() ||
           state.lower_slope(p) + error >= extremes.low();
  });
}

bool recheck_objective(Workspace& work, double fraction) {
  const State& state = work.state;
  const auto error_of = [&](Index p) { return std::abs(state[p].value) * state[p].gradient_error; };
  const double variance =
      state.fold_nonzeros(state.size(), [&](Index p) { return squared(error_of(p)); });
  const double objective = state.quadratic_term(state.size()) / 2 - state.linear_term(state.size());
  // Where many rows have shown the estimates to be too large, the worst of those rows sets the
  // scale.
  const bool measured = work.counters.rechecked_rows >= kTellingRows && work.worst_error_ratio > 0;
  const double scale = measured ? std::min(work.worst_error_ratio, 1.0) : 1;
  const double allowed = fraction * std::abs(objective) / scale;
  if (!(std::sqrt(variance) > allowed)) return true;
  // A few rows may hold most of the error, so only those with more than an equal part are redone.
  const auto unsure =
      state.fold_nonzeros(state.size(), [&](Index p) { return error_of(p) != 0 ? 1.0 : 0.0; });
  std::vector<Index> positions;
  state.for_each_nonzero(state.size(), [&, each = allowed / std::sqrt(unsure)](Index p) {
    if (!(error_of(p) <= each)) positions.push_back(p);
  });
  return recompute(work, positions).has_value();
}

std::optional<double> recompute(Workspace& work, std::span<const Index> positions) {
  const Lap lap = work.lap(&PhaseSeconds::recheck);
  State& state = work.state;
  const Expansion expansion = state.expansion(state.size());
  const Index slab = slab_size(work.source.traits(), expansion.size());
  double worst = 0;
  for (Index first = 0; first < std::ssize(positions); first += slab) {
    if (first > 0 && is_past_grace(work.team)) return std::nullopt;
    const auto some = positions.subspan(first, std::min(slab, std::ssize(positions) - first));
    std::vector<Index> samples(some.size());
    std::ranges::transform(some, samples.begin(), [&](Index p) { return state[p].sample; });
    const Vector sums = evaluate(work, expansion, samples);
    for (Index k = 0; k < std::ssize(some); ++k) {
      const Index p = some[k];
      const double gradient = sums[k] - state[p].target;
      worst = std::max(worst, std::abs(gradient - state.gradient()[p]) / state[p].gradient_error);
      state.gradient()[p] = gradient;
      state.set_gradient_error(p, 0);
    }
    work.counters.rechecked_rows += std::ssize(some);
  }

  work.worst_error_ratio = std::max(work.worst_error_ratio, worst);
  return worst;
}

}  // namespace widemargin::qp
