#include "text/scale.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "text/number.h"
#include "text/writer.h"

namespace widemargin::text {
namespace {

// Sparse rows may grow a thousandfold, so the text is bounded in bytes, not in rows.
constexpr Index kBytesAtOnce = Index{1} << 20;
constexpr Index kTaskBytes = Index{1} << 16;
constexpr Index kBytesAnEntry = 12;

void include(double value, Extent& extent) {
  extent = {std::min(extent.least, value), std::max(extent.greatest, value)};
}

// A map is monotonic, so the extremes stand for all the values. It takes its own greatest value
// without arithmetic, so the one below that is tried too.
void try_out(const LinearMap& map, Extent seen) {
  map(seen.least);
  map(seen.greatest);
  if (map.from.least < map.from.greatest) map(std::nextafter(seen.greatest, seen.least));
}

}  // namespace

void Survey::add(const double* labels, const Matrix& entries) {
  for (Index row = 0; row < entries.rows; ++row) {
    include(labels[row], labels_);
    entries.for_each_entry(row, [&](Index index, double value) {
      Seen& seen = features_[index];
      include(value, seen.extent);
      ++seen.rows;
    });
  }
  rows_ += entries.rows;
}

std::vector<FeatureRange> Survey::features() const {
  std::vector<FeatureRange> ranges;
  ranges.reserve(features_.size());
  for (const auto& [index, seen] : features_) {
    ranges.push_back({index, seen.extent});
    if (seen.rows < rows_) include(0, ranges.back().extent);
  }
  std::ranges::sort(ranges, {}, &FeatureRange::index);
  return ranges;
}

Scaler::Scaler(const Survey& survey, const std::optional<Ranges>& saved, Extent limits,
               std::optional<Extent> label_limits) {
  const std::vector<FeatureRange> seen = survey.features();
  const auto varies = [](const FeatureRange& range) {
    return range.extent.least < range.extent.greatest;
  };
  if (saved) {
    ranges_ = *saved;
  } else {
    ranges_.limits = limits;
    std::ranges::copy_if(seen, std::back_inserter(ranges_.features), varies);
  }
  if (!ranges_.labels && label_limits) ranges_.labels = {survey.labels(), *label_limits};

  features_.reserve(ranges_.features.size());
  for (const auto& [index, extent] : ranges_.features) {
    const double zero = LinearMap{extent, ranges_.limits}(0);
    const Place before = end_;
    append_entry(zeros_, index, zero, kShortDigits);
    end_ = {std::ssize(zeros_), before.entries + (zero != 0 ? 1 : 0)};
    features_[index] = {extent, before, end_};
  }

  if (ranges_.labels) try_out(*ranges_.labels, survey.labels());
  for (const FeatureRange& range : seen) {
    if (const auto found = features_.find(range.index); found != features_.end()) {
      try_out({found->second.extent, ranges_.limits}, range.extent);
    } else if (varies(range)) {
      unknown_.push_back(range.index);
    }
  }
}

ScaledText Scaler::write(const double* labels, const Matrix& entries, Index first,
                         Team& team) const {
  const Index row_bytes = end_.bytes + kBytesAnEntry * (1 + entries.stored() / entries.rows);
  const Range rows{first, std::min(first + ceil_div(kBytesAtOnce, row_bytes), entries.rows)};
  std::vector<ScaledText> parts(ceil_div(rows.size(), ceil_div(kTaskBytes, row_bytes)));
  team.for_each(std::ssize(parts), [&](Index part) {
    const auto edge = [&](Index k) { return first + k * rows.size() / std::ssize(parts); };
    ScaledText out;
    for (Index row = edge(part); row < edge(part + 1); ++row) {
      append_row(labels[row], entries, row, out);
    }
    parts[part] = std::move(out);
  });
  ScaledText whole{.text = {}, .rows = rows.size()};
  std::size_t bytes = 0;
  for (const ScaledText& part : parts) bytes += part.text.size();
  whole.text.reserve(bytes);
  for (const ScaledText& part : parts) {
    whole.text += part.text;
    whole.entries += part.entries;
  }
  return whole;
}

void Scaler::append_row(double label, const Matrix& entries, Index row, ScaledText& out) const {
  append_number(out.text, ranges_.labels ? (*ranges_.labels)(label) : label, kExactDigits);
  out.text += ' ';
  Place done;
  const auto copy_zeros_up_to = [&](Place place) {
    if (place.entries == done.entries) return;
    out.text.append(zeros_, done.bytes, place.bytes - done.bytes);
    out.entries += place.entries - done.entries;
  };
  entries.for_each_entry(row, [&](Index index, double value) {
    const auto found = features_.find(index);
    if (found == features_.end()) return;
    const Feature& feature = found->second;
    copy_zeros_up_to(feature.before);
    const double scaled = LinearMap{feature.extent, ranges_.limits}(value);
    append_entry(out.text, index, scaled, kShortDigits);
    out.entries += scaled != 0 ? 1 : 0;
    done = feature.after;
  });
  copy_zeros_up_to(end_);
  out.text += '\n';
}

}  // namespace widemargin::text
