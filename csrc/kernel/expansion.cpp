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

Expansion merge_sorted(const std::vector<Term>& terms) {
  Expansion expansion{std::vector<Index>(terms.size()), std::vector<double>(terms.size())};
  std::size_t count = 0;
  for (auto term = terms.begin(); term != terms.end();) {
    const Index sample = term->sample;
    double weight = 0;
    for (; term != terms.end() && term->sample == sample; ++term) weight += term->weight;
    expansion.samples[count] = sample;
    expansion.weights[count] = weight;
    count += weight != 0 ? 1 : 0;
  }
  expansion.samples.resize(count);
  expansion.weights.resize(count);
  return expansion;
}

Expansion collect(std::vector<Term> terms) {
  if (std::ssize(terms) < kLeastRadixSort) {
    std::ranges::sort(terms, {}, &Term::sample);
  } else {
    radix_sort(terms);
  }
  return merge_sorted(terms);
}

Expansion difference(const Expansion& after, const Expansion& before) {
  Expansion change;
  change.samples.reserve(after.size());
  change.weights.reserve(after.size());
  Index a = 0;
  Index b = 0;
  const auto sample_at = [](const Expansion& expansion, Index t) {
    return t < expansion.size() ? expansion.samples[t] : std::numeric_limits<Index>::max();
  };
  while (a < after.size() || b < before.size()) {
    const Index sample = std::min(sample_at(after, a), sample_at(before, b));
    double weight = sample_at(after, a) == sample ? after.weights[a++] : 0;
    if (sample_at(before, b) == sample) weight -= before.weights[b++];
    if (weight == 0) continue;
    change.samples.push_back(sample);
    change.weights.push_back(weight);
  }
  return change;
}

}  // namespace widemargin
