#include "linear/loss.h"

#include <algorithm>

namespace widemargin::linear {
namespace {

// Some microseconds of work, on arrays that stay in L2 from one pass to the next.
constexpr Index kValuesATask = 4096;

void operator+=(Bend& sum, const Bend& part) {
  sum.slope += part.slope;
  sum.curvature += part.curvature;
}

void operator+=(LossSums& sum, const LossSums& part) {
  sum.loss += part.loss;
  sum.gain += part.gain;
  sum.gain_size += part.gain_size;
  sum.shift += part.shift;
  sum.worst = std::max(sum.worst, part.worst);
}

template <class Pass>
auto sum_over_rows(const Problem& problem, const Pass& pass) {
  const Index grain = round_up(ceil_div(kValuesATask, problem.outputs), simd::kPadding);
  std::vector<decltype(pass(Range{}))> parts(ceil_div(problem.stride(), grain));
  problem.design.team().for_each_piece({0, problem.stride()}, grain,
                                       [&](Range rows) { parts[rows.begin / grain] = pass(rows); });
  for (Index at = 1; at < std::ssize(parts); ++at) parts[0] += parts[at];
  return parts[0];
}

}  // namespace

Bend Loss::bend(const Moving& moving, const Vector& rate, double step) const {
  return sum_over_rows(problem_,
                       [&](Range rows) { return bend_rows(moving, rate.data(), step, rows); });
}

LossSums Loss::advance(const Moving& moving, const Vector& rate, double step) const {
  return sum_over_rows(problem_, [&](Range rows) {
    advance_rows(moving, rate.data(), step, rows);
    return measure_rows(moving, rows);
  });
}

LossSums Loss::measure(const Moving& moving) const {
  return sum_over_rows(problem_, [&](Range rows) { return measure_rows(moving, rows); });
}

}  // namespace widemargin::linear
