#include "linear/penalty.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linear/lasso.h"

namespace widemargin::linear {
namespace {

// How far the smoothed loss may outweigh each penalty at first: in a row's stiffness under L2, and
// in the largest dual weight under L1.
constexpr double kSafeStiffness = 1000;
constexpr double kSafeGradient = 300;
// A step may bring in this many weights, or as many as are in use.
constexpr Index kLeastNewcomers = 256;
// On more sparse columns than this, a Gram matrix is far slower than passes over the columns. So
// those are used until they fail to solve a step in this many cycles.
constexpr Index kLargestSureGram = 768;
constexpr int kTrialCycles = 4;

class L2Penalty final : public Penalty {
 public:
  L2Penalty(const Problem& problem, std::unique_ptr<NewtonSystem> system)
      : problem_(problem), system_(std::move(system)) {}

  [[nodiscard]] double safe_smoothing() const override {
    return problem_.stiffness() / kSafeStiffness;
  }

  Direction direction(const Quadratic& quadratic, double accuracy) override {
    Vector downhill = quadratic.dual_weights;
    add_scaled(downhill, -1, quadratic.model);
    for (const Index j : problem_.free_unknowns()) downhill[j] = quadratic.dual_weights[j];
    return system_->solve(quadratic, std::move(downhill), accuracy);
  }

  [[nodiscard]] std::function<Derivatives(double)> along(const Vector& model,
                                                         const Vector& direction) const override {
    const double slope = problem_.inner(model, direction);
    const double curvature = problem_.inner(direction, direction);
    return [=](double step) { return Derivatives{slope + step * curvature, curvature}; };
  }

  [[nodiscard]] double longest_step() const override { return kInfinity; }

 private:
  const Problem& problem_;
  std::unique_ptr<NewtonSystem> system_;
};

// Proximal Newton steps, as in Yuan, Ho and Lin, JMLR 13 (2012), over the weights that are not zero
// and the zero ones with the largest gradients.
class L1Penalty final : public Penalty {
 public:
  L1Penalty(const Problem& problem, bool gram) : problem_(problem), gram_(gram) {}

  [[nodiscard]] double safe_smoothing() const override {
    Vector residuals = problem_.target;  // of the best constant model
    const double mean = dot(problem_.cost, residuals) /
                        std::accumulate(problem_.cost.begin(), problem_.cost.end(), 0.0);
    for (double& residual : residuals) residual -= problem_.design.constant() > 0 ? mean : 0;
    const auto [least, greatest] = std::ranges::minmax(problem_.dual_weights(residuals));
    return std::max(-least, greatest) / kSafeGradient;
  }

  Direction direction(const Quadratic& quadratic, double accuracy) override {
    const Vector& model = quadratic.model;
    Vector curvature = quadratic.curvature;
    scale(curvature, 1 / quadratic.ramp_width);
    Lasso lasso{*problem_.design.stored(), quadratic.deadline, curvature, working_set(quadratic)};
    Vector direction(model.size());
    if (lasso.columns.empty()) return {std::move(direction)};
    for (const Index j : lasso.columns) {
      lasso.weights.push_back(model[j]);
      lasso.correlation.push_back(quadratic.dual_weights[j]);
      lasso.l1_weight.push_back(l1_weight(j));
      lasso.goal =
          std::max(lasso.goal, l1_violation(model[j], quadratic.dual_weights[j], l1_weight(j)));
    }
    lasso.goal *= accuracy;
    solve(lasso);
    for (Index k = 0; k < std::ssize(lasso.columns); ++k) {
      direction[lasso.columns[k]] = lasso.weights[k] - model[lasso.columns[k]];
    }
    return {std::move(direction)};
  }

  // At a corner, the slope is that on the side of the steps from 0 to 1.
  [[nodiscard]] std::function<Derivatives(double)> along(const Vector& model,
                                                         const Vector& direction) const override {
    std::vector<std::pair<double, double>> moves;
    for (Index j = 0; j < std::ssize(model); ++j) {
      if (direction[j] != 0 && l1_weight(j) > 0) moves.emplace_back(model[j], direction[j]);
    }
    return [moves = std::move(moves)](double step) {
      double slope = 0;
      for (const auto& [weight, speed] : moves) {
        const double at = weight + step * speed;
        const bool shrinks = at == 0 ? step > 0 : (at < 0) != (speed < 0);
        slope += shrinks ? -std::abs(speed) : std::abs(speed);
      }
      return Derivatives{slope, 0};
    };
  }

  // That step lands weights exactly on zero.
  [[nodiscard]] double longest_step() const override { return 1; }

 private:
  void solve(Lasso& lasso) {
    if (!gram_ || std::ssize(lasso.columns) > kLargestGram) {
      solve_by_columns(lasso, kMostCycles);
    } else if (columns_suffice_ && lasso.design.is_sparse() &&
               std::ssize(lasso.columns) > kLargestSureGram) {
      columns_suffice_ = solve_by_columns(lasso, kTrialCycles);
    } else {
      solve_by_gram(lasso);
    }
  }

  [[nodiscard]] double l1_weight(Index j) const { return problem_.is_free(j) ? 0 : 1; }

  [[nodiscard]] std::vector<Index> working_set(const Quadratic& quadratic) const {
    std::vector<Index> chosen;
    std::vector<Index> waiting;
    for (Index j = 0; j < problem_.unknowns(); ++j) {
      if (quadratic.model[j] != 0 || problem_.is_free(j)) {
        chosen.push_back(j);
      } else if (std::abs(quadratic.dual_weights[j]) > 1) {
        waiting.push_back(j);
      }
    }
    const Index room = std::min(std::max(kLeastNewcomers, std::ssize(chosen)), std::ssize(waiting));
    std::ranges::partial_sort(waiting, waiting.begin() + room, std::greater{}, [&](Index j) {
      return std::pair(std::abs(quadratic.dual_weights[j]), j);
    });
    chosen.insert(chosen.end(), waiting.begin(), waiting.begin() + room);
    std::ranges::sort(chosen);
    return chosen;
  }

  const Problem& problem_;
  bool gram_;
  bool columns_suffice_ = true;
};

}  // namespace

std::unique_ptr<Penalty> make_l2_penalty(const Problem& problem,
                                         std::unique_ptr<NewtonSystem> system) {
  return std::make_unique<L2Penalty>(problem, std::move(system));
}

std::unique_ptr<Penalty> make_l1_penalty(const Problem& problem, bool gram) {
  return std::make_unique<L1Penalty>(problem, gram);
}

}  // namespace widemargin::linear
