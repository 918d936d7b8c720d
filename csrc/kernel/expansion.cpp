#include "kernel/expansion.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

namespace widemargin {
namespace {

constexpr Index kLeastRadixSort = 128;

// By sample. Every round sorts its moves, on one thread, and comparisons take five times as long.
void radix_sort(std::vector<Term>& terms) {
  constexpr int kBits = 9;
  const Index largest = std::ranges::max(terms, {}, &Term::sample).sample;
  std::vector<Term> sorted(terms.size());
  for (int shift = 0; largest >> shift > 0; shift += kBits) {
    const auto digit = [=](const Term& term) { return term.sample >> shift & ((1 << kBits) - 1); };
    std::array<Index, (1 << kBits) + 1> next{};
    for (const Term& term : terms) ++next[digit(term) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (const Term& term : terms) sorted[next[digit(term)]++] = term;
    terms.swap(sorted);
  }
}

}  // namespace

Expansion join(const std::vector<Expansion>& parts, Team& team) {
  return {join(parts, team, &Expansion::samples), join(parts, team, &Expansion::weights)};
}

Expansion merge_sorted(const std::vector<Term>& terms) {
  return expansion_of(std::ssize(terms), [&](const auto& add) {
    for (auto term = terms.begin(); term != terms.end();) {
      const Index sample = term->sample;
      double weight = 0;
      for (; term != terms.end() && term->sample == sample; ++term) weight += term->weight;
      add(sample, weight);
    }
  });
}

Expansion collect(std::vector<Term> terms) {
  if (std::ssize(terms) < kLeastRadixSort) {
    std::ranges::sort(terms, {}, &Term::sample);
  } else {
    radix_sort(terms);
  }
  return merge_sorted(terms);
}

Expansion difference(const Expansion& after, const Expansion& before, Team& team) {
  const auto sample_at = [](const Expansion& expansion, Index t) {
    return t < expansion.size() ? expansion.samples[t] : std::numeric_limits<Index>::max();
  };
  // Where `before` is cut, when `after` is cut at t.
  const auto cut = [&](Index t) {
    return std::ranges::lower_bound(before.samples, sample_at(after, t)) - before.samples.begin();
  };
  return concatenate({0, after.size()}, kPassGrain, team, [&](Range piece) {
    const Range other{piece.begin == 0 ? 0 : cut(piece.begin), cut(piece.end)};
    return expansion_of(piece.size() + other.size(), [&](const auto& add) {
      for (Index a = piece.begin, b = other.begin; a < piece.end || b < other.end;) {
        const Index sample = std::min(sample_at(after, a), sample_at(before, b));
        double weight = sample_at(after, a) == sample ? after.weights[a++] : 0;
        if (sample_at(before, b) == sample) weight -= before.weights[b++];
        add(sample, weight);
      }
    });
  });
}

}  // namespace widemargin
