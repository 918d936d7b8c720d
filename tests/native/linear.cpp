// The linear solvers.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "check.h"
#include "data.h"
#include "linear/certificate.h"
#include "linear/coefficient_table.h"
#include "linear/stored_design.h"
#include "linear/train.h"

namespace widemargin::checks {
namespace {

// Trains a linear machine with the squared hinge, and returns the length of its gradient.
double linear_gradient(const Data& data, linear::Method method, bool float32, Team& team) {
  const std::vector<float> rounded(data.values.begin(), data.values.end());
  const Matrix view =
      float32 ? Matrix{data.rows, data.features, nullptr, rounded.data()} : data.view();
  const std::vector<double> weights(data.rows, 1);
  const std::vector<std::int32_t> labels = noisy_labels(data);
  const linear::Task task{weights.data(), nullptr, labels.data(), 2, {{1, 0, 1, 1}}};
  std::vector<double> w(data.features);
  double intercept = 0;
  linear::train({.intercept_scaling = 0, .squared = true}, view, {task}, {},
                {.tol = 1e-12, .max_steps = 1000, .method = method}, {w.data(), &intercept}, team);

  std::vector<double> slopes = w;
  for (Index i = 0; i < data.rows; ++i) {
    const double y = labels[i] == 1 ? 1 : -1;
    double slack = 1;
    view.for_each_entry(i, [&](Index k, double x) { slack -= y * w[k] * x; });
    view.for_each_entry(i,
                        [&](Index k, double x) { slopes[k] -= 2 * std::max(slack, 0.0) * y * x; });
  }
  return std::sqrt(std::inner_product(slopes.begin(), slopes.end(), slopes.begin(), 0.0));
}

const Check stationary("a linear machine is stationary", [](Team& team) {
  for (const Index features : {3, 29, 70}) {
    const Data data(301, features, 90);
    describe(case_name({KernelKind::linear}, data));
    for (const auto method : {linear::Method::cholesky, linear::Method::descent}) {
      for (const bool float32 : {false, true}) {
        expect_at_most(linear_gradient(data, method, float32, team), 1e-6, "gradient");
      }
    }
  }
});

const Check best("the best case is the certificate without its mismatch", [](Team& team) {
  const Data data(64, 9, 90);
  std::vector<Index> rows(data.rows);
  std::iota(rows.begin(), rows.end(), 0);
  const linear::StoredDesign design(data.view(), rows, 1, team);
  linear::Problem problem{.design = design, .damping = 0.5};
  problem.cost.assign(data.rows, 3);
  problem.low.assign(data.rows, -kInfinity);
  problem.high.assign(data.rows, kInfinity);
  Vector duals;
  for (const std::int32_t label : noisy_labels(data)) {
    problem.target.push_back(label == 1 ? 1 : -1);
    duals.push_back(1e-3 * problem.target.back());
  }
  const auto loss = linear::make_hinge_loss(problem);
  Vector model = problem.dual_weights(duals);
  model[2] += 0.1;
  Vector residuals = problem.residuals(model);
  const linear::Bounds hoped = linear::best_case(problem, *loss, model, residuals, duals);
  const linear::Bounds proven = linear::certify(problem, *loss, model, duals, kInfinity).bounds;
  expect(hoped.primal_objective == proven.primal_objective, "primal objective");
  expect_at_most(std::abs(hoped.dual_objective - proven.dual_objective - 0.005), 1e-12, "dual");
});

const Check table("coefficients end up feature by feature", [](Team& team) {
  for (const Index features : {1, 63, 64, 65, 20'001}) {
    for (const Index outputs : {1, 2, 37}) {
      Vector values(features * outputs);
      const linear::CoefficientTable coefficients(values.data(), features, outputs);
      Vector weights(features);
      for (Index m = 0; m < outputs; ++m) {
        for (Index j = 0; j < features; ++j) weights[j] = static_cast<double>(j * outputs + m);
        coefficients.write(m, weights.data());
      }
      coefficients.finish(team);
      Vector wanted(values.size());
      std::iota(wanted.begin(), wanted.end(), 0);
      expect(values == wanted, "order");
    }
  }
});

}  // namespace
}  // namespace widemargin::checks
