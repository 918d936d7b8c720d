// The Crammer-Singer loss: the greatest of 1 + f[m] - f[y] over the other classes m, or zero.
//
// A row's duals are e_y less a point of the simplex; under a hard margin, any multiple of that.
// Those below their bounds are "loose"; they move together, keeping their sum.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>

#include "linear/loss.h"

namespace widemargin::linear {
namespace {

// Takes from flow[from][to] until as much leaves each node as enters it. What a node sends in
// excess must reach some node that is short, so it is cancelled along such paths.
void cancel_surplus(std::vector<Vector>& flow) {
  const Index nodes = std::ssize(flow);
  Vector surplus(nodes);
  for (Index from = 0; from < nodes; ++from) {
    for (Index to = 0; to < nodes; ++to) surplus[from] += flow[from][to] - flow[to][from];
  }
  for (Index source = 0; source < nodes; ++source) {
    while (surplus[source] > 0) {
      std::vector<Index> before(nodes, -1);
      std::vector<Index> reached{source};
      before[source] = source;
      Index next = 0;
      for (; next < std::ssize(reached) && surplus[reached[next]] >= 0; ++next) {
        for (Index to = 0; to < nodes; ++to) {
          if (before[to] >= 0 || !(flow[reached[next]][to] > 0)) continue;
          before[to] = reached[next];
          reached.push_back(to);
        }
      }
      if (next == std::ssize(reached)) break;  // the rest is rounding
      const Index sink = reached[next];
      double amount = std::min(surplus[source], -surplus[sink]);
      for (Index at = sink; at != source; at = before[at]) {
        amount = std::min(amount, flow[before[at]][at]);
      }
      for (Index at = sink; at != source; at = before[at]) flow[before[at]][at] -= amount;
      surplus[source] -= amount;
      surplus[sink] += amount;
    }
  }
}

class SimplexLoss final : public Loss {
 public:
  explicit SimplexLoss(const Problem& problem)
      : Loss(problem), classes_(problem.outputs), stride_(problem.stride()), own_(problem.rows()) {
    for (Index m = 0; m < classes_; ++m) {
      problem.design.team().check();
      for (Index i = 0; i < problem.rows(); ++i) {
        if (problem.target[m * stride_ + i] != 0) own_[i] = m;
      }
    }
  }

  [[nodiscard]] Index own_output(Index i) const override { return own_[i]; }

  void project(Index, double smoothing, std::span<double> points) const override {
    project_row(0, smoothing, points);
  }

  // Each dual that changes costs its caller a row update, so the largest of the others alone makes
  // up the sum, if it can.
  void clip(Index, std::span<double> duals) const override {
    duals[0] = std::clamp(duals[0], 0.0, own_bound_);
    Index largest = 1;
    double sum = 0;
    for (Index m = 1; m < std::ssize(duals); ++m) {
      sum += duals[m] = std::min(duals[m], 0.0);
      largest = duals[m] < duals[largest] ? m : largest;
    }
    const double rest = sum - duals[largest];
    if (-rest <= duals[0]) {
      duals[largest] = -duals[0] - rest;
    } else {
      scale(duals.subspan(1), duals[0] / -sum);
    }
  }

  [[nodiscard]] RowOptimality assess(Index, std::span<const double> residuals,
                                     std::span<const double> duals) const override {
    Index lowest = 0;
    double second = kInfinity;
    for (Index m = 1; m < std::ssize(residuals); ++m) {
      second = std::min(second, std::max(residuals[m], residuals[lowest]));
      if (residuals[m] < residuals[lowest]) lowest = m;
    }
    RowOptimality row{0, -kInfinity, -kInfinity};
    double worth = 0;
    for (Index m = 0; m < std::ssize(residuals); ++m) {
      if (m > 0 && duals[m] == 0) continue;
      worth += duals[m] * residuals[m];
      if (m == 0 && duals[m] >= own_bound_) continue;
      row.violation =
          std::max(row.violation, residuals[m] - (m == lowest ? second : residuals[lowest]));
      row.level = std::max(row.level, residuals[m]);
    }
    row.gap = problem_.hard ? std::abs(worth) : residuals[0] - residuals[lowest] - worth;
    return row;
  }

  // A row sends its multipliers from its own class to the others, so balance is a circulation.
  void balance(Vector& duals) const override {
    std::vector<Vector> sent(classes_, Vector(classes_));
    for (Index m = 0; m < classes_; ++m) {
      for (Index i = 0; i < problem_.rows(); ++i) {
        if (m != own_[i]) sent[own_[i]][m] -= problem_.cost[i] * duals[m * stride_ + i];
      }
    }
    std::vector<Vector> kept = sent;
    cancel_surplus(kept);
    for (Index i = 0; i < problem_.rows(); ++i) {
      const Index own = own_[i];
      double others = 0;
      for (Index m = 0; m < classes_; ++m) {
        double& dual = duals[m * stride_ + i];
        dual = sent[own][m] > 0 ? dual * (kept[own][m] / sent[own][m]) : 0;
        others -= dual;
      }
      duals[own * stride_ + i] = others;
    }
  }

