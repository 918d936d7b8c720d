// The coefficients of a fit's outputs, which are solved one by one but stored feature by feature.
//
// Writing an output straight to its places would touch the whole table, and push the data out of
// the cache each time. So a band of features is kept output by output, and transposed at the end.
#pragma once

#include <algorithm>

#include "base/parallel.h"
#include "dense/vector.h"

namespace widemargin::linear {

class CoefficientTable {
 public:
  CoefficientTable(double* values, Index features, Index outputs)
      : values_(values), features_(features), outputs_(outputs) {}

  // Threads may write different outputs at once.
  void write(Index output, const double* weights) const {
    for (Index first = 0; first < features_; first += kBand) {
      std::copy_n(weights + first, width(first), band(first) + output * width(first));
    }
  }

  // Once every output is written, this puts its weight of feature j at j * outputs + output.
  void finish(Team& team) const {
    if (outputs_ == 1) return;
    sweep({0, features_}, 2 * static_cast<double>(outputs_), team, [&](Range piece) {
      Vector by_output;
      for (Index first = piece.begin; first < piece.end; first += kBand) {
        double* out = band(first);
        const Index count = width(first);
        by_output.assign(out, out + count * outputs_);
        for (Index j = 0; j < count; ++j) {
          for (Index m = 0; m < outputs_; ++m) *out++ = by_output[m * count + j];
        }
      }
    });
  }

 private:
  static constexpr Index kBand = kSweepUnit;  // so the pieces of a sweep are whole bands

  [[nodiscard]] double* band(Index first) const { return values_ + first * outputs_; }
  [[nodiscard]] Index width(Index first) const { return std::min(kBand, features_ - first); }

  double* values_;
  Index features_;
  Index outputs_;
};

}  // namespace widemargin::linear
