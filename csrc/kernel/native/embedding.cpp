#include "kernel/native/embedding.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/buffer.h"
#include "base/math.h"
#include "base/passes.h"

namespace widemargin {
namespace {

// Sparse data this narrow, or this full, is faster and little larger in dense panels.
constexpr Index kNarrowColumns = 256;
constexpr double kFullDensity = 0.25;
// A column of density p costs about 0.4 p cycles a value in the panels, and 2 p^2 in the index.
constexpr double kFrequentDensity = 0.2;
// A compressed entry takes three loads where a dense one takes a third of one.
constexpr double kCompressedDensity = 0.3;
// Any centre is correct, so a median of medians of threes, over a few rows, will do.
constexpr Index kMedianRows = 27;
// |x|^2 + |z|^2 - 2 x.z loses about gamma |x|^2 units of roundoff: at most five digits.
constexpr double kLargestExpandedExponent = 1e5;
// The mean row may lose two. A block of K and the sums that skip far tiles round differently, and
// in float32 a descent crawls if they disagree by more.
constexpr double kMeanExpandedExponent = 200;
// Products of two numbers within this factor of 1 stay far inside float32's range.
constexpr double kFloat32Range = 1e12;
// In cycles a value: the link, and each entry of a compressed term.
constexpr double kLinkCost = 0.7;
constexpr double kCompressedCost = 0.2;

}  // namespace

bool is_wide_sparse(const Matrix& data) {
  return data.is_sparse() && data.columns > kNarrowColumns &&
         data.entries_a_row() < kFullDensity * static_cast<double>(data.columns);
}

Embedding::Embedding(const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
                     SourceNeeds needs, Team& team)
    : formula_(formula_of(kernel)), own_rows_{data, std::vector<double>(data.rows)} {
  choose_features(samples, needs, team);
  choose_centre(samples, formula_.centring == Centring::always ||
                             (formula_.centring == Centring::if_weights_sum_to_zero &&
                              needs.weights_sum_to_zero));
  if (is_linear() && needs.weights_sum_to_zero) at_centre_.resize(data.rows);
  const double row_cost = 20 + static_cast<double>(features());
  sweep({0, std::ssize(samples)}, row_cost, team, [&](Range piece) {
    std::vector<double> scratch(features());
    for (const Index row : samples.subspan(piece.begin, piece.size())) {
      own_rows_.sizes[row] = size_of(data, row, scratch.data());
      if (!at_centre_.empty()) at_centre_[row] = dot(scratch, centre_);
    }
  });
  choose_formula(samples, needs.last_digits, team);
}

void Embedding::choose_features(std::span<const Index> samples, SourceNeeds needs, Team& team) {
  const Matrix& data = own_rows_.matrix;
  wide_ = needs.indexed || (!needs.dense && is_wide_sparse(data));
  Index features = data.columns;
  if (wide_) {
    std::vector<Index> counts(data.columns);
    for (Index p = 0; p < std::ssize(samples); ++p) {
      team.check_now_and_then(p);
      data.for_each_entry(samples[p], [&](Index column, double) { ++counts[column]; });
    }
    features_ = ColumnSet(data.columns);
    for (Index column = 0; column < data.columns; ++column) {
      if (counts[column] == 0) continue;
      const auto density =
          static_cast<double>(counts[column]) / static_cast<double>(samples.size());
      if (density >= kFrequentDensity && !needs.indexed) {
        features_.insert(column);
        frequent_.push_back(column);
      } else {
        rare_matches_ += density * density;
      }
    }
    features = features_.number();
  }
  centre_.assign(features, 0);
  origin_.assign(features, 0);
  sum_error_ = error_of_sum(wide_ ? data.entries_a_row() : static_cast<double>(features));
}

void Embedding::choose_centre(std::span<const Index> samples, bool centred) {
  const Index width = features();
  const Index count = std::ssize(samples) < 4 * kMedianRows ? kMedianRows / 3 : kMedianRows;
  Buffer<double> rows(count * width);
  for (Index r = 0; r < count; ++r) {
    // The members of a three come from far apart, as the data may be sorted.
    const Index row = samples[r * std::ssize(samples) / count];
    load_from(origin_.data(), 1, own_rows_.matrix, row, rows.data() + r * width);
  }
  if (centred) {
    std::vector<double> medians(count / 3 * width);
    const double* values = rows.data();
    for (Index third = std::ssize(medians); third >= width && third > 0; third /= 3) {
      for (Index k = 0; k < third; ++k) {
        const double a = values[k];
        const double b = values[k + third];
        medians[k] = std::max(std::min(a, b), std::min(std::max(a, b), values[k + 2 * third]));
      }
      values = medians.data();
    }
    std::copy_n(medians.begin(), width, centre_.begin());
  }
  Index nonzeros = 0;
  for (Index r = 0; r < count; ++r) {
    for (Index k = 0; k < width; ++k) nonzeros += rows[r * width + k] != centre_[k] ? 1 : 0;
  }
  nonzero_features_ = static_cast<double>(nonzeros) / static_cast<double>(count);
}

void Embedding::choose_formula(std::span<const Index> samples, bool last_digits, Team& team) {
  const auto size_at = [&](Index t) { return own_rows_.sizes[samples[t]]; };
  const double largest = largest_over(std::ssize(samples), team, size_at);
  const double total = sum_over(std::ssize(samples), team, size_at);
  const double gamma = formula_.kernel.gamma;
  if (!last_digits && gamma * largest <= kLargestExpandedExponent &&
      gamma * total <= kMeanExpandedExponent * static_cast<double>(samples.size())) {
    formula_ = formula_.expanded();
  }
  bias_ = formula_.bias();
  if (simd::kIsPrescaled<float> && metric() == simd::Metric::dot &&
      formula_.link == simd::Link::exp2) {
    input_scale32_ = std::sqrt(formula_.scale);
  }
  const auto moderate = [](double x) { return x >= 1 / kFloat32Range && x <= kFloat32Range; };
  fits_float32_ = moderate(largest) && moderate(std::abs(formula_.scale)) &&
                  moderate(std::pow(rounding(largest).norm, 2)) &&
                  std::abs(formula_.kernel.coef0) <= kFloat32Range;
}

bool Embedding::compresses() const {
  return metric() == simd::Metric::dot &&
         nonzero_features_ < kCompressedDensity * static_cast<double>(features());
}

std::vector<double> Embedding::weighted_sum(std::span<const Index> samples,
                                            std::span<const double> weights) const {
  std::vector<double> sum(features());
  std::vector<double> row(features());
  for (Index t = 0; t < std::ssize(samples); ++t) {
    load(own_rows_.matrix, samples[t], row.data());
    for (Index k = 0; k < std::ssize(sum); ++k) sum[k] += weights[t] * row[k];
  }
  return sum;
}

double Embedding::size_of(const Matrix& matrix, Index row, double* scratch) const {
  load_from(centre_.data(), 1, matrix, row, scratch);
  const auto sum = [&](const auto& term) {
    constexpr Index kChains = 8;  // independent sums, so that the loop vectorises
    std::array<double, kChains> sums{};
    const Index whole = features() / kChains * kChains;
    for (Index k = 0; k < whole; k += kChains) {
      for (Index chain = 0; chain < kChains; ++chain) sums[chain] += term(scratch[k + chain]);
    }
    double size = 0;
    for (Index k = whole; k < features(); ++k) size += term(scratch[k]);
    for (const double part : sums) size += part;
    if (wide_)
      matrix.for_each_entry(row, [&](Index k, double x) { size += is_rare(k) ? term(x) : 0; });
    return size;
  };
  return formula_.sizes_are_l1() ? sum([](double x) { return std::abs(x); })
                                 : sum([](double x) { return x * x; });
}

double Embedding::dense_value_cost(Index features) const {
  return kLinkCost + formula_.feature_cost() * static_cast<double>(features);
}

double Embedding::value_cost() const {
  const double panel =
      compresses() ? kLinkCost + kCompressedCost * nonzero_features_ : dense_value_cost(features());
  return panel + (wide_ ? 2 + 2 * rare_matches_ : 0);
}

}  // namespace widemargin
