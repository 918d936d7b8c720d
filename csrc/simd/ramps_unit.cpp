#include "simd/dispatch.h"
#include "simd/ramps.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

using Values = Vec<double>;
constexpr Values kZeros = {};

WIDEMARGIN_INLINE Values magnitude(Values x) { return max(x, -x); }
WIDEMARGIN_INLINE Values shrink(Values x, Values by) { return x - min(max(x, -by), by); }

struct OnRamp {
  Values share;
  Values curvature;
};

WIDEMARGIN_INLINE OnRamp locate(const Ramps& ramps, double steepness, Values point, Index i) {
  const Values low = load(ramps.low + i);
  const Values high = load(ramps.high + i);
  const Values epsilon = splat(ramps.epsilon);
  const Values wanted = shrink(point, epsilon) * steepness;
  const auto sloped = (wanted > low) & (wanted < high) & (magnitude(point) >= epsilon);
  return {min(max(wanted, low), high), sloped ? load(ramps.cost + i) : kZeros};
}

Bend bend(const Ramps& ramps, const Moving& moving, const double* rate, double step, Index begin,
          Index end) {
  const double steepness = 1 / (moving.smoothing + ramps.damping);
  Values pull = {};
  Values curvature = {};
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values speed = load(rate + i);
    const OnRamp at = locate(ramps, steepness, load(moving.point + i) - step * speed, i);
    pull = mul_add(at.share * load(ramps.cost + i), speed, pull);
    curvature = mul_add(at.curvature * speed, speed, curvature);
  }
  return {-total<double>(pull), steepness * total<double>(curvature)};
}

void advance(const Ramps& shared_ramps, const Moving& shared_moving, const double* rate,
             double step, Index begin, Index end) {
  const Ramps ramps = shared_ramps;  // copies, which no store can alias
  const Moving moving = shared_moving;
  const double steepness = 1 / (moving.smoothing + ramps.damping);
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values point = load(moving.point + i) - step * load(rate + i);
    const OnRamp at = locate(ramps, steepness, point, i);
    store(moving.change + i, (at.share - load(moving.share + i)) * load(ramps.cost + i));
    store(moving.point + i, point);
    store(moving.share + i, at.share);
    store(moving.curvature + i, at.curvature);
  }
}

LossSums measure(const Ramps& ramps, const Moving& moving, Index begin, Index end) {
  Values loss = {};
  Values gain = {};
  Values gain_size = {};
  Values shift = {};
  Values worst = {};
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values cost = load(ramps.cost + i);
    const Values share = load(moving.share + i);
    const Values centre = load(moving.centre + i);
    const Values residual = load(moving.point + i) - moving.smoothing * centre;
    const Values excess = shrink(residual, splat(ramps.epsilon));
    const Values bound = excess > kZeros ? load(ramps.high + i) : load(ramps.low + i);
    const Values error = bound != kZeros ? magnitude(excess) : kZeros;
    const Values reward = share * load(ramps.target + i);
    const Values toll = ramps.epsilon * magnitude(share) + ramps.damping / 2 * share * share;
    loss = mul_add(cost, ramps.damping > 0 ? error * error : error, loss);
    gain = mul_add(cost, reward - toll, gain);
    gain_size = mul_add(cost, magnitude(reward), gain_size);
    shift = mul_add(cost * (share - centre), share - centre, shift);
    worst = max(error, worst);
  }
  return {total<double>(loss), total<double>(gain), total<double>(gain_size), total<double>(shift),
          greatest<double>(worst)};
}

constexpr RampPasses kPasses = {bend, advance, measure};

}  // namespace

template <>
const RampPasses& table_for<RampPasses, kIsa>() {
  return kPasses;
}

}  // namespace widemargin::simd
