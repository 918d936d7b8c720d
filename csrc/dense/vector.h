// Arithmetic on dense vectors.
#pragma once

#include <span>
#include <vector>

#include "base/index.h"
#include "base/math.h"

namespace widemargin {

using Vector = std::vector<double>;

inline void add_scaled(std::span<double> sum, double factor, std::span<const double> term) {
  for (Index j = 0; j < std::ssize(sum); ++j) sum[j] += factor * term[j];
}

inline void scale(std::span<double> values, double factor) {
  for (double& value : values) value *= factor;
}

// values += momentum * (values - last), and `last` takes the old values.
inline void extrapolate(std::span<double> values, std::span<double> last, double momentum) {
  for (Index j = 0; j < std::ssize(values); ++j) {
    const double value = values[j];
    values[j] += momentum * (value - last[j]);
    last[j] = value;
  }
}

}  // namespace widemargin
