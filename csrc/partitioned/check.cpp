#include "partitioned/check.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/math.h"

namespace widemargin::partitioned {
namespace {

// Which support vector each row of the batch is; negative if it is none.
std::vector<Index> vectors_of(const Batch& batch, const Coefficients& coefficients) {
  std::vector<Index> vectors(batch.rows, -1);
  const std::span numbers(batch.numbers, batch.rows);
  for (Index vector = 0; vector < coefficients.values.columns; ++vector) {
    const auto found = std::ranges::lower_bound(numbers, coefficients.support[vector]);
    if (found != numbers.end() && *found == coefficients.support[vector])
      vectors[found - numbers.begin()] = vector;
  }
  return vectors;
}

double coefficient(const Matrix& values, Index problem, Index vector) {
  if (vector < 0) return 0;
  const auto* end = values.column_of + values.row_start[problem + 1];
  const auto* found = std::lower_bound(values.column_of + values.row_start[problem], end, vector);
  return found != end && *found == vector ? values.float64[found - values.column_of] : 0;
}

// In the gap, a kernel model's infinite C counts as the least C with the same optimum.
double hard_margin_cost(const Matrix& values, Index problem) {
  if (values.rows == 0) return kInfinity;
  double largest = 0;
  values.for_each_entry(problem,
                        [&](Index, double b) { largest = std::max(largest, std::abs(b)); });
  return largest;
}

// Notes the slopes of the dual in the directions that the box leaves open to b.
void note_slopes(const Loss& loss, Term term, double slope, double b, GapSums& sums) {
  const double bound = loss.C * term.weight;
  const double low = loss.classifies() && term.target > 0 ? 0 : -bound;
  const double high = loss.classifies() && term.target < 0 ? 0 : bound;
  const double raise = slope + (b < 0 ? -loss.epsilon : loss.epsilon);
  const double lower = slope + (b > 0 ? loss.epsilon : -loss.epsilon);
  if (b < high) sums.least_raise = std::min(sums.least_raise, raise);
  if (b > low) sums.greatest_lower = std::max(sums.greatest_lower, lower);
}

}  // namespace

void check_rows(const Loss* losses, Index problems, const Batch& batch, const double* scores,
                const Coefficients& coefficients, double* excesses, GapSums* sums, Team& team) {
  std::fill_n(excesses, batch.rows, -kInfinity);
  const std::vector<Index> vectors = vectors_of(batch, coefficients);
  for (Index problem = 0; problem < problems; ++problem) {
    const Loss& loss = losses[problem];
    const bool hard = std::isinf(loss.C);
    const double hard_cost = hard ? hard_margin_cost(coefficients.values, problem) : 0;
    GapSums own{.dual = 0, .gap = 0, .least_raise = kInfinity, .greatest_lower = -kInfinity};
    for (Index row = 0; row < batch.rows; ++row) {
      const Term term = loss.term(batch, row);
      if (term.weight == 0) continue;
      const double score = scores[row * problems + problem];
      const double excess = loss.excess(term.target, score);
      const double slope = score - term.target;
      const double b = coefficient(coefficients.values, problem, vectors[row]);
      excesses[row] = std::max(excesses[row], excess);
      note_slopes(loss, term, slope, b, own);
      if (excess > 0) own.gap += (hard ? hard_cost : loss.C * term.weight) * loss.of(excess);
      if (b == 0) continue;
      const double tube = loss.epsilon * std::abs(b);
      own.gap += slope * b + tube;
      own.dual += b * (term.target - coefficients.intercepts[problem] - slope) / 2 - tube;
    }
    sums[problem] = own;
    team.check();
  }
}

}  // namespace widemargin::partitioned