 private:
  [[nodiscard]] double bound(Index i, Index m) const { return m == own_[i] ? own_bound_ : 0; }
  [[nodiscard]] Index end_of(Range rows) const { return std::min(rows.end, problem_.rows()); }

  // a[m] = min(bound, z[m] / smoothing - level). Each pass lowers the level to where the duals
  // that are loose at the last one sum as they should. Michelot, JOTA 50 (1986).
  void project_row(Index own, double smoothing, std::span<double> points) const {
    const Index outputs = std::ssize(points);
    const double least = std::ranges::min(points);
    const double steepness = 1 / smoothing;
    for (double& point : points) point = (point - least) * steepness;
    const double own_point = std::exchange(points[own], std::numeric_limits<double>::max());
    double level = std::numeric_limits<double>::max();
    for (Index loose = outputs + 1;;) {
      const bool counts = own_point - level < own_bound_;
      double sum = counts ? own_point : own_bound_;
      Index count = counts ? 1 : 0;
      for (const double point : points) {  // without a branch, which could not be predicted
        const auto is_loose = static_cast<std::uint64_t>(point < level);
        sum += std::bit_cast<double>(std::bit_cast<std::uint64_t>(point) & (0 - is_loose));
        count += static_cast<Index>(is_loose);
      }
      if (count >= loose || count == 0) break;
      loose = count;
      level = sum / static_cast<double>(count);
    }
    const bool own_is_loose = own_point - level < own_bound_;
    double others = 0;
    for (Index m = 0; m < outputs; ++m) {
      points[m] = std::min(points[m], level) - level;
      others -= points[m];
    }
    points[own] = own_is_loose ? std::min(others, own_bound_) : own_bound_;
  }

  void duals_at(const RowState& state, const double* rate, double step, Index i,
                Vector& duals) const {
    for (Index m = 0, at = i; m < classes_; ++m, at += stride_) {
      duals[m] = state.point[at] - step * rate[at];
    }
    project_row(own_[i], state.smoothing, duals);
  }

  [[nodiscard]] Derivatives derivative_rows(const RowState& state, const double* rate, double step,
                                            Range rows) const override {
    Derivatives sum{};
    Vector duals(classes_);
    for (Index i = rows.begin; i < end_of(rows); ++i) {
      duals_at(state, rate, step, i, duals);
      double fall = 0;
      double loose = 0;
      double speeds = 0;
      double squares = 0;
      for (Index m = 0; m < classes_; ++m) {
        const double speed = rate[m * stride_ + i] - rate[own_[i] * stride_ + i];
        fall += duals[m] * speed;
        if (duals[m] >= bound(i, m)) continue;
        loose += 1;
        speeds += speed;
        squares += speed * speed;
      }
      sum.slope -= problem_.cost[i] * fall;
      if (loose > 1) sum.curvature += problem_.cost[i] * (squares - speeds * speeds / loose);
    }
    return {sum.slope, sum.curvature / state.smoothing};
  }

  void advance_rows(const RowState& state, const double* rate, double step,
                    Range rows) const override {
    Vector duals(classes_);
    for (Index i = rows.begin; i < end_of(rows); ++i) {
      duals_at(state, rate, step, i, duals);
      Index loose = 0;
      for (Index m = 0; m < classes_; ++m) loose += duals[m] < bound(i, m) ? 1 : 0;
      for (Index m = 0, at = i; m < classes_; ++m, at += stride_) {
        state.point[at] -= step * rate[at];
        state.change[at] = problem_.cost[i] * (duals[m] - state.duals[at]);
        state.duals[at] = duals[m];
        state.curvature[at] = loose > 1 && duals[m] < bound(i, m) ? problem_.cost[i] : 0;
      }
    }
  }

  [[nodiscard]] LossSums measure_rows(const RowState& state, Range rows) const override {
    const auto residual = [&](Index at) {
      return state.point[at] - state.smoothing * state.centre[at];
    };
    LossSums sums{};
    for (Index i = rows.begin; i < end_of(rows); ++i) {
      const Index own = own_[i] * stride_ + i;
      double error = 0;
      for (Index at = i; at < classes_ * stride_; at += stride_) {
        error = std::max(error, residual(own) - residual(at));
        sums.shift += problem_.cost[i] * squared(state.duals[at] - state.centre[at]);
      }
      sums.loss += problem_.cost[i] * error;
      sums.dual_term += problem_.cost[i] * state.duals[own];
      sums.worst = std::max(sums.worst, error);
    }
    sums.dual_term_size = sums.dual_term;
    return sums;
  }

  Index classes_;
  Index stride_;
  double own_bound_ = problem_.hard ? kInfinity : 1;
  std::vector<Index> own_;  // each row's class
};

}  // namespace

std::unique_ptr<Loss> make_simplex_loss(const Problem& problem) {
  return std::make_unique<SimplexLoss>(problem);
}

}  // namespace widemargin::linear
