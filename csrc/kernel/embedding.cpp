#include "kernel/embedding.h"

#include <array>
#include <cmath>
#include <numbers>

#include "kernel/sweep.h"

namespace widemargin {
namespace {

using simd::Link;
using simd::Metric;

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
// Products of two numbers within this factor of 1 stay far inside float32's range.
constexpr double kFloat32Range = 1e12;

}  // namespace

Embedding::Embedding(const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
                     SourceNeeds needs, Team& team)
    : kernel_(kernel), own_rows_{data, std::vector<double>(data.rows)} {
  choose_features(samples, team);
  choose_centre(samples, kernel.kind == KernelKind::rbf || kernel.kind == KernelKind::laplacian ||
                             (is_linear() && needs.weights_sum_to_zero));
  const double row_cost = 20 + static_cast<double>(features());
  sweep({0, std::ssize(samples)}, row_cost, team, [&](Range piece) {
    std::vector<double> scratch(features());
    for (const Index row : samples.subspan(piece.begin, piece.size())) {
      own_rows_.sizes[row] = size_of(data, row, scratch.data());
    }
  });
  choose_formula(samples, needs.last_digits);
}

void Embedding::choose_features(std::span<const Index> samples, Team& team) {
  const Matrix& data = own_rows_.matrix;
  const double row_entries =
      static_cast<double>(data.stored()) / static_cast<double>(std::max<Index>(data.rows, 1));
  wide_ = data.is_sparse() && data.columns > kNarrowColumns &&
          row_entries < kFullDensity * static_cast<double>(data.columns);
  Index features = data.columns;
  if (wide_) {
    std::vector<Index> counts(data.columns);
    for (Index p = 0; p < std::ssize(samples); ++p) {
      team.check_now_and_then(p);
      data.for_each_entry(samples[p], [&](Index column, double) { ++counts[column]; });
    }
    feature_of_.assign(data.columns, -1);
    features = 0;
    for (Index column = 0; column < data.columns; ++column) {
      if (counts[column] == 0) continue;
      const auto density =
          static_cast<double>(counts[column]) / static_cast<double>(samples.size());
      if (density >= kFrequentDensity) {
        feature_of_[column] = static_cast<std::int32_t>(features++);
        frequent_.push_back(column);
      } else {
        rare_matches_ += density * density;
      }
    }
  }
  centre_.assign(features, 0);
  origin_.assign(features, 0);
  sum_roughness_ = 4 + std::sqrt(wide_ ? row_entries : static_cast<double>(features));
}

void Embedding::choose_centre(std::span<const Index> samples, bool centred) {
  const Index width = features();
  const Index count = std::ssize(samples) < 4 * kMedianRows ? kMedianRows / 3 : kMedianRows;
  std::vector<double> rows(count * width);
  for (Index r = 0; r < count; ++r) {
    // The members of a three come from far apart, as the data may be sorted.
    const Index row = samples[r * std::ssize(samples) / count];
    load_from(origin_.data(), own_rows_.matrix, row, rows.data() + r * width);
  }
  if (centred) {
    std::vector<double> medians = rows;
    for (Index third = count / 3 * width; third >= width && third > 0; third /= 3) {
      for (Index k = 0; k < third; ++k) {
        const double a = medians[k];
        const double b = medians[k + third];
        medians[k] = std::max(std::min(a, b), std::min(std::max(a, b), medians[k + 2 * third]));
      }
    }
    std::copy_n(medians.begin(), width, centre_.begin());
  }
  Index nonzeros = 0;
  for (Index r = 0; r < count; ++r) {
    for (Index k = 0; k < width; ++k) nonzeros += rows[r * width + k] != centre_[k] ? 1 : 0;
  }
  nonzero_features_ = static_cast<double>(nonzeros) / static_cast<double>(count);
}

void Embedding::choose_formula(std::span<const Index> samples, bool last_digits) {
  double largest = 0;
  for (const Index row : samples) largest = std::max(largest, own_rows_.sizes[row]);
  const double decay = -kernel_.gamma * std::numbers::log2e;
  const auto use = [this](Metric metric, Link link, double scale) {
    metric_ = metric;
    link_ = link;
    scale_ = scale;
  };
  const bool expands = !last_digits && kernel_.gamma * largest <= kLargestExpandedExponent;
  if (kernel_.kind == KernelKind::poly) use(Metric::dot, Link::power, kernel_.gamma);
  if (kernel_.kind == KernelKind::sigmoid) use(Metric::dot, Link::tanh, kernel_.gamma);
  if (kernel_.kind == KernelKind::laplacian) use(Metric::manhattan, Link::exp2, decay);
  if (kernel_.kind == KernelKind::chi2) use(Metric::chi2, Link::exp2, decay);
  if (kernel_.kind == KernelKind::rbf) {
    use(expands ? Metric::dot : Metric::squared_distance, Link::exp2, expands ? -2 * decay : decay);
  }
  const auto moderate = [](double x) { return x >= 1 / kFloat32Range && x <= kFloat32Range; };
  fits_float32_ = moderate(largest) && moderate(std::abs(scale_)) &&
                  moderate(std::pow(rounding(largest).magnitude, 2)) &&
                  std::abs(kernel_.coef0) <= kFloat32Range;
}

bool Embedding::uses_one_norm() const {
  return kernel_.kind == KernelKind::laplacian || kernel_.kind == KernelKind::chi2;
}

bool Embedding::compresses() const {
  return metric_ == Metric::dot &&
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
  load_from(centre_.data(), matrix, row, scratch);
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
  return uses_one_norm() ? sum([](double x) { return std::abs(x); })
                         : sum([](double x) { return x * x; });
}

double Embedding::bias(double size) const {
  if (link_ == Link::exp2) return metric_ == Metric::dot ? -scale_ * size / 2 : 0;
  return link_ == Link::identity ? 0 : kernel_.coef0 / 2;
}

double Embedding::value_cost() const {
  constexpr double kLinkCost = 0.7;
  double per_feature = 1.0 / 16;
  if (metric_ != Metric::dot) per_feature = metric_ == Metric::chi2 ? 0.5 : 0.125;
  const double panel =
      compresses() ? 0.2 * nonzero_features_ : per_feature * static_cast<double>(features());
  return kLinkCost + panel + (wide_ ? 2 + 2 * rare_matches_ : 0);
}

Rounding Embedding::rounding(double size) const {
  const double exponent = kernel_.gamma * size;
  const auto alike = [](double magnitude, double roughness) {
    return Rounding{magnitude, roughness, roughness};
  };
  if (link_ == Link::identity) return alike(std::sqrt(size), sum_roughness_ * std::sqrt(size));
  if (link_ == Link::tanh)
    return alike(1, sum_roughness_ * (1 + exponent + std::abs(kernel_.coef0)));
  if (link_ == Link::power) {
    const double magnitude = std::pow(exponent + std::abs(kernel_.coef0), kernel_.degree / 2.0);
    return alike(magnitude, sum_roughness_ * std::max(kernel_.degree, 1) * magnitude);
  }
  if (metric_ == Metric::dot) return alike(1, sum_roughness_ * (1 + 2 * exponent));
  // A difference is as accurate as its inputs, which float32 rounds.
  const double input = metric_ == Metric::manhattan ? exponent : 2 * std::sqrt(exponent);
  return {1, sum_roughness_ + 2 * input, sum_roughness_};
}

}  // namespace widemargin
