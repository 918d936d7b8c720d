#include "linear/loss.h"

#include <algorithm>

#include "base/parallel.h"

namespace widemargin::linear {
namespace {

// Some microseconds of work, on arrays that stay in L2 from one pass to the next.
constexpr Index kValuesATask = 4096;

void operator+=(Derivatives& sum, const Derivatives& part) {
  sum.slope += part.slope;
  sum.curvature += part.curvature;
}

void operator+=(LossSums& sum, const LossSums& part) {
  sum.loss += part.loss;
  sum.dual_term += part.dual_term;
  sum.dual_term_size += part.dual_term_size;
  sum.shift += part.shift;
  sum.worst = std::max(sum.worst, part.worst);
}

template <class Pass>
auto sum_over_rows(const Problem& problem, const Pass& pass) {
  const Index grain = round_up(ceil_div(kValuesATask, problem.outputs), simd::kPadding);
  return reduce({0, problem.stride()}, grain, problem.design.team(), pass,
                [](auto& sum, const auto& part) { sum += part; });
}

}  // namespace

Derivatives Loss::derivatives(const RowState& state, const Vector& rate, double step) const {
  return sum_over_rows(problem_,
                       [&](Range rows) { return derivative_rows(state, rate.data(), step, rows); });
}

LossSums Loss::advance(const RowState& state, const Vector& rate, double step) const {
  return sum_over_rows(problem_, [&](Range rows) {
    advance_rows(state, rate.data(), step, rows);
    return measure_rows(state, rows);
  });
}

LossSums Loss::measure(const RowState& state) const {
  return sum_over_rows(problem_, [&](Range rows) { return measure_rows(state, rows); });
}

}  // namespace widemargin::linear
