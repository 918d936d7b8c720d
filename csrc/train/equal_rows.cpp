#include "train/equal_rows.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/buffer.h"
#include "base/math.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/row_hash.h"

namespace widemargin {
namespace {

// Merging one row in twenty saves a tenth of a fit, which repays it.
constexpr Index kRowsPerRepeat = 20;
// Of n rows, a sample of 12 sqrt(n) holds 14 equal pairs on average if a tenth of the rows repeat
// one other, and more if the groups are larger.
constexpr double kSampleFactor = 12;
constexpr Index kLeastSampledRepeats = 4;
// In the sample, this many entries of a row stand for it. A false match costs only a pass.
constexpr Index kSampledEntries = 16;
// The fewest items that are worth a hash table and a thread of their own.
constexpr Index kLeastPart = 8192;
// A coefficient this close to a bound, relatively, differs from it by rounding alone.
constexpr double kSnap = 1e-14;

// For each item, the first one with the same hash that is_same(earlier, item) accepts. Each thread
// takes the items whose hashes fall to it, which changes no result.
template <class IsSame>
std::vector<Index> first_matches(std::span<const std::uint64_t> hashes, const IsSame& is_same,
                                 Team& team) {
  constexpr Index kFree = -1;
  const Index count = std::ssize(hashes);
  const Index parts = std::clamp<Index>(count / kLeastPart, 1, team.threads());
  std::vector<Index> first(count);
  team.for_each(parts, [&](Index part) {
    Buffer<Index> items(count + 1);
    Index own = 0;
    for (Index item = 0; item < count; ++item) {
      items[own] = item;
      own += (static_cast<Index>(hashes[item] >> 48) * parts >> 16) == part ? 1 : 0;
    }
    std::vector<Index> table(std::bit_ceil(static_cast<std::size_t>(2 * own + 2)), kFree);
    for (Index k = 0; k < own; ++k) {
      team.check_now_and_then(k);
      const Index item = items[k];
      std::size_t slot = (hashes[item] ^ hashes[item] >> 32) & (table.size() - 1);
      while (table[slot] != kFree &&
             !(hashes[table[slot]] == hashes[item] && is_same(table[slot], item))) {
        slot = (slot + 1) & (table.size() - 1);
      }
      if (table[slot] == kFree) table[slot] = item;
      first[item] = table[slot];
    }
  });
  return first;
}

Index count_repeats(std::span<const Index> first) {
  Index repeats = 0;
  for (Index item = 0; item < std::ssize(first); ++item) repeats += first[item] != item ? 1 : 0;
  return repeats;
}

// Random gaps, as an even stride would never meet two equal rows that stand side by side.
bool sample_has_repeats(const Matrix& data, std::span<const Index> rows, Team& team) {
  const auto count = static_cast<double>(rows.size());
  const auto gaps = static_cast<Index>(2 * std::sqrt(count) / kSampleFactor);
  std::vector<std::uint64_t> hashes;
  Random random;
  for (Index at = 0; at < std::ssize(rows); at += 1 + random.below(gaps)) {
    team.check_now_and_then(std::ssize(hashes));
    hashes.push_back(hash_row(data, rows[at], kSampledEntries));
  }
  const Index repeats =
      count_repeats(first_matches(hashes, [](Index, Index) { return true; }, team));
  return repeats >= std::min(kLeastSampledRepeats, ceil_div(std::ssize(rows), kRowsPerRepeat));
}

// The bound on a coefficient for each unit of weight. Nu classification has no C, so the `largest`
// of its solution stands in.
double bound_of(const Machine& machine, double largest) {
  if (machine.kind == MachineKind::one_class) return 1;
  return machine.kind == MachineKind::nu_svc ? largest : machine.C;
}

}  // namespace

std::vector<Index> find_equal_rows(const Matrix& data, std::span<const Index> rows, Team& team) {
  if (!sample_has_repeats(data, rows, team)) return {};
  std::vector<std::uint64_t> hashes(rows.size());
  const double row_cycles = 4 * data.entries_a_row();
  sweep({0, std::ssize(rows)}, 10 + row_cycles, team, [&](Range piece) {
    for (Index t = piece.begin; t < piece.end; ++t)
      hashes[t] = hash_row(data, rows[t], data.columns);
  });
  const std::vector<Index> first = first_matches(
      hashes, [&](Index s, Index t) { return are_equal(data, rows[s], rows[t]); }, team);
  if (count_repeats(first) * kRowsPerRepeat < std::ssize(rows)) return {};
  std::vector<Index> first_equal(data.rows);
  for (Index t = 0; t < std::ssize(rows); ++t) first_equal[rows[t]] = rows[first[t]];
  return first_equal;
}

MergedExamples::MergedExamples(std::vector<Example> examples, std::span<const Index> first_equal,
                               Team& team)
    : examples_(std::move(examples)) {
  const auto key = [&](Index t) {
    return std::pair{first_equal[examples_[t].sample], examples_[t].target};
  };
  std::vector<std::uint64_t> hashes(examples_.size());
  for (Index t = 0; t < std::ssize(hashes); ++t)
    hashes[t] = hash_entry(key(t).first, key(t).second);
  group_of_ = first_matches(hashes, [&](Index s, Index t) { return key(s) == key(t); }, team);
  std::vector<CompensatedSum> weights;
  for (Index t = 0; t < std::ssize(examples_); ++t) {
    team.check_now_and_then(t);
    const Example& example = examples_[t];
    const bool is_first = group_of_[t] == t;
    const Index group = group_of_[t] = is_first ? std::ssize(merged_) : group_of_[group_of_[t]];
    if (is_first) {
      merged_.push_back({example.sample, example.target, 0, 0});
      weights.emplace_back();
    }
    merged_[group].weight = (weights[group] += example.weight).value();
    merged_[group].start += example.start;
  }
}

Expansion MergedExamples::spread(const Expansion& expansion, const Machine& machine,
                                 Team& team) const {
  struct Group {
    double coefficient = 0;
    CompensatedSum left;  // of its size
  };
  std::vector<Group> groups(merged_.size());
  double largest = 0;
  for (Index t = 0, group = 0; t < expansion.size(); ++t) {
    while (merged_[group].sample != expansion.samples[t]) ++group;
    const double size = std::abs(expansion.weights[t]);
    groups[group] = {expansion.weights[t], CompensatedSum(size)};
    largest = std::max(largest, size / merged_[group].weight);
  }
  const double bound = bound_of(machine, largest);
  Expansion spread;
  for (Index t = 0; t < std::ssize(examples_); ++t) {
    team.check_now_and_then(t);
    Group& group = groups[group_of_[t]];
    const double slack = kSnap * std::abs(group.coefficient);
    const double left = group.left.value();
    const double room = bound * examples_[t].weight;
    const bool is_at_bound =
        std::abs(group.coefficient) + slack >= bound * merged_[group_of_[t]].weight;
    if (group.coefficient == 0 || room == 0 || (left <= slack && !is_at_bound)) continue;
    const double part = is_at_bound || left + slack >= room ? room : left;
    group.left -= part;
    spread.samples.push_back(examples_[t].sample);
    spread.weights.push_back(std::copysign(part, group.coefficient));
  }
  return spread;
}

}  // namespace widemargin
