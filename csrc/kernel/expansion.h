// A weighted sum of kernel functions.
#pragma once

#include <vector>

#include "base/index.h"

namespace widemargin {

// The function sum over t of weights[t] * K(samples[t], .). Samples are sorted and distinct.
struct Expansion {
  std::vector<Index> samples;
  std::vector<double> weights;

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

// Adds up the terms of each sample and drops zeros. The terms must be sorted by sample.
Expansion merge_sorted(const std::vector<Term>& terms);

// The same for terms in any order.
Expansion collect(std::vector<Term> terms);

Expansion difference(const Expansion& after, const Expansion& before);

}  // namespace widemargin
