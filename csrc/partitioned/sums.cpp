#include "partitioned/sums.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "linear/stored_design.h"

namespace widemargin::partitioned {
namespace {

// A squared loss is its own smoothing, with duals 2 * excess and no outer bound.
constexpr double kSquaredDamping = 0.5;

void add_hessian(const linear::StoredDesign& design, const Vector& curvatures, Sums& sums) {
  if (!sums.has_hessian()) {
    for (Index i = 0; i < design.size(); ++i) {
      if (curvatures[i] == 0) continue;
      design.stored()->for_each_entry(i, [&](Index j, double value) {
        sums.hessian_diagonal(j) += curvatures[i] * value * value;
      });
    }
    return;
  }
  dense::Symmetric gram(design.width());
  design.add_gram(curvatures.data(), gram);
  for (Index j = 0; j < design.width(); ++j) {
    for (Index k = j; k < design.width(); ++k) {
      sums.hessian_row(j)[k] = sums.hessian_row(k)[j] = gram[j][k];
    }
  }
}

}  // namespace

Vector sum_rows(const linear::StoredDesign& design, const Batch& batch, const Probe& probe) {
  const Loss& loss = probe.loss;
  const bool is_squared = loss.squared != 0;
  const double damping = is_squared ? kSquaredDamping : probe.smoothing;
  Sums sums(design.width(), probe.hessian);
  Vector scores(batch.rows);
  design.multiply(probe.point, scores.data());

  std::array<Vector, 2> multipliers{Vector(batch.rows), Vector(batch.rows)};
  Vector curved_multipliers(batch.rows);
  Vector curvatures(batch.rows);
  for (Index i = 0; i < batch.rows; ++i) {
    const auto [weight, given] = loss.term(batch, i);
    const double target = std::clamp(given, -probe.reach, probe.reach);
    sums.drawn_in() += loss.C * weight * std::abs(given - target);
    const double excess = loss.excess(target, scores[i]);
    if (weight == 0 || excess < 0) continue;
    const double cost = loss.C * weight;
    const double size = is_squared ? excess / damping : std::min(excess / damping, 1.0);  // |a|
    const Index side = target > scores[i] ? 0 : 1;
    const double multiplier = side == 0 ? cost * size : -cost * size;
    multipliers[side][i] = multiplier;
    if (is_squared || size < 1) {
      curved_multipliers[i] = multiplier;
      curvatures[i] = cost / damping;
    }
    sums.rows() += 1;
    sums.loss() += cost * loss.of(excess);
    sums.smoothed_loss() += cost * size * (excess - damping * size / 2);
    sums.bias() += is_squared ? 0 : cost * excess * (1 - size);
    sums.linear_term(side) += multiplier * target - loss.epsilon * cost * size;
    sums.squares(side) += cost * size * size;
  }
  for (const Index side : {0, 1}) {
    design.add_transposed(multipliers[side].data(), sums.dual_weights(side).data());
  }
  if (!is_squared) {  // only a cut in the smoothing needs these
    design.add_transposed(curved_multipliers.data(), sums.curved_dual_weights().data());
  }
  add_hessian(design, curvatures, sums);
  return std::move(sums.values());
}

Vector sum_rows(const Matrix& data, double constant, const Batch& batch, const Probe& probe,
                Team& team) {
  std::vector<Index> rows(data.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return sum_rows(linear::StoredDesign(data, std::move(rows), constant, team), batch, probe);
}

}  // namespace widemargin::partitioned
