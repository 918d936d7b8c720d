// Passes of a few cycles an index, spread across a team. Their pieces are of a fixed size, so no
// result depends on the number of threads. The functions that they take are called at once from
// several threads.
#pragma once

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "base/array.h"
#include "base/math.h"
#include "base/parallel.h"

namespace widemargin {

// Some 5 to 20 us of such work.
constexpr Index kPassGrain = 4096;

template <class Visit>
void for_each_index(Index count, Team& team, const Visit& visit) {
  const auto pass = [&](Range piece) {
    for (Index k = piece.begin; k < piece.end; ++k) visit(k);
  };
  count <= kPassGrain ? pass({0, count}) : team.for_each_piece({0, count}, kPassGrain, pass);
}

// make(0) ... make(count - 1).
template <class Make>
auto array_of(Index count, Team& team, const Make& make) {
  Array<decltype(make(count))> values(count);
  for_each_index(count, team, [&](Index k) { values[k] = make(k); });
  return values;
}

// Merges every term(k) into a Total that starts at zero.
template <class Total, class Term, class Merge>
Total fold_over(Index count, Team& team, const Term& term, const Merge& merge) {
  const auto part = [&](Range piece) {
    Total total{};
    for (Index k = piece.begin; k < piece.end; ++k) merge(total, term(k));
    return total;
  };
  return reduce({0, count}, kPassGrain, team, part, merge);
}

template <class Sum = double, class Term>
Sum sum_over(Index count, Team& team, const Term& term) {
  return fold_over<Sum>(count, team, term, kAdd);
}

// Or zero, if that is larger.
template <class Term>
double largest_over(Index count, Team& team, const Term& term) {
  return fold_over<double>(count, team, term, kKeepLarger);
}

template <class Holds>
Index count_where(Index count, Team& team, const Holds& holds) {
  return sum_over<Index>(count, team, [&](Index k) { return holds(k) ? 1 : 0; });
}

// In rising order. The test is often hard to predict, so nothing here branches on it.
template <class Holds>
Array<Index> indices_where(Index count, Team& team, const Holds& holds) {
  return concatenate({0, count}, kPassGrain, team, [&](Range piece) {
    Array<Index> found(piece.size());
    Index length = 0;
    for (Index k = piece.begin; k < piece.end; ++k) {
      found[length] = k;
      length += holds(k) ? 1 : 0;
    }
    found.resize(length);
    return found;
  });
}

// For each of `lists`, the indices that list_of() gives to it, in rising order. A counting sort.
template <class ListOf>
std::vector<Array<Index>> indices_by(Index count, Index lists, Team& team, const ListOf& list_of) {
  constexpr Index kLeastRun = 16;  // on average, of one list in one piece
  const Index grain = std::max(kPassGrain, kLeastRun * lists);
  auto places = parts_of({0, count}, grain, team, [&](Range piece) {
    std::vector<Index> counts(lists);
    for (Index k = piece.begin; k < piece.end; ++k) ++counts[list_of(k)];
    return counts;
  });
  std::vector<Array<Index>> found(lists);
  for (Index list = 0; list < lists; ++list) {
    Index length = 0;
    for (std::vector<Index>& own : places) length += std::exchange(own[list], length);
    found[list].resize(length);
  }
  team.for_each_piece({0, count}, grain, [&](Range piece) {
    std::vector<Index>& next = places[piece.begin / grain];
    for (Index k = piece.begin; k < piece.end; ++k) {
      const Index list = list_of(k);
      found[list][next[list]++] = k;
    }
  });
  return found;
}

// For how many of 0 ... count - 1 it holds, where those come first. With it, a piece finds its
// place in a second list.
template <class Holds>
Index count_leading(Index count, const Holds& holds) {
  const auto all = std::views::iota(Index{0}, count);
  return static_cast<Index>(std::ranges::partition_point(all, holds) - all.begin());
}

}  // namespace widemargin
