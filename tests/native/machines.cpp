// A kernel machine, from training to prediction.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "check.h"
#include "data.h"
#include "model/predictor.h"
#include "train/train.h"

namespace widemargin::checks {
namespace {

// Trains a classifier, and returns its KKT violation by the predictor's values, which must be
// right.
double solver_violation(const Kernel& kernel, const Data& data, bool cache, Team& team) {
  const Machine machine{.C = 5};
  const std::vector<double> weights(data.rows, 1);
  const std::vector<std::int32_t> labels = noisy_labels(data);
  const Output output{weights.data(), nullptr, labels.data(), weights.data()};
  const qp::Options options{.cache_bytes = 20'000, .overrides = {.cache = cache}};
  Session session({data.view(), {output}, 2}, kernel, machine, options.cache_bytes, team);
  const Trained trained = train(session, {machine, {{0, 1, 0}}, {}, options}, team);

  std::vector<std::int32_t> columns;
  columns.reserve(trained.vectors.size());
  for (const Index vector : trained.vectors)
    columns.push_back(static_cast<std::int32_t>(trained.support[vector]));
  const Matrix coefficients{1,       data.rows,      trained.coefficients.data(),
                            nullptr, columns.data(), trained.row_start.data()};
  const Predictor predictor({kernel, data.view(), coefficients, trained.intercepts.data()}, team);
  std::vector<double> scores(data.rows);
  std::vector<double> winners(data.rows);
  const std::array<Index, 2> rank{1, 0};
  predictor.evaluate({data.view()}, {.functions = 1}, scores.data(), team);
  predictor.evaluate({data.view()}, {ReadoutKind::winner, 1, 2, rank.data()}, winners.data(), team);
  std::vector<double> alpha(data.rows);
  coefficients.for_each_entry(0, [&](Index j, double x) { alpha[j] = std::abs(x); });

  double worst = 0;
  for (Index i = 0; i < data.rows; ++i) {
    double score = trained.intercepts[0];
    coefficients.for_each_entry(
        0, [&](Index j, double x) { score += x * plain_kernel(kernel, data, i, j); });
    const double other_class = score > 0 ? 0 : 1;
    if (!(std::abs(score - scores[i]) < 1e-9) || winners[i] == other_class) return INFINITY;
    const double margin = labels[i] == 1 ? score : -score;
    worst = std::max({worst, alpha[i] > 0 ? margin - 1 : 0, alpha[i] < machine.C ? 1 - margin : 0});
  }
  return 2 * worst;
}

const Check optimal("a classifier is optimal, and predicted right", [](Team& team) {
  for (const KernelKind kind : kNativeKernels) {
    const Kernel kernel{kind, 0.1, 0.5, 3};
    for (const Index rows : {90, 401}) {
      const Data data(rows, 6, 90);
      describe(case_name(kernel, data));
      expect_at_most(solver_violation(kernel, data, rows > 100, team), 1e-3, "violation");
    }
  }
});

}  // namespace
}  // namespace widemargin::checks
