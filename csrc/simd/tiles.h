// Tiles: kernel values of a few "terms" against a "panel" of samples, one sample a lane.
//
//   K(x, z) = link(scale * metric(x, z) + (bias(x) + bias(z)))
//
// A value is summed over the features in order, so it is the same bit for bit wherever x and z
// stand, and with x and z swapped.
#pragma once

#include <cstdint>

#include "base/index.h"

namespace widemargin::simd {

// A multiple of every panel width. Arrays that vector code walks are padded to it.
constexpr Index kPadding = 32;

// Terms are taken this many at a time: a multiple of every tile height, whose values fit in L1.
constexpr Index kTermChunk = 48;

enum class Metric : std::uint8_t { dot, squared_distance, manhattan, chi2 };
enum class Link : std::uint8_t { identity, power, exp2, tanh };

// Ends each switch over the two. It is not inline, so the vector units may call it.
[[noreturn]] void throw_unknown_formula();

// The distances go with Link::exp2 alone.
template <class T>
struct Formula {
  Metric metric;
  Link link;
  T scale;
  int degree;  // of Link::power
};

// Whether, under Metric::dot with Link::exp2, terms and panels come multiplied by sqrt(scale). That
// saves an operation on each value, and costs nothing where the inputs are rounded anyway.
template <class T>
constexpr bool kIsPrescaled = sizeof(T) == sizeof(float);

template <class T>
struct Entry {
  std::int32_t offset;  // feature * panel width
  T value;
};

// The arrays are padded with zeros to whole tiles. Mostly zero terms under Metric::dot may be
// compressed: tile t then holds entries [tile_start[t], tile_start[t + 1]), its terms interleaved.
// A tile is as slow as its longest term, so each chunk's terms are sorted by length.
template <class T>
struct Terms {
  Index count;
  const T* biases;
  const T* values;  // [term][feature], or null if compressed
  const Entry<T>* entries;
  const Index* tile_start;
  const std::uint8_t* place;  // of each sorted term, in its chunk
  // If set, only these `count` terms take part, and the list too is padded to whole tiles. The
  // values are then [feature][term], with `stride` between features. For Link::exp2 without
  // Metric::chi2.
  const std::int32_t* chosen = nullptr;
  Index stride = 0;
};

template <class T>
struct Panels {
  Index features;
  const T* values;  // [panel][feature][lane]
  const T* biases;
};

// Feature features[k] lies in [low[k], high[k]].
template <class T>
struct Box {
  Index count;
  const std::int32_t* features;
  const T* low;
  const T* high;
};

// Positions [begin, end) count samples in the panels, and are multiples of the panel width.
template <class T>
struct Tiles {
  Index height;  // terms in a tile
  Index width;   // samples in a panel

  // sums[p] += sum over t of weights[t] * K(t, p). The weights are padded like the terms.
  void (*accumulate)(const Formula<T>&, const Terms<T>&, const T* weights, const Panels<T>&,
                     Index begin, Index end, double* sums);

  // rows[t][p] = K(t, p), for the t-th term that takes part. If `seeded`, rows[t][p] holds a part
  // of the metric on entry.
  void (*fill_rows)(const Formula<T>&, const Terms<T>&, const Panels<T>&, Index begin, Index end,
                    T* const* rows, bool seeded);

  // sums[p] += weights[t] * rows[t][p] in float64, for one t after the other.
  void (*add_rows)(const T* const* rows, const double* weights, Index count, Index begin, Index end,
                   double* sums);

  // sums[t] += the distance from term t to a box, over the listed features alone: the sum of each
  // gap, or of its square. Terms are [feature][term], and `count` is a multiple of kPadding.
  void (*add_box_distances)(const Box<T>&, bool squares, const T* terms, Index stride, Index count,
                            T* sums);

  // Turns `width` rows of `features` values into a panel.
  void (*transpose)(const T* rows, Index features, T* panel);

  // rows[p][t] = rows[t][p], for t in `below` and p in `before`, which ends where that begins or
  // sooner.
  void (*mirror)(T* const* rows, Range below, Range before);
};

}  // namespace widemargin::simd
