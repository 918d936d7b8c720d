// The two passes of svm-scale. Memory follows the features in use, not the rows or the indices.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/matrix.h"
#include "text/ranges.h"

namespace widemargin::text {

// The first pass: the extent of the labels and of each feature. A missing value is zero.
class Survey {
 public:
  void add(const double* labels, const Matrix& entries);

  [[nodiscard]] std::vector<FeatureRange> features() const;  // by ascending index
  [[nodiscard]] Extent labels() const { return labels_; }

 private:
  struct Seen {
    Extent extent;
    Index rows = 0;
  };

  std::unordered_map<Index, Seen> features_;
  Extent labels_;
  Index rows_ = 0;
};

struct ScaledText {
  std::string text;
  Index rows = 0;
  Index entries = 0;
};

// The second pass. Features that are constant, or have no range, are left out.
class Scaler {
 public:
  // Saved ranges come before the survey's and before the limits. Throws if a value of the survey
  // cannot be scaled, so that `write` will not.
  Scaler(const Survey& survey, const std::optional<Ranges>& saved, Extent limits,
         std::optional<Extent> label_limits);

  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  // The indices that vary in the survey, but have no saved range.
  [[nodiscard]] const std::vector<Index>& unknown() const { return unknown_; }

  // The rows from `first` on, or as many as make about a megabyte.
  ScaledText write(const double* labels, const Matrix& entries, Index first, Team& team) const;

 private:
  // A place in `zeros_`.
  struct Place {
    Index bytes = 0;
    Index entries = 0;
  };
  struct Feature {
    Extent extent;
    Place before;  // around its own entry there, which may be empty
    Place after;
  };

  void append_row(double label, const Matrix& entries, Index row, ScaledText& out) const;

  Ranges ranges_;
  std::vector<Index> unknown_;
  std::unordered_map<Index, Feature> features_;
  std::string zeros_;  // a row without entries, scaled. Each row copies what lies between its own.
  Place end_;
};

}  // namespace widemargin::text
