// The positions of the few least keys, in linear time. Whether a key makes the list is hard to
// predict, so nothing here branches on it.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/index.h"
#include "base/parallel.h"

namespace widemargin::qp {

struct Ranked {
  double key;
  Index position;
};

// Moves the entries whose keys pass to the front, and returns how many they are.
template <class Passes>
std::size_t bring_to_front(std::span<Ranked> entries, const Passes& passes) {
  std::size_t front = 0;
  for (Ranked& entry : entries) {
    const Ranked moved = entry;
    entry = entries[front];
    entries[front] = moved;
    front += passes(moved.key) ? 1 : 0;
  }
  return front;
}

// Quickselect: moves the `count` least to the front.
inline void bring_least_to_front(std::span<Ranked> entries, std::size_t count) {
  while (count > 0 && count < entries.size()) {
    const auto [low, high] = std::minmax(entries.front().key, entries.back().key);
    const double pivot = std::clamp(entries[entries.size() / 2].key, low, high);
    std::size_t front = bring_to_front(entries, [pivot](double key) { return key < pivot; });
    if (front == 0) {
      front = bring_to_front(entries, [pivot](double key) { return key == pivot; });
      if (count <= front) return;
    }
    entries = count <= front ? entries.first(front) : entries.subspan(front);
    if (count > front) count -= front;
  }
}

// The `count` least keys under `bar`. The bar drops each time the list has doubled.
template <class Key>
std::vector<Ranked> shortlist(Range range, Index count, double bar, const Key& key_of) {
  constexpr Index kRun = 32;  // positions between two looks at the length
  std::vector<Ranked> list(std::min(2 * count, range.size()) + kRun);
  Index length = 0;
  const auto trim = [&] {
    bring_least_to_front(std::span(list).first(length), count);
    length = std::min(length, count);
  };
  for (Index first = range.begin; first < range.end && count > 0; first += kRun) {
    const Index last = std::min(first + kRun, range.end);
    for (Index p = first; p < last; ++p) {
      const double key = key_of(p);
      list[length] = {key, p};
      length += key < bar ? 1 : 0;
    }
    if (length < 2 * count) continue;
    trim();
    bar = std::ranges::max(std::span(list).first(count), {}, &Ranked::key).key;
  }
  trim();
  list.resize(length);
  return list;
}

// The same for [0, end), on a team. A sample gives a bar that only a few more than `count` pass, so
// that the pieces have little to keep.
template <class Key>
std::vector<Ranked> shortlist(Index end, Index count, double bar, Team& team, const Key& key_of) {
  constexpr Index kGrain = 4096;
  if (end < 4 * kGrain) return shortlist({0, end}, count, bar, key_of);
  constexpr Index kSampleStride = 32;
  constexpr Index kLine = 8;  // neighbours in a cache line, which are sampled together
  const Index sampled = count * 5 / (4 * kSampleStride) + 8;
  const std::vector<Ranked> sample =
      shortlist({0, end / (kSampleStride * kLine) * kLine}, sampled, bar,
                [&](Index k) { return key_of(k / kLine * kLine * kSampleStride + k % kLine); });
  const auto under = [&](double limit) {
    return concatenate({0, end}, kGrain, team,
                       [&](Range piece) { return shortlist(piece, count, limit, key_of); });
  };
  std::vector<Ranked> list;
  if (std::ssize(sample) == sampled) list = under(std::ranges::max(sample, {}, &Ranked::key).key);
  if (std::ssize(list) < count) list = under(bar);
  bring_least_to_front(list, count);
  list.resize(std::min(std::ssize(list), count));
  return list;
}

}  // namespace widemargin::qp
