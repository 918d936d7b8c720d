// The hinge and epsilon-insensitive losses, plain or squared.
#include <algorithm>
#include <cmath>

#include "linear/loss.h"
#include "simd/dispatch.h"

namespace widemargin::linear {
namespace {

class RampLoss final : public Loss {
 public:
  explicit RampLoss(const Problem& problem)
      : Loss(problem),
        passes_(simd::dispatch<simd::RampPasses>(problem.design.team().isa())),
        ramps_{problem.target.data(), problem.cost.data(), problem.low.data(),
               problem.high.data(),   problem.epsilon,     problem.damping} {}

  void project(Index i, double smoothing, std::span<double> points) const override {
    const double wanted = excess(points[0]) / (smoothing + ramps_.damping);
    points[0] = std::clamp(wanted, ramps_.low[i], ramps_.high[i]);
  }

  void confine(Index i, std::span<double> shares) const override {
    shares[0] = std::clamp(shares[0], ramps_.low[i], ramps_.high[i]);
  }

  [[nodiscard]] RowFit judge(Index i, std::span<const double> residuals,
                             std::span<const double> shares) const override {
    const double r = residuals[0];
    const double a = shares[0];
    const double epsilon = ramps_.epsilon;
    const double slope = r - ramps_.damping * a;
    const double raise = a < ramps_.high[i] ? slope - (a >= 0 ? epsilon : -epsilon) : -kInfinity;
    const double lower = a > ramps_.low[i] ? (a > 0 ? epsilon : -epsilon) - slope : -kInfinity;
    const double error = (r > 0 ? ramps_.high[i] : ramps_.low[i]) != 0 ? std::abs(excess(r)) : 0;
    const double worth = a * r - epsilon * std::abs(a) - ramps_.damping / 2 * a * a;
    // A hard margin's loss is infinite, but its gap closes as this does.
    if (problem_.hard) return {std::abs(worth), std::max(raise, lower)};
    return {(ramps_.damping > 0 ? error * error : error) - worth, std::max(raise, lower)};
  }

  // The heavier side gives way; only its shares that are off their bounds, if those are enough.
  void balance(Vector& shares) const override {
    const double surplus = dot(problem_.cost, shares);
    if (surplus == 0) return;
    const double side = surplus > 0 ? 1 : -1;
    const double* bound = surplus > 0 ? ramps_.high : ramps_.low;
    double all = 0;
    double loose = 0;
    for (Index i = 0; i < problem_.rows(); ++i) {
      const double multiplier = ramps_.cost[i] * std::max(side * shares[i], 0.0);
      all += multiplier;
      loose += shares[i] != bound[i] ? multiplier : 0;
    }
    const bool enough = loose >= side * surplus;
    // Rounding alone is no reason to take shares off their bounds.
    if (!enough && side * surplus <= kRoundoff * all) return;
    const double factor = std::max(1 - side * surplus / (enough ? loose : all), 0.0);
    for (Index i = 0; i < problem_.rows(); ++i) {
      const bool gives_way = side * shares[i] > 0 && !(enough && shares[i] == bound[i]);
      shares[i] *= gives_way ? factor : 1;
    }
  }

 private:
  [[nodiscard]] double excess(double value) const {
    return value - std::clamp(value, -ramps_.epsilon, ramps_.epsilon);
  }

  [[nodiscard]] Bend bend_rows(const Moving& moving, const double* rate, double step,
                               Range rows) const override {
    return passes_.bend(ramps_, moving, rate, step, rows.begin, rows.end);
  }

  void advance_rows(const Moving& moving, const double* rate, double step,
                    Range rows) const override {
    passes_.advance(ramps_, moving, rate, step, rows.begin, rows.end);
  }

  [[nodiscard]] LossSums measure_rows(const Moving& moving, Range rows) const override {
    return passes_.measure(ramps_, moving, rows.begin, rows.end);
  }

  const simd::RampPasses& passes_;
  simd::Ramps ramps_;
};

}  // namespace

std::unique_ptr<Loss> make_ramp_loss(const Problem& problem) {
  return std::make_unique<RampLoss>(problem);
}

}  // namespace widemargin::linear
