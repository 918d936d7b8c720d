// The two passes of svm-scale. Memory follows the features in use, not the rows or the indices.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/math.h"
#include "base/matrix.h"

namespace widemargin::text {

struct Extent {
  double least = kInfinity;
  double greatest = -kInfinity;

  void include(double value);
};

// A line of a range file. Python sees a table of these as three columns of doubles.
struct FeatureRange {
  double index;
  Extent extent;
};

// The first pass: the extent of the labels and of each feature. A missing value is zero.
class Survey {
 public:
  void add(const double* labels, const Matrix& entries);

  [[nodiscard]] std::vector<FeatureRange> features() const;  // by ascending index
  [[nodiscard]] Extent labels() const { return labels_; }
  [[nodiscard]] Index stored() const { return stored_; }

 private:
  struct Seen {
    Extent extent;
    Index rows = 0;
  };

  std::unordered_map<Index, Seen> features_;
  Extent labels_;
  Index rows_ = 0;
  Index stored_ = 0;
};

// Takes one extent to another, both ends exactly. Throws if the result is not finite.
struct LinearMap {
  Extent from;
  Extent to;

  double operator()(double value) const;
};

// The second pass. Features that are constant, or have no range, are left out.
class Scaler {
 public:
  // The ranges ascend by index. Throws if a value of the survey cannot be scaled, so `write` will
  // not throw for the same rows.
  Scaler(std::span<const FeatureRange> ranges, Extent limits, std::optional<LinearMap> labels,
         const Survey& survey);

  // Appends the scaled rows from `first` on, until `text` is about a megabyte long. Returns the
  // first row that is left.
  Index write(const double* labels, const Matrix& entries, Index first, std::string& text);

  [[nodiscard]] Index written() const { return written_; }  // entries

 private:
  // A place in the text of a row without entries.
  struct Place {
    Index bytes = 0;
    Index entries = 0;
  };
  struct Feature {
    Extent extent;
    Place before;  // around its own entry in that text, which may be empty
    Place after;
  };

  void append_zeros(Place from, Place to, std::string& text);

  Extent limits_;
  std::optional<LinearMap> labels_;
  std::unordered_map<Index, Feature> features_;
  std::string zeros_;  // a row without entries, scaled. Each row copies what lies between its own.
  Place end_;
  Index written_ = 0;
};

}  // namespace widemargin::text
