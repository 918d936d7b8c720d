// The Crammer-Singer loss: the greatest of 1 + f[m] - f[y] over the other classes m, or zero.
//
// A row's duals are e_y less a point of the simplex; under a hard margin, any multiple of that.
// Those below their bounds are "loose"; they move together, keeping their sum.
#include <algorithm>

#include "base/buffer.h"
#include "linear/loss.h"
#include "simd/dispatch.h"
#include "simd/simplex.h"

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
      : Loss(problem),
        passes_(simd::dispatch<simd::SimplexPasses>(problem.design.team().isa())),
        classes_(problem.outputs),
        stride_(problem.stride()),
        own_(stride_) {
    for (Index m = 0; m < classes_; ++m) {
      problem.design.team().check();
      for (Index i = 0; i < problem.rows(); ++i) {
        if (problem.target[m * stride_ + i] != 0) own_[i] = static_cast<double>(m);
      }
    }
  }

  [[nodiscard]] Index own_output(Index i) const override { return static_cast<Index>(own_[i]); }

  void project(Index, double smoothing, std::span<double> points) const override {
    passes_.project(points.data(), std::ssize(points), smoothing, own_bound_);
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
        if (m != own_output(i)) sent[own_output(i)][m] -= problem_.cost[i] * duals[m * stride_ + i];
      }
    }
    std::vector<Vector> kept = sent;
    cancel_surplus(kept);
    for (Index i = 0; i < problem_.rows(); ++i) {
      const Index own = own_output(i);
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
  [[nodiscard]] simd::SimplexTerms terms() const {
    return {classes_, stride_, own_.data(), problem_.cost.data(), own_bound_};
  }

  [[nodiscard]] Derivatives derivative_rows(const RowState& state, const double* rate, double step,
                                            Range rows) const override {
    Buffer<double> scratch(simd::kScratchPerClass * classes_);
    return passes_.derivatives(terms(), state, rate, step, rows.begin, rows.end, scratch.data());
  }

  void advance_rows(const RowState& state, const double* rate, double step,
                    Range rows) const override {
    Buffer<double> scratch(simd::kScratchPerClass * classes_);
    passes_.advance(terms(), state, rate, step, rows.begin, rows.end, scratch.data());
  }

  [[nodiscard]] LossSums measure_rows(const RowState& state, Range rows) const override {
    return passes_.measure(terms(), state, rows.begin, rows.end);
  }

  const simd::SimplexPasses& passes_;
  Index classes_;
  Index stride_;
  double own_bound_ = problem_.hard ? kInfinity : 1;
  Vector own_;  // each row's class, in the type that vector code compares
};

}  // namespace

std::unique_ptr<Loss> make_simplex_loss(const Problem& problem) {
  return std::make_unique<SimplexLoss>(problem);
}

}  // namespace widemargin::linear
