#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/random.h"
#include "linear/lasso.h"

namespace widemargin::linear {
namespace {

constexpr int kPassesACycle = 5;
constexpr int kGradientsACycle = 50;

// The entries of diag(curvature)^(1/2) B, by column.
struct WeightedColumns {
  std::vector<Index> start;
  std::vector<std::int32_t> row;
  Vector value;
  Vector diagonal;  // of the Gram matrix

  explicit WeightedColumns(const Lasso& lasso)
      : start(lasso.columns.size() + 1), diagonal(lasso.columns.size()) {
    std::vector<Index> place(lasso.design.width(), -1);
    for (Index k = 0; k < std::ssize(lasso.columns); ++k) place[lasso.columns[k]] = k;
    const auto for_each_entry = [&](const auto& visit) {
      for (Index i = 0; i < lasso.design.size(); ++i) {
        if (i % 256 == 0) lasso.design.team().check();
        if (lasso.curvature[i] == 0) continue;
        const double root = std::sqrt(lasso.curvature[i]);
        lasso.design.for_each_entry(i, [&](Index j, double x) {
          if (place[j] >= 0 && x != 0) visit(i, place[j], root * x);
        });
      }
    };
    for_each_entry([&](Index, Index k, double) { ++start[k + 1]; });
    std::partial_sum(start.begin(), start.end(), start.begin());
    row.resize(start.back());
    value.resize(start.back());
    std::vector<Index> next = start;
    for_each_entry([&](Index i, Index k, double x) {
      row[next[k]] = static_cast<std::int32_t>(i);
      value[next[k]++] = x;
      diagonal[k] += x * x;
    });
  }

  [[nodiscard]] double times(Index k, const Vector& by_row) const {
    double sum = 0;
    for (Index at = start[k]; at < start[k + 1]; ++at) sum += value[at] * by_row[row[at]];
    return sum;
  }

  void add(Index k, double factor, Vector& by_row) const {
    if (factor == 0) return;
    for (Index at = start[k]; at < start[k + 1]; ++at) by_row[row[at]] += factor * value[at];
  }
};

class ColumnLasso {
 public:
  explicit ColumnLasso(Lasso& lasso)
      : lasso_(lasso),
        weights_(lasso.weights),
        columns_(lasso),
        order_(weights_.size()),
        moved_(lasso.design.size()),
        rate_(moved_.size()),
        downhill_(weights_.size()),
        direction_(weights_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  double pass() {
    random_.shuffle(std::span(order_));
    double worst = 0;
    for (const Index k : order_) {
      const double current = correlation(k);
      worst = std::max(worst, l1_violation(weights_[k], current, lasso_.l1_weight[k]));
      set(k, best_weight(weights_[k], current, lasso_.l1_weight[k], columns_.diagonal[k]));
    }
    return worst;
  }

  // Conjugate gradients, scaled by the diagonal, over the weights that are not zero. They start
  // afresh whenever one reaches zero.
  void solve_with_fixed_signs() {
    std::vector<Index> support(weights_.size());
    std::iota(support.begin(), support.end(), 0);
    std::ranges::fill(direction_, 0);
    double last_size = kInfinity;
    for (int count = 0; count < kGradientsACycle; ++count) {
      const auto is_held = [&](Index k) { return weights_[k] == 0 || !(columns_.diagonal[k] > 0); };
      if (std::erase_if(support, is_held) > 0) last_size = kInfinity;
      double size = 0;
      double worst = 0;
      for (const Index k : support) {
        downhill_[k] = downhill(k);
        size += squared(downhill_[k]) / columns_.diagonal[k];
        worst = std::max(worst, std::abs(downhill_[k]));
      }
      if (worst <= lasso_.goal / 2) return;
      std::ranges::fill(rate_, 0);
      for (const Index k : support) {
        direction_[k] = downhill_[k] / columns_.diagonal[k] + size / last_size * direction_[k];
        columns_.add(k, direction_[k], rate_);
      }
      last_size = size;
      if (!advance(support)) return;
    }
  }

 private:
  [[nodiscard]] double correlation(Index k) const {
    if (k % 64 == 0) lasso_.design.team().check();
    return lasso_.correlation[k] - columns_.times(k, moved_);
  }

  // Minus the objective's slope, in a weight that is not zero.
  [[nodiscard]] double downhill(Index k) const {
    return correlation(k) - std::copysign(lasso_.l1_weight[k], weights_[k]);
  }

  void set(Index k, double weight) {
    columns_.add(k, weight - weights_[k], moved_);
    weights_[k] = weight;
  }

  // Moves to the first minimum on a path that turns a corner wherever a weight reaches zero, and
  // leaves it there. Returns false if rounding hides the way down.
  bool advance(const std::vector<Index>& support) {
    std::vector<std::pair<double, Index>> corners;
    double fall = 0;  // minus the slope
    for (const Index k : support) {
      fall += direction_[k] * downhill_[k];
      if (weights_[k] * direction_[k] < 0 && lasso_.l1_weight[k] > 0) {
        corners.emplace_back(-weights_[k] / direction_[k], k);
      }
    }
    double curvature = dot(rate_, rate_);
    if (!(fall > 0 && std::isfinite(fall + curvature))) return false;
    std::ranges::make_heap(corners, std::greater{});
    double step = 0;
    while (!corners.empty() && fall > 0 && (corners.front().first - step) * curvature <= fall) {
      const auto [corner, k] = corners.front();
      std::ranges::pop_heap(corners, std::greater{});
      corners.pop_back();
      const double overlap = columns_.times(k, rate_);
      fall -= (corner - step) * curvature + direction_[k] * (downhill(k) - corner * overlap);
      curvature += direction_[k] * (direction_[k] * columns_.diagonal[k] - 2 * overlap);
      step = corner;
      columns_.add(k, -std::exchange(direction_[k], 0), rate_);
      set(k, 0);
    }
    curvature = dot(rate_, rate_);  // the running value may have cancelled
    if (fall > 0 && curvature > 0) step += fall / curvature;
    if (!corners.empty()) step = std::min(step, corners.front().first);
    if (!std::isfinite(step)) return false;
    for (const Index k : support) weights_[k] += step * direction_[k];
    add_scaled(moved_, step, rate_);
    return true;
  }

  Lasso& lasso_;
  Vector& weights_;
  WeightedColumns columns_;
  std::vector<Index> order_;
  Random random_;
  Vector moved_;  // the columns times (v - w)
  Vector rate_;   // the columns times the direction
  Vector downhill_;
  Vector direction_;
};

}  // namespace

bool solve_by_columns(Lasso& lasso, int cycles) {
  return take_turns<ColumnLasso>(lasso, cycles, kPassesACycle);
}

}  // namespace widemargin::linear
