// The training samples as the linear solvers see them: the maker of each problem's Design.
#pragma once

#include <memory>
#include <vector>

#include "base/team.h"
#include "linear/design.h"

namespace widemargin::linear {

class Samples {
 public:
  virtual ~Samples() = default;

  [[nodiscard]] virtual Index features() const = 0;
  // The design of some samples, which ascend. It must not outlive this object.
  [[nodiscard]] virtual std::unique_ptr<Design> design(std::vector<Index> rows, double constant,
                                                       Team& team) const = 0;
  // Of a sample's features. It only sets scales, so an upper bound will do.
  [[nodiscard]] virtual double squared_length(Index row) const = 0;
  // The mean for a sample.
  [[nodiscard]] virtual double nonzeros() const { return static_cast<double>(features()); }
  // What the designs take from each feature. Empty if nothing.
  [[nodiscard]] virtual std::span<const double> offsets() const { return {}; }
};

}  // namespace widemargin::linear
