// Seeded data, and the kernels as a textbook has them.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "base/matrix.h"
#include "base/random.h"
#include "kernel/kernel.h"

namespace widemargin::checks {

inline constexpr std::array kNativeKernels{KernelKind::linear,    KernelKind::poly,
                                           KernelKind::rbf,       KernelKind::sigmoid,
                                           KernelKind::laplacian, KernelKind::chi2};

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

  [[nodiscard]] std::vector<Index> all_rows() const {
    std::vector<Index> all(rows);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
};

inline double plain_kernel(const Kernel& kernel, const Data& data, Index i, Index j) {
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

inline std::vector<std::int32_t> noisy_labels(const Data& data) {
  std::vector<std::int32_t> labels(data.rows);
  for (Index i = 0; i < data.rows; ++i) {
    labels[i] = (data.values[i * data.features] > 1) != (i % 9 == 0) ? 1 : 0;
  }
  return labels;
}

inline std::string case_name(const Kernel& kernel, const Data& data) {
  return "kernel " + std::to_string(static_cast<int>(kernel.kind)) + ", " +
         std::to_string(data.rows) + " x " + std::to_string(data.features);
}

}  // namespace widemargin::checks
