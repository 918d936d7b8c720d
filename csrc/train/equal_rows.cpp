#include "train/equal_rows.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/math.h"
#include "base/passes.h"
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
constexpr Index kLeastPart = 2048;
constexpr Index kPartsAThread = 2;
// A coefficient this close to a bound, relatively, differs from it by rounding alone.
constexpr double kSnap = 1e-14;

// Calls match(first, item) for each item, with the first one of the same hash that is_same(earlier,
// item) accepts. The items of one hash fall to one thread, which takes them in order.
template <class IsSame, class Match>
void match_items(std::span<const std::uint64_t> hashes, const IsSame& is_same, Team& team,
                 const Match& match) {
  constexpr Index kFree = -1;
  const Index count = std::ssize(hashes);
  const Index parts = std::clamp<Index>(count / kLeastPart, 1, kPartsAThread * team.threads());
  const auto lists = indices_by(count, parts, team, [&](Index item) {
    return static_cast<Index>(hashes[item] >> 48) * parts >> 16;
  });
  team.for_each(parts, [&](Index part) {
    std::vector<Index> table(std::bit_ceil(2 * lists[part].size() + 2), kFree);
    for (Index k = 0; const Index item : lists[part]) {
      team.check_now_and_then(k++);
      std::size_t slot = (hashes[item] ^ hashes[item] >> 32) & (table.size() - 1);
      while (table[slot] != kFree &&
             !(hashes[table[slot]] == hashes[item] && is_same(table[slot], item))) {
        slot = (slot + 1) & (table.size() - 1);
      }
      if (table[slot] == kFree) table[slot] = item;
      match(table[slot], item);
    }
  });
}

Array<std::uint64_t> hash_rows(const Matrix& data, std::span<const Index> rows, Index most_entries,
                               Team& team) {
  Array<std::uint64_t> hashes(rows.size());
  const double entries = std::min(data.entries_a_row(), static_cast<double>(most_entries));
  sweep({0, std::ssize(rows)}, 50 + 4 * entries, team, [&](Range piece) {
    for (Index t = piece.begin; t < piece.end; ++t)
      hashes[t] = hash_row(data, rows[t], most_entries);
  });
  return hashes;
}

// Random gaps, as an even stride would never meet two equal rows that stand side by side.
bool sample_has_repeats(const Matrix& data, std::span<const Index> rows, Team& team) {
  const auto count = static_cast<double>(rows.size());
  const auto gaps = static_cast<Index>(2 * std::sqrt(count) / kSampleFactor);
  std::vector<Index> sample;
  Random random;
  for (Index at = 0; at < std::ssize(rows); at += 1 + random.below(gaps))
    sample.push_back(rows[at]);
  std::atomic<Index> repeats{0};
  match_items(
      hash_rows(data, sample, kSampledEntries, team), [](Index, Index) { return true; }, team,
      [&](Index first, Index item) {
        if (first != item) ++repeats;
      });
  return repeats >= std::min(kLeastSampledRepeats, ceil_div(std::ssize(rows), kRowsPerRepeat));
}

// The bound on a coefficient for each unit of weight. Nu classification has no C, so the `largest`
// of its solution stands in.
double bound_of(const Machine& machine, double largest) {
  if (machine.kind == MachineKind::one_class) return 1;
  return machine.kind == MachineKind::nu_svc ? largest : machine.C;
}

}  // namespace

Array<Index> find_equal_rows(const Matrix& data, std::span<const Index> rows, Team& team) {
  if (!sample_has_repeats(data, rows, team)) return {};
  Array<Index> first_equal(data.rows);
  match_items(
      hash_rows(data, rows, data.columns, team),
      [&](Index s, Index t) { return are_equal(data, rows[s], rows[t]); }, team,
      [&](Index first, Index t) { first_equal[rows[t]] = rows[first]; });
  const Index repeats =
      count_where(std::ssize(rows), team, [&](Index t) { return first_equal[rows[t]] != rows[t]; });
  if (repeats * kRowsPerRepeat < std::ssize(rows)) return {};
  return first_equal;
}

