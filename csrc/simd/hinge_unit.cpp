#include "simd/dispatch.h"
#include "simd/hinge.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

using Values = Vec<double>;
constexpr Values kZeros = {};

WIDEMARGIN_INLINE Values magnitude(Values x) { return max(x, -x); }
WIDEMARGIN_INLINE Values shrink(Values x, Values by) { return x - min(max(x, -by), by); }

struct OnRamp {
  Values dual;
  Values curvature;
};

WIDEMARGIN_INLINE OnRamp locate(const HingeTerms& terms, double steepness, Values point, Index i) {
  const Values low = load(terms.low + i);
  const Values high = load(terms.high + i);
  const Values epsilon = splat(terms.epsilon);
  const Values wanted = shrink(point, epsilon) * steepness;
  const auto sloped = (wanted > low) & (wanted < high) & (magnitude(point) >= epsilon);
  return {min(max(wanted, low), high), sloped ? load(terms.cost + i) : kZeros};
}

Derivatives derivatives(const HingeTerms& terms, const RowState& state, const double* rate,
                        double step, Index begin, Index end) {
  const double steepness = 1 / (state.smoothing + terms.damping);
  Values fall = {};
  Values curvature = {};
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values speed = load(rate + i);
    const OnRamp at = locate(terms, steepness, load(state.point + i) - step * speed, i);
    fall = mul_add(at.dual * load(terms.cost + i), speed, fall);
    curvature = mul_add(at.curvature * speed, speed, curvature);
  }
  return {-total<double>(fall), steepness * total<double>(curvature)};
}

void advance(const HingeTerms& given_terms, const RowState& given_state, const double* rate,
             double step, Index begin, Index end) {
  const HingeTerms terms = given_terms;  // copies, which no store can alias
  const RowState state = given_state;
  const double steepness = 1 / (state.smoothing + terms.damping);
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values point = load(state.point + i) - step * load(rate + i);
    const OnRamp at = locate(terms, steepness, point, i);
    store(state.change + i, (at.dual - load(state.duals + i)) * load(terms.cost + i));
    store(state.point + i, point);
    store(state.duals + i, at.dual);
    store(state.curvature + i, at.curvature);
  }
}

LossSums measure(const HingeTerms& terms, const RowState& state, Index begin, Index end) {
  Values loss = {};
  Values dual_term = {};
  Values dual_term_size = {};
  Values shift = {};
  Values worst = {};
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values cost = load(terms.cost + i);
    const Values dual = load(state.duals + i);
    const Values centre = load(state.centre + i);
    const Values residual = load(state.point + i) - state.smoothing * centre;
    const Values excess = shrink(residual, splat(terms.epsilon));
    const Values bound = excess > kZeros ? load(terms.high + i) : load(terms.low + i);
    const Values error = bound != kZeros ? magnitude(excess) : kZeros;
    const Values reward = dual * load(terms.target + i);
    const Values toll = terms.epsilon * magnitude(dual) + terms.damping / 2 * dual * dual;
    loss = mul_add(cost, terms.damping > 0 ? error * error : error, loss);
    dual_term = mul_add(cost, reward - toll, dual_term);
    dual_term_size = mul_add(cost, magnitude(reward), dual_term_size);
    shift = mul_add(cost * (dual - centre), dual - centre, shift);
    worst = max(error, worst);
  }
  return {total<double>(loss), total<double>(dual_term), total<double>(dual_term_size),
          total<double>(shift), greatest<double>(worst)};
}

constexpr HingePasses kPasses = {derivatives, advance, measure};

}  // namespace

template <>
const HingePasses& table_for<HingePasses, kIsa>() {
  return kPasses;
}

}  // namespace widemargin::simd
