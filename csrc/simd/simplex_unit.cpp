#include "simd/dispatch.h"
#include "simd/simplex.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

using Values = Vec<double>;
constexpr Values kZeros = {};
constexpr Values kOnes = kZeros + 1.0;
constexpr double kLargest = __DBL_MAX__;
static_assert(kLanes<double> <= kScratchPerClass);

WIDEMARGIN_INLINE auto is_class(Values own, Index m) { return own == static_cast<double>(m); }

// A value for each class, with a row in each lane.
struct ManyRows {
  double* values;
  [[nodiscard]] WIDEMARGIN_INLINE Values get(Index m) const {
    return load(values + m * kLanes<double>);
  }
  WIDEMARGIN_INLINE void set(Index m, Values x) const { store(values + m * kLanes<double>, x); }
};

// The same, with one row in all the lanes.
struct OneRow {
  double* values;
  [[nodiscard]] WIDEMARGIN_INLINE Values get(Index m) const { return splat(values[m]); }
  WIDEMARGIN_INLINE void set(Index m, Values x) const { values[m] = x[0]; }
};

// a[m] = min(bound, z[m] / smoothing - level). Each pass lowers the level to where the duals that
// are loose at the last one sum as they should. Michelot, JOTA 50 (1986). It leaves the other
// classes' duals in `points`, with zero for the own class's, which it returns.
template <class Rows>
WIDEMARGIN_INLINE Values project_rows(Rows points, Index classes, Values own, double smoothing,
                                      double own_bound) {
  Values lowest = points.get(0);
  for (Index m = 1; m < classes; ++m) lowest = min(points.get(m), lowest);
  const double steepness = 1 / smoothing;
  const Values bound = splat(own_bound);
  Values own_point = {};
  for (Index m = 0; m < classes; ++m) {
    const Values point = (points.get(m) - lowest) * steepness;
    own_point = is_class(own, m) ? point : own_point;
    points.set(m, is_class(own, m) ? splat(kLargest) : point);
  }
  Values level = splat(kLargest);
  for (Values loose = splat(kLargest);;) {
    Values sum = own_point - level < bound ? own_point : bound;
    Values count = own_point - level < bound ? kOnes : kZeros;
    for (Index m = 0; m < classes; ++m) {
      const Values point = points.get(m);
      sum += point < level ? point : kZeros;
      count += point < level ? kOnes : kZeros;
    }
    const Values fewer = count < loose ? count : kZeros;  // zero in a lane that has settled
    if (greatest<double>(fewer) == 0) break;
    loose = fewer;
    level = fewer > kZeros ? sum / count : level;
  }
  Values others = {};
  for (Index m = 0; m < classes; ++m) {
    const Values dual = min(level, points.get(m)) - level;
    points.set(m, dual);
    others -= dual;
  }
  return own_point - level < bound ? min(bound, others) : bound;
}

// The duals of the rows from i on, at the points z - step * rate, as project_rows gives them.
WIDEMARGIN_INLINE Values duals_at(const SimplexTerms& terms, const RowState& state,
                                  const double* rate, double step, Index i, ManyRows duals) {
  for (Index m = 0, at = i; m < terms.classes; ++m, at += terms.stride) {
    duals.set(m, load(state.point + at) - step * load(rate + at));
  }
  return project_rows(duals, terms.classes, load(terms.own + i), state.smoothing, terms.own_bound);
}

// From an array by class and row, the values of the rows' own classes.
WIDEMARGIN_INLINE Values own_values(const SimplexTerms& terms, const double* values, Index i) {
  const Values own = load(terms.own + i);
  Values found = {};
  for (Index m = 0; m < terms.classes; ++m)
    found = is_class(own, m) ? load(values + m * terms.stride + i) : found;
  return found;
}

// Speeds are relative to the own class's, so that class only counts among the loose.
Derivatives derivatives(const SimplexTerms& terms, const RowState& state, const double* rate,
                        double step, Index begin, Index end, double* scratch) {
  const ManyRows duals{scratch};
  Values slope = {};
  Values curvature = {};
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values own_dual = duals_at(terms, state, rate, step, i, duals);
    const Values own_rate = own_values(terms, rate, i);
    Values loose = own_dual < terms.own_bound ? kOnes : kZeros;
    Values fall = {};
    Values speeds = {};
    Values squares = {};
    for (Index m = 0; m < terms.classes; ++m) {
      const Values dual = duals.get(m);
      const Values speed = dual < kZeros ? load(rate + m * terms.stride + i) - own_rate : kZeros;
      loose += dual < kZeros ? kOnes : kZeros;
      fall += dual * speed;
      speeds += speed;
      squares += speed * speed;
    }
    const Values cost = load(terms.cost + i);
    slope -= cost * fall;
    curvature += loose > kOnes ? cost * (squares - speeds * speeds / loose) : kZeros;
  }
  return {total<double>(slope), total<double>(curvature) / state.smoothing};
}

void advance(const SimplexTerms& given_terms, const RowState& given_state, const double* rate,
             double step, Index begin, Index end, double* scratch) {
  const SimplexTerms terms = given_terms;  // copies, which no store can alias
  const RowState state = given_state;
  const ManyRows duals{scratch};
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values own_dual = duals_at(terms, state, rate, step, i, duals);
    const Values own = load(terms.own + i);
    const Values cost = load(terms.cost + i);
    Values loose = own_dual < terms.own_bound ? kOnes : kZeros;
    for (Index m = 0; m < terms.classes; ++m) loose += duals.get(m) < kZeros ? kOnes : kZeros;
    const Values curvature = loose > kOnes ? cost : kZeros;
    for (Index m = 0, at = i; m < terms.classes; ++m, at += terms.stride) {
      const Values dual = is_class(own, m) ? own_dual : duals.get(m);
      const Values bound = is_class(own, m) ? splat(terms.own_bound) : kZeros;
      store(state.point + at, load(state.point + at) - step * load(rate + at));
      store(state.change + at, cost * (dual - load(state.duals + at)));
      store(state.duals + at, dual);
      store(state.curvature + at, dual < bound ? curvature : kZeros);
    }
  }
}

LossSums measure(const SimplexTerms& terms, const RowState& state, Index begin, Index end) {
  Values loss = {};
  Values dual_term = {};
  Values shift = {};
  Values worst = {};
  for (Index i = begin; i < end; i += kLanes<double>) {
    const Values cost = load(terms.cost + i);
    const Values own_residual =
        own_values(terms, state.point, i) - state.smoothing * own_values(terms, state.centre, i);
    Values error = {};
    for (Index m = 0, at = i; m < terms.classes; ++m, at += terms.stride) {
      const Values centre = load(state.centre + at);
      const Values moved = load(state.duals + at) - centre;
      error = max(own_residual - (load(state.point + at) - state.smoothing * centre), error);
      shift += cost * moved * moved;
    }
    loss += cost * error;
    dual_term += cost * own_values(terms, state.duals, i);
    worst = max(error, worst);
  }
  return {total<double>(loss), total<double>(dual_term), total<double>(dual_term),
          total<double>(shift), greatest<double>(worst)};
}

void project(double* points, Index count, double smoothing, double own_bound) {
  points[0] = project_rows(OneRow{points}, count, kZeros, smoothing, own_bound)[0];
}

constexpr SimplexPasses kPasses = {derivatives, advance, measure, project};

}  // namespace

template <>
const SimplexPasses& table_for<SimplexPasses, kIsa>() {
  return kPasses;
}

}  // namespace widemargin::simd
