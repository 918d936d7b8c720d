#include "kernel/reuse/class_rows.h"

#include <algorithm>

#include "simd/tiles.h"

namespace widemargin {

ClassRows::ClassRows(const Source& source, std::span<const Array<Index>> members,
                     Index budget_bytes, Team& team)
    : members_(members), classes_(members.size()) {
  double wanted_bytes = 0;
  for (Index label = 0; label < std::ssize(members); ++label) {
    Index place = 0;
    for (const Index sample : members[label]) {
      if (sample >= std::ssize(by_sample_)) by_sample_.resize(sample + 1);
      by_sample_[sample] = {label, place++};
    }
    wanted_bytes += static_cast<double>(place * row_length(label)) * sizeof(float);
  }
  auto bytes = static_cast<Index>(std::min(static_cast<double>(budget_bytes), wanted_bytes));
  while (bytes > 0 && !has_room_to_cache(bytes)) bytes /= 2;
  const double fraction = static_cast<double>(bytes) / wanted_bytes;
  team.for_each(std::ssize(members), [&](Index label) {
    if (members[label].empty()) return;
    const auto rows = static_cast<Index>(fraction * static_cast<double>(members[label].size()));
    classes_[label].columns = source.columns<float>(members[label], team);
    classes_[label].own_rows.reserve(rows * row_length(label));
  });
}

Index ClassRows::row_length(Index label) const {
  return round_up(std::ssize(members_[label]), simd::kPadding);
}

void ClassRows::fill(Index label, std::span<const Index> samples, std::span<float* const> rows,
                     Index offset, Team& team) {
  const Index length = row_length(label);
  std::vector<Index> unknown;
  std::vector<float*> unknown_rows;
  for (Index t = 0; t < std::ssize(samples); ++t) {
    if (const float* known = own_row(label, samples[t])) {
      std::copy_n(known, length, rows[t] + offset);
    } else {
      unknown.push_back(samples[t]);
      unknown_rows.push_back(rows[t] + offset);
    }
  }
  classes_[label].columns->fill_rows(unknown, {0, length}, unknown_rows.data(), team);
  for (Index t = 0; t < std::ssize(unknown); ++t) {
    if (class_of(unknown[t]) == label) keep(label, unknown[t], unknown_rows[t]);
  }
}

const float* ClassRows::own_row(Index label, Index sample) {
  if (class_of(sample) != label) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (by_sample_[sample].own_row != nullptr) ++reused_rows_;
  return by_sample_[sample].own_row;
}

// First come, first kept: the rows that many pairs want tend to come early.
void ClassRows::keep(Index label, Index sample, const float* row) {
  Class& owner = classes_[label];
  const Index length = row_length(label);
  std::unique_lock lock(mutex_);
  if (by_sample_[sample].own_row != nullptr || owner.kept + length > owner.own_rows.capacity())
    return;
  float* copy = owner.own_rows.data() + owner.kept;
  owner.kept += length;
  lock.unlock();
  std::copy_n(row, length, copy);
  lock.lock();
  by_sample_[sample].own_row = copy;
}

}  // namespace widemargin
