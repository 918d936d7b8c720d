// The hinge and epsilon-insensitive losses, plain or squared.
#include <algorithm>
#include <cmath>

#include "linear/loss.h"
#include "simd/dispatch.h"

namespace widemargin::linear {
namespace {

class HingeLoss final : public Loss {
 public:
  explicit HingeLoss(const Problem& problem)
      : Loss(problem),
        passes_(simd::dispatch<simd::HingePasses>(problem.design.team().isa())),
        terms_{problem.target.data(), problem.cost.data(), problem.low.data(),
               problem.high.data(),   problem.epsilon,     problem.damping} {}

  [[nodiscard]] Index own_output(Index) const override { return 0; }

  void project(Index i, double smoothing, std::span<double> points) const override {
    const double wanted = excess(points[0]) / (smoothing + terms_.damping);
    points[0] = std::clamp(wanted, terms_.low[i], terms_.high[i]);
  }

  void clip(Index i, std::span<double> duals) const override {
    duals[0] = std::clamp(duals[0], terms_.low[i], terms_.high[i]);
  }

  [[nodiscard]] RowOptimality assess(Index i, std::span<const double> residuals,
                                     std::span<const double> duals) const override {
    const double r = residuals[0];
    const double a = duals[0];
    const double epsilon = terms_.epsilon;
    const double slope = r - terms_.damping * a;
    const double raise = a < terms_.high[i] ? slope - (a >= 0 ? epsilon : -epsilon) : -kInfinity;
    const double lower = a > terms_.low[i] ? (a > 0 ? epsilon : -epsilon) - slope : -kInfinity;
    const double error = (r > 0 ? terms_.high[i] : terms_.low[i]) != 0 ? std::abs(excess(r)) : 0;
    const double worth = a * r - epsilon * std::abs(a) - terms_.damping / 2 * a * a;
    // A hard margin's loss is infinite, but its gap closes as this does.
    if (problem_.hard) return {std::abs(worth), std::max(raise, lower)};
    return {(terms_.damping > 0 ? error * error : error) - worth, std::max(raise, lower)};
  }

  // Scales down the duals of the sign that is in surplus: only those off their bounds, if enough.
  void balance(Vector& duals) const override {
    const double surplus = dot(problem_.cost, duals);
    if (surplus == 0) return;
    const double side = surplus > 0 ? 1 : -1;
    const double* bound = surplus > 0 ? terms_.high : terms_.low;
    double all = 0;
    double loose = 0;
    for (Index i = 0; i < problem_.rows(); ++i) {
      const double multiplier = terms_.cost[i] * std::max(side * duals[i], 0.0);
      all += multiplier;
      loose += duals[i] != bound[i] ? multiplier : 0;
    }
    const bool enough = loose >= side * surplus;
    // Rounding alone is no reason to take duals off their bounds.
    if (!enough && side * surplus <= 2 * kRoundoff<double> * all) return;
    const double factor = std::max(1 - side * surplus / (enough ? loose : all), 0.0);
    for (Index i = 0; i < problem_.rows(); ++i) {
      const bool gives_way = side * duals[i] > 0 && !(enough && duals[i] == bound[i]);
      duals[i] *= gives_way ? factor : 1;
    }
  }

 private:
  [[nodiscard]] double excess(double value) const {
    return value - std::clamp(value, -terms_.epsilon, terms_.epsilon);
  }

  [[nodiscard]] Derivatives derivative_rows(const RowState& state, const double* rate, double step,
                                            Range rows) const override {
    return passes_.derivatives(terms_, state, rate, step, rows.begin, rows.end);
  }

  void advance_rows(const RowState& state, const double* rate, double step,
                    Range rows) const override {
    passes_.advance(terms_, state, rate, step, rows.begin, rows.end);
  }

  [[nodiscard]] LossSums measure_rows(const RowState& state, Range rows) const override {
    return passes_.measure(terms_, state, rows.begin, rows.end);
  }

  const simd::HingePasses& passes_;
  simd::HingeTerms terms_;
};

}  // namespace

std::unique_ptr<Loss> make_hinge_loss(const Problem& problem) {
  return std::make_unique<HingeLoss>(problem);
}

}  // namespace widemargin::linear
