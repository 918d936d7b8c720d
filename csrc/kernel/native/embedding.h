// How rows of data become the inputs of a tile, for one kernel and one data set.
//
// Dense data, and sparse data that is narrow or full enough, puts every column in the panels. Wide
// sparse data puts only its frequent columns there; the rare ones go through a RareIndex.
//
// Where the kernel allows, features are centred on their medians, in float64. A median ignores
// outliers, and it turns a standardised indicator column back into zeros, which tiles can skip.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernel/formula.h"
#include "kernel/native/column_set.h"
#include "kernel/source.h"
#include "simd/tiles.h"

namespace widemargin {

// Rows with their sizes: the centred |x|^2, or |x|_1 for the Laplacian and chi-squared kernels.
struct SizedRows {
  Matrix matrix;
  std::vector<double> sizes;
};

// Whether the data is too wide and too sparse for dense panels.
bool is_wide_sparse(const Matrix& data);

class Embedding {
 public:
  // Fits the embedding to `samples` of `data`, and measures those rows.
  Embedding(const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
            SourceNeeds needs, Team& team);

  [[nodiscard]] const SizedRows& own_rows() const { return own_rows_; }
  [[nodiscard]] Index features() const { return std::ssize(centre_); }
  [[nodiscard]] std::span<const double> centre() const { return centre_; }
  [[nodiscard]] std::span<const Index> frequent_columns() const { return frequent_; }
  [[nodiscard]] bool is_linear() const { return formula_.link == simd::Link::identity; }
  [[nodiscard]] bool is_wide() const { return wide_; }
  [[nodiscard]] bool compresses() const;
  [[nodiscard]] bool fits_float32() const { return fits_float32_; }
  [[nodiscard]] simd::Metric metric() const { return formula_.metric; }
  // In cycles: of one value of this data, and of one over so many features in plain panels.
  [[nodiscard]] double value_cost() const;
  [[nodiscard]] double dense_value_cost(Index features) const;
  [[nodiscard]] Rounding rounding(double size) const { return formula_.rounding(size, sum_error_); }
  [[nodiscard]] double bias(double size) const { return bias_.of(size); }
  [[nodiscard]] const KernelFormula& kernel_formula() const { return formula_; }

  [[nodiscard]] bool is_rare(Index column) const { return wide_ && !features_.contains(column); }

  // Of the embedding's own rows, as they stand in the panels.
  [[nodiscard]] std::vector<double> weighted_sum(std::span<const Index> samples,
                                                 std::span<const double> weights) const;

  // By row, if the linear kernel is centred: (x - centre).centre.
  [[nodiscard]] const std::vector<double>& at_centre() const { return at_centre_; }

  // `scratch` has room for features() values, and is left with the centred row.
  double size_of(const Matrix& matrix, Index row, double* scratch) const;

  template <class T>
  [[nodiscard]] simd::Formula<T> formula() const {
    return {metric(), formula_.link, static_cast<T>(formula_.scale), formula_.kernel.degree};
  }

  // Writes features() values. Differences in float64 are exact enough without centring, which
  // would only add a rounding.
  template <class T>
  void load(const Matrix& matrix, Index row, T* out) const {
    const bool raw = sizeof(T) == sizeof(double) && metric() != simd::Metric::dot;
    const double* centre = raw ? origin_.data() : centre_.data();
    load_from(centre, sizeof(T) == sizeof(float) ? input_scale32_ : 1, matrix, row, out);
  }

 private:
  template <class T>
  void load_from(const double* centre, double scale, const Matrix& matrix, Index row,
                 T* out) const {
    if (matrix.is_sparse() || wide_) {
      for (Index k = 0; k < features(); ++k) out[k] = static_cast<T>((0 - centre[k]) * scale);
    }
    if (features() == 0) return;
    if (!wide_) {
      matrix.for_each_entry(
          row, [=](Index k, double x) { out[k] = static_cast<T>((x - centre[k]) * scale); });
      return;
    }
    features_.for_each_batch(matrix, row, [=](std::span<const ColumnSet::Entry> entries) {
      for (const auto [k, x] : entries) out[k] = static_cast<T>((x - centre[k]) * scale);
    });
  }

  void choose_features(std::span<const Index> samples, SourceNeeds needs, Team& team);
  void choose_centre(std::span<const Index> samples, bool centred);
  void choose_formula(std::span<const Index> samples, bool last_digits, Team& team);

  KernelFormula formula_;
  SizedRows own_rows_;
  bool wide_ = false;
  ColumnSet features_;  // if wide: the frequent columns, which are listed next
  std::vector<Index> frequent_;
  std::vector<double> centre_;
  std::vector<double> at_centre_;
  std::vector<double> origin_;   // zeros
  double nonzero_features_ = 0;  // in a typical centred row
  double rare_matches_ = 0;      // rare columns that two typical rows share
  double sum_error_ = 0;         // of a sum over one row's entries, in units of roundoff
  Bias bias_{};
  double input_scale32_ = 1;  // see simd::kIsPrescaled
  bool fits_float32_ = false;
};

}  // namespace widemargin