MergedExamples::MergedExamples(Array<Example> examples, std::span<const Index> first_equal,
                               Team& team)
    : examples_(std::move(examples)), group_of_(examples_.size()) {
  const Index count = std::ssize(examples_);
  const auto key = [&](Index t) {
    return std::pair{first_equal[examples_[t].sample], examples_[t].target};
  };
  struct Total {
    CompensatedSum weight;
    double start = 0;
  };
  Array<Index> first_of(count);
  Array<Total> totals(count);  // of each group, under its first example
  match_items(
      array_of(count, team, [&](Index t) { return hash_entry(key(t).first, key(t).second); }),
      [&](Index s, Index t) { return key(s) == key(t); }, team,
      [&](Index first, Index t) {
        first_of[t] = first;
        if (first == t) totals[t] = {};
        totals[first].weight += examples_[t].weight;
        totals[first].start += examples_[t].start;
      });
  const Array<Index> firsts = indices_where(count, team, [&](Index t) { return first_of[t] == t; });
  merged_ = array_of(std::ssize(firsts), team, [&](Index group) {
    const Index t = firsts[group];
    group_of_[t] = group;
    return Example{examples_[t].sample, examples_[t].target, totals[t].weight.value(),
                   totals[t].start};
  });
  for_each_index(count, team, [&](Index t) {
    if (first_of[t] != t) group_of_[t] = group_of_[first_of[t]];
  });
}

Array<double> MergedExamples::coefficients_in(const Expansion& expansion, Team& team) const {
  Array<double> coefficients(merged_.size());
  team.for_each_piece({0, std::ssize(merged_)}, kPassGrain, [&](Range piece) {
    const Array<Index>& samples = expansion.samples;
    Index t = std::ranges::lower_bound(samples, merged_[piece.begin].sample) - samples.begin();
    for (Index group = piece.begin; group < piece.end; ++group) {
      const bool is_used = t < expansion.size() && samples[t] == merged_[group].sample;
      coefficients[group] = is_used ? expansion.weights[t++] : 0;
    }
  });
  return coefficients;
}

Expansion MergedExamples::spread(const Expansion& expansion, const Machine& machine,
                                 Team& team) const {
  const Index count = std::ssize(examples_);
  const Array<double> coefficients = coefficients_in(expansion, team);
  const auto size_of = [&](Index group) { return std::abs(coefficients[group]); };
  const double bound = bound_of(machine, largest_over(std::ssize(merged_), team, [&](Index group) {
                                  return size_of(group) / merged_[group].weight;
                                }));
  // Only in a group between its bounds does an example's part depend on those before it.
  const auto is_free = array_of(std::ssize(merged_), team, [&](Index group) -> std::uint8_t {
    return size_of(group) > 0 && (1 + kSnap) * size_of(group) < bound * merged_[group].weight;
  });
  Array<double> parts = array_of(count, team, [&](Index t) {
    return choose(size_of(group_of_[t]) > 0, bound * examples_[t].weight, 0);
  });
  auto left = array_of(std::ssize(merged_), team,
                       [&](Index group) { return CompensatedSum(size_of(group)); });
  const auto in_turn = indices_where(count, team, [&](Index t) { return is_free[group_of_[t]]; });
  for (Index k = 0; const Index t : in_turn) {
    team.check_now_and_then(k++);
    const double slack = kSnap * size_of(group_of_[t]);
    const double rest = left[group_of_[t]].value();
    if (rest + slack < parts[t]) parts[t] = rest;
    if (rest <= slack) parts[t] = 0;
    left[group_of_[t]] -= parts[t];
  }
  Expansion spread = expansion_of(count, team, [&](Index t) {
    return Term{examples_[t].sample, std::copysign(parts[t], coefficients[group_of_[t]])};
  });
  // The functions of all the pairs of classes are kept until the end.
  spread.samples.shrink_to_fit();
  spread.weights.shrink_to_fit();
  return spread;
}

}  // namespace widemargin
