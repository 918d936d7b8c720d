// A weighted sum of kernel functions.
#pragma once

#include <vector>

#include "base/array.h"
#include "base/index.h"
#include "base/passes.h"

namespace widemargin {

// The function sum over t of weights[t] * K(samples[t], .). Samples are sorted and distinct.
struct Expansion {
  Array<Index> samples;
  Array<double> weights;

  [[nodiscard]] Index size() const { return std::ssize(samples); }

  // The sum over t of weights[t] * by_sample[samples[t]].
  [[nodiscard]] double sum_of(const std::vector<double>& by_sample) const {
    double sum = 0;
    for (Index t = 0; t < size(); ++t) sum += weights[t] * by_sample[samples[t]];
    return sum;
  }
};

struct Term {
  Index sample;
  double weight;
};

// Each part's samples lie past those of the last.
Expansion join(const std::vector<Expansion>& parts, Team& team);

// An expansion of the terms that list(add) gives to add(sample, weight): at most `most`, for rising
// samples. Zeros are dropped without a branch, which would be hard to predict.
template <class List>
Expansion expansion_of(Index most, const List& list) {
  Expansion expansion{Array<Index>(most), Array<double>(most)};
  Index count = 0;
  list([&](Index sample, double weight) {
    expansion.samples[count] = sample;
    expansion.weights[count] = weight;
    count += weight != 0 ? 1 : 0;
  });
  expansion.samples.resize(count);
  expansion.weights.resize(count);
  return expansion;
}

// The same for the terms term_at(0) ... term_at(count - 1).
template <class TermAt>
Expansion expansion_of(Index count, Team& team, const TermAt& term_at) {
  return concatenate({0, count}, kPassGrain, team, [&](Range piece) {
    return expansion_of(piece.size(), [&](const auto& add) {
      for (Index k = piece.begin; k < piece.end; ++k) {
        const Term term = term_at(k);
        add(term.sample, term.weight);
      }
    });
  });
}

// Adds up the terms of each sample and drops zeros. The terms must be sorted by sample.
Expansion merge_sorted(const std::vector<Term>& terms);

// The same for terms in any order.
Expansion collect(std::vector<Term> terms);

Expansion difference(const Expansion& after, const Expansion& before, Team& team);

}  // namespace widemargin
