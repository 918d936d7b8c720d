// svm-scale's file of ranges.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/math.h"
#include "base/team.h"

namespace widemargin::text {

struct Extent {
  double least = kInfinity;
  double greatest = -kInfinity;
};

// Takes one extent to another, both ends exactly. Throws if the result is not finite.
struct LinearMap {
  Extent from;
  Extent to;

  double operator()(double value) const;
};

struct FeatureRange {
  Index index;
  Extent extent;
};

struct Ranges {
  Extent limits;                       // what each feature's range becomes
  std::vector<FeatureRange> features;  // by ascending index; none is constant
  std::optional<LinearMap> labels;
};

// A bad line throws std::invalid_argument, with its number and the cause.
Ranges read_ranges(std::string_view text, Team& team);

std::string write_ranges(const Ranges& ranges);

}  // namespace widemargin::text
