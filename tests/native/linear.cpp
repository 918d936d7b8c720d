// The linear solvers.
#include <algorithm>
#include <cmath>
#include <vector>

#include "check.h"
#include "data.h"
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

}  // namespace
}  // namespace widemargin::checks
