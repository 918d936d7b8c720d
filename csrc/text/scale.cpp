#include "text/scale.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "text/number.h"
#include "text/writer.h"

namespace widemargin::text {
namespace {

// Written at a time. Sparse rows may grow a thousandfold, so a count of rows would not bound it.
constexpr Index kBytesAtOnce = Index{1} << 20;

}  // namespace

void Extent::include(double value) {
  least = std::min(least, value);
  greatest = std::max(greatest, value);
}

void Survey::add(const double* labels, const Matrix& entries) {
  for (Index row = 0; row < entries.rows; ++row) {
    labels_.include(labels[row]);
    entries.for_each_entry(row, [&](Index index, double value) {
      Seen& seen = features_[index];
      seen.extent.include(value);
      ++seen.rows;
    });
  }
  rows_ += entries.rows;
  stored_ += entries.stored();
}

std::vector<FeatureRange> Survey::features() const {
  std::vector<FeatureRange> ranges;
  ranges.reserve(features_.size());
  for (const auto& [index, seen] : features_) {
    ranges.push_back({static_cast<double>(index), seen.extent});
    if (seen.rows < rows_) ranges.back().extent.include(0);
  }
  std::ranges::sort(ranges, {}, &FeatureRange::index);
  return ranges;
}

double LinearMap::operator()(double value) const {
  const double span = from.greatest - from.least;
  double scaled = to.least + (to.greatest - to.least) * (value - from.least) / span;
  if (value == from.greatest) scaled = to.greatest;
  if (value == from.least) scaled = to.least;
  if (!std::isfinite(scaled) || !std::isfinite(span)) {
    throw std::invalid_argument(
        "a value cannot be scaled: its range is empty, or overflows float64");
  }
  return scaled;
}

Scaler::Scaler(std::span<const FeatureRange> ranges, Extent limits, std::optional<LinearMap> labels,
               const Survey& survey)
    : limits_(limits), labels_(labels) {
  for (const auto& [number, extent] : ranges) {
    if (extent.least == extent.greatest) continue;
    const auto index = static_cast<Index>(number);
    const double zero = LinearMap{extent, limits}(0);
    const Place before = end_;
    append_entry(zeros_, index, zero, kShortDigits);
    end_ = {std::ssize(zeros_), before.entries + (zero != 0 ? 1 : 0)};
    features_[index] = {extent, before, end_};
  }

  // The maps are monotonic, so the extremes stand for all the values. A greatest value is mapped
  // without arithmetic, so the one below it is tried too.
  const auto try_out = [](const LinearMap& map, Extent seen) {
    for (const double value :
         {seen.least, std::nextafter(seen.greatest, seen.least), seen.greatest})
      map(value);
  };
  if (labels_) try_out(*labels_, survey.labels());
  for (const auto& [index, seen] : survey.features()) {
    const auto found = features_.find(static_cast<Index>(index));
    if (found != features_.end()) try_out({found->second.extent, limits}, seen);
  }
}

Index Scaler::write(const double* labels, const Matrix& entries, Index first, std::string& text) {
  Index row = first;
  for (; row < entries.rows && std::ssize(text) < kBytesAtOnce; ++row) {
    append_number(text, labels_ ? (*labels_)(labels[row]) : labels[row], kExactDigits);
    text += ' ';
    Place done;
    entries.for_each_entry(row, [&](Index index, double value) {
      const auto found = features_.find(index);
      if (found == features_.end()) return;
      const Feature& feature = found->second;
      append_zeros(done, feature.before, text);
      const double scaled = LinearMap{feature.extent, limits_}(value);
      append_entry(text, index, scaled, kShortDigits);
      written_ += scaled != 0 ? 1 : 0;
      done = feature.after;
    });
    append_zeros(done, end_, text);
    text += '\n';
  }
  return row;
}

void Scaler::append_zeros(Place from, Place to, std::string& text) {
  if (to.entries == from.entries) return;
  text.append(zeros_, from.bytes, to.bytes - from.bytes);
  written_ += to.entries - from.entries;
}

}  // namespace widemargin::text
