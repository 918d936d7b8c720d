#include <algorithm>
#include <cmath>

#include "dense/cholesky.h"
#include "linear/lasso.h"

namespace widemargin::linear {
namespace {

constexpr int kPassesACycle = 10;

class GramLasso {
 public:
  explicit GramLasso(Lasso& lasso) : lasso_(lasso), gram_(std::ssize(lasso.columns)) {
    lasso.design.add_gram(lasso.curvature.data(), lasso.columns, gram_);
    for (Index j = 0; j < gram_.size(); ++j) {
      for (Index k = 0; k < j; ++k) gram_[j][k] = gram_[k][j];
    }
  }

  double pass() {
    lasso_.design.team().check();
    double worst = 0;
    for (Index j = 0; j < gram_.size(); ++j) {
      worst = std::max(worst,
                       l1_violation(lasso_.weights[j], lasso_.correlation[j], lasso_.l1_weight[j]));
      set(j,
          best_weight(lasso_.weights[j], lasso_.correlation[j], lasso_.l1_weight[j], gram_[j][j]));
    }
    return worst;
  }

  // Heads for the minimum over the weights that are not zero. One that reaches zero stays there.
  void solve_with_fixed_signs() {
    std::vector<Index> support;
    Vector values;
    Vector downhill;
    for (Index j = 0; j < gram_.size(); ++j) {
      if (lasso_.weights[j] == 0 || !(gram_[j][j] > 0)) continue;
      support.push_back(j);
      values.push_back(lasso_.weights[j]);
      downhill.push_back(lasso_.correlation[j] -
                         std::copysign(lasso_.l1_weight[j], lasso_.weights[j]));
    }
    dense::Cholesky factor = factorise(support);
    for (Index stop = 0; stop >= 0;) {
      lasso_.design.team().check();
      Vector direction = downhill;
      factor.solve(direction, lasso_.design.team());
      if (!std::isfinite(dot(direction, downhill))) break;
      double step = 1;
      stop = -1;
      for (Index k = 0; k < factor.size(); ++k) {
        const bool crosses = values[k] * (values[k] + step * direction[k]) < 0;
        if (!crosses || lasso_.l1_weight[support[k]] == 0) continue;
        step = -values[k] / direction[k];
        stop = k;
      }
      add_scaled(values, step, direction);
      scale(downhill, 1 - step);
      if (stop < 0) break;
      values[stop] = downhill[stop] = 0;
      factor.remove(stop);
    }
    for (Index k = 0; k < factor.size(); ++k) set(support[k], values[k]);
  }

 private:
  void set(Index j, double weight) {
    const double change = weight - lasso_.weights[j];
    if (change != 0) add_scaled(lasso_.correlation, -change, std::span(gram_[j], gram_.size()));
    lasso_.weights[j] = weight;
  }

  // WeightedColumns may be dependent. With a ridge above rounding, a flat direction leads to a
  // zero.
  [[nodiscard]] dense::Cholesky factorise(const std::vector<Index>& support) const {
    constexpr double kRidge = 1e-12;
    dense::Cholesky factor(std::ssize(support));
    for (Index j = 0; j < factor.size(); ++j) {
      for (Index k = j; k < factor.size(); ++k) factor[j][k] = gram_[support[j]][support[k]];
      factor[j][j] *= 1 + kRidge;
    }
    factor.factorise(dense::BadPivot::raise, lasso_.design.team());
    return factor;
  }

  Lasso& lasso_;
  dense::Symmetric gram_;  // both triangles
};

}  // namespace

void solve_by_gram(Lasso& lasso) { take_turns<GramLasso>(lasso, kMostCycles, kPassesACycle); }

}  // namespace widemargin::linear
