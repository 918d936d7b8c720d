// Checks the tiles and the solvers of every available instruction set, without Python, so that it
// can be cross-compiled and run under an emulator.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <numeric>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "linear/train.h"
#include "model/predictor.h"
#include "train/train.h"

namespace widemargin {
namespace {

struct Data {
  Index rows;
  Index features;
  std::vector<double> values;

  Data(Index row_count, Index feature_count, Index percent_nonzero)
      : rows(row_count), features(feature_count), values(rows * features) {
    Random random(rows);
    for (double& x : values) {
      x = random.below(100) < percent_nonzero ? static_cast<double>(random.below(1000)) / 500 : 0;
    }
  }

  [[nodiscard]] Matrix view() const { return {rows, features, values.data()}; }
};

double plain_kernel(const Kernel& kernel, const Data& data, Index i, Index j) {
  double sum = 0;
  for (Index k = 0; k < data.features; ++k) {
    const double x = data.values[i * data.features + k];
    const double z = data.values[j * data.features + k];
    if (kernel.kind == KernelKind::rbf) {
      sum += (x - z) * (x - z);
    } else if (kernel.kind == KernelKind::laplacian) {
      sum += std::abs(x - z);
    } else if (kernel.kind == KernelKind::chi2) {
      sum += x + z > 0 ? (x - z) * (x - z) / (x + z) : 0;
    } else {
      sum += x * z;
    }
  }
  if (kernel.kind == KernelKind::linear) return sum;
  if (kernel.kind == KernelKind::sigmoid) return std::tanh(kernel.gamma * sum + kernel.coef0);
  if (kernel.kind != KernelKind::poly) return std::exp(-kernel.gamma * sum);
  return std::pow(kernel.gamma * sum + kernel.coef0, kernel.degree);
}

// The largest relative error of K, and of K @ 1 / rows, over all pairs of rows.
template <class T>
double tile_error(const Kernel& kernel, const Data& data, bool last_digits, Team& team) {
  std::vector<Index> all(data.rows);
  std::iota(all.begin(), all.end(), 0);
  const auto source = make_source(data.view(), all, kernel, {false, last_digits}, team);
  const Index padded = round_up(data.rows, simd::kPadding);
  std::vector<std::vector<T>> block(data.rows, std::vector<T>(padded));
  std::vector<T*> rows(data.rows);
  std::ranges::transform(block, rows.begin(), [](std::vector<T>& row) { return row.data(); });
  const std::vector<double> weights(data.rows, 1 / static_cast<double>(data.rows));
  std::vector<double> means(padded);
  const auto columns = source->template columns<T>(all, team);
  columns->fill_square(all, rows.data(), team);
  columns->accumulate(all, weights, {0, padded}, means.data(), team);

  double worst = 0;
  const auto compare = [&](double found, double expected) {
    const double error = std::abs(found - expected) / (1 + std::abs(expected));
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  };
  for (const Index i : all) {
    double mean = 0;
    for (const Index j : all) {
      compare(block[i][j], plain_kernel(kernel, data, i, j));
      if (block[i][j] != block[j][i]) return INFINITY;
      mean += plain_kernel(kernel, data, i, j) * weights[j];
    }
    compare(means[i], mean);
  }
  return worst;
}

std::vector<std::int32_t> noisy_labels(const Data& data) {
  std::vector<std::int32_t> labels(data.rows);
  for (Index i = 0; i < data.rows; ++i) {
    labels[i] = (data.values[i * data.features] > 1) != (i % 9 == 0) ? 1 : 0;
  }
  return labels;
}

// Trains a classifier, and returns its KKT violation by the predictor's values, which must be
// right.
double solver_violation(const Kernel& kernel, const Data& data, bool cache, Team& team) {
  const Machine machine{.C = 5};
  const std::vector<double> weights(data.rows, 1);
  const std::vector<std::int32_t> labels = noisy_labels(data);
  const TrainingSet set{data.view(), weights.data(), nullptr, labels.data(), 2, {}};
  const qp::Options options{.cache_bytes = 20'000, .overrides = {.cache = cache}};
  const Trained trained = train(machine, kernel, set, options, team);

  const std::vector<std::int32_t> columns(trained.samples.begin(), trained.samples.end());
  const Matrix coefficients{1,       data.rows,      trained.coefficients.data(),
                            nullptr, columns.data(), trained.row_start.data()};
  const Predictor predictor({kernel, data.view(), coefficients, trained.intercepts.data(), 2},
                            team);
  std::vector<double> scores(data.rows);
  std::vector<std::int32_t> screened(data.rows);
  predictor.decide(data.view(), scores.data(), team);
  predictor.screen(data.view(), screened.data(), team);
  std::vector<double> alpha(data.rows);
  coefficients.for_each_entry(0, [&](Index j, double x) { alpha[j] = std::abs(x); });

  double worst = 0;
  for (Index i = 0; i < data.rows; ++i) {
    double score = trained.intercepts[0];
    coefficients.for_each_entry(
        0, [&](Index j, double x) { score += x * plain_kernel(kernel, data, i, j); });
    const std::int32_t other_class = score > 0 ? 0 : 1;
    if (!(std::abs(score - scores[i]) < 1e-9) || screened[i] == other_class) return INFINITY;
    const double margin = labels[i] == 1 ? score : -score;
    worst = std::max({worst, alpha[i] > 0 ? margin - 1 : 0, alpha[i] < machine.C ? 1 - margin : 0});
  }
  return 2 * worst;
}

// Trains a linear machine with the squared hinge, and returns the length of its gradient.
double linear_gradient(const Data& data, linear::Method method, bool float32, Team& team) {
  const std::vector<float> rounded(data.values.begin(), data.values.end());
  const Matrix view =
      float32 ? Matrix{data.rows, data.features, nullptr, rounded.data()} : data.view();
  const std::vector<double> weights(data.rows, 1);
  const std::vector<std::int32_t> labels = noisy_labels(data);
  const linear::Task task{view, weights.data(), nullptr, labels.data(), 2, {{1, 0, 1, 1}}};
  std::vector<double> w(data.features);
  double intercept = 0;
  linear::train({.intercept_scaling = 0, .squared = true}, task, {},
                {.tol = 1e-12, .max_steps = 1000, .method = method}, w.data(), &intercept, team);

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

struct Tally {
  int passed = 0;
  int failed = 0;

  void expect(double value, double limit, const char* what, const Kernel& kernel,
              const Data& data) {
    ++(value <= limit ? passed : failed);
    if (value <= limit) return;
    std::printf("%s is %g with kernel %d on %d rows\n", what, value, static_cast<int>(kernel.kind),
                static_cast<int>(data.rows));
  }
};

void check(Isa isa, Tally& tally) {
  Team team({.threads = 3, .isa = isa});
  for (const KernelKind kind : {KernelKind::linear, KernelKind::poly, KernelKind::rbf,
                                KernelKind::sigmoid, KernelKind::laplacian, KernelKind::chi2}) {
    const Kernel kernel{kind, 0.1, 0.5, 3};
    for (const Index rows : {1, 5, 7, 13, 31, 33, 47, 49, 65}) {
      const Data data(rows, 1 + rows % 17, rows % 3 == 1 ? 15 : 100);
      for (const bool last_digits : {false, true}) {
        tally.expect(tile_error<float>(kernel, data, last_digits, team), 2e-6, "float32 error",
                     kernel, data);
        tally.expect(tile_error<double>(kernel, data, last_digits, team), 1e-14, "float64 error",
                     kernel, data);
      }
    }
    for (const Index rows : {90, 401}) {
      const Data data(rows, 6, 90);
      tally.expect(solver_violation(kernel, data, rows > 100, team), 1e-3, "violation", kernel,
                   data);
    }
  }
  for (const Index features : {3, 29, 70}) {
    const Data data(301, features, 90);
    for (const auto method : {linear::Method::cholesky, linear::Method::descent}) {
      for (const bool float32 : {false, true}) {
        tally.expect(linear_gradient(data, method, float32, team), 1e-6, "linear gradient",
                     {KernelKind::linear}, data);
      }
    }
  }
}

}  // namespace
}  // namespace widemargin

int main() try {
  const char* only = std::getenv("WIDEMARGIN_ISA");  // NOLINT: no other thread runs yet
  using widemargin::Isa;
  widemargin::Tally tally;
  for (const auto& [isa, name] : {std::pair{Isa::baseline, "baseline"},
                                  {Isa::neon, "neon"},
                                  {Isa::avx2, "avx2"},
                                  {Isa::avx512, "avx512"}}) {
    if (!widemargin::is_available(isa) || (only != nullptr && std::string_view(name) != only))
      continue;
    std::printf("checking %s\n", name);
    widemargin::check(isa, tally);
  }
  std::printf("%d passed, %d failed\n", tally.passed, tally.failed);
  return tally.failed > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
