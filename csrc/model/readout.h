// From rows' decision values to what the caller asked for: classes, votes or probabilities.
#pragma once

#include <cstdint>

#include "base/index.h"
#include "base/team.h"

namespace widemargin {

// Keeps the coupling's equations regular, and every log loss finite.
constexpr double kLeastPairProbability = 1e-7;
// Keeps the logarithm finite for every class that has weight.
constexpr double kLeastProbability = 1e-300;

enum class ReadoutKind : std::uint8_t {
  scores,       // the decision values themselves
  winner,       // of one-vs-one pairs: the index of the class with the most votes
  one_vs_rest,  // of pairs: each class's votes, plus a fraction that breaks ties
  coupled,      // of pairs: class probabilities
  normalised,   // of one-vs-rest functions: class probabilities
};

// Pairs come in the order (0, 1), (0, 2) ... (1, 2) ..., with the first class positive; but of only
// two classes, class 1 is positive. Several functions of two classes are independent labels, and
// the probability of each is that of its positive side.
struct Readout {
  ReadoutKind kind = ReadoutKind::scores;
  Index functions = 0;
  Index classes = 0;
  // For `winner`: each class's place in a list. The earlier wins a tied vote, and the later a score
  // of zero.
  const Index* rank = nullptr;
  // For probabilities: P(a function's positive side) = 1 / (1 + exp(slope f + offset)).
  const double* slopes = nullptr;
  const double* offsets = nullptr;
  const std::uint8_t* present = nullptr;  // by class; one without weight has probability 0

  // The number of values that a row gets.
  [[nodiscard]] Index width() const;

  // out[row][width], from scores[row][function]. Throws std::invalid_argument if a score is not
  // finite.
  void apply(const double* scores, Index rows, double* out, Team& team) const;

  // The same for many rows, spread across the team.
  void apply_in_parallel(const double* scores, Index rows, double* out, Team& team) const;
};

// Calls visit(function, positive class, negative class) for each pair.
template <class Visit>
void for_each_pair(Index classes, const Visit& visit) {
  if (classes == 2) return visit(Index{0}, Index{1}, Index{0});
  Index function = 0;
  for (Index first = 0; first < classes; ++first) {
    for (Index second = first + 1; second < classes; ++second) visit(function++, first, second);
  }
}

}  // namespace widemargin
