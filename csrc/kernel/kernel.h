// Which kernel, with its parameters.
#pragma once

#include <cstdint>

#include "base/index.h"

namespace widemargin {

enum class KernelKind : std::uint8_t {
  linear,     // x.z
  poly,       // (gamma x.z + coef0)^degree
  rbf,        // exp(-gamma |x - z|^2)
  sigmoid,    // tanh(gamma x.z + coef0)
  laplacian,  // exp(-gamma sum |x_k - z_k|)
  chi2,       // exp(-gamma sum (x_k - z_k)^2 / (x_k + z_k))
  precomputed,
  callback,
};

struct Kernel {
  KernelKind kind = KernelKind::rbf;
  double gamma = 1;
  double coef0 = 0;
  int degree = 3;
  // Writes K[left, right] to `out`, row-major. Runs on the calling thread; false cancels the call.
  bool (*callback)(void* host, const Index* left, Index left_count, const Index* right,
                   Index right_count, double* out) = nullptr;
  void* host = nullptr;

  // Whether the caller supplies the values, not the core.
  [[nodiscard]] bool is_given() const {
    return kind == KernelKind::precomputed || kind == KernelKind::callback;
  }
};

}  // namespace widemargin
