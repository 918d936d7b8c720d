// The rare columns of wide sparse data, as an inverted index: for each column, who has it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/matrix.h"
#include "kernel/native/column_set.h"
#include "kernel/native/embedding.h"

namespace widemargin {

template <class T>
class RareIndex {
 public:
  // Indexes `samples` of the embedding's own rows by their positions in that list.
  RareIndex(const Embedding& embedding, std::span<const Index> samples, Team& team);

  // out[p] = the rare columns' part of the metric between a row of `matrix` and position p.
  void measure(const Matrix& matrix, Index row, Range range, T* out) const;

 private:
  struct Posting {
    std::int32_t position;
    T value;
  };

  template <class Term>
  void add_shared(const Matrix& matrix, Index row, Range range, T* out, const Term& term) const;
  template <class Distance>
  void measure_distance(const Matrix& matrix, Index row, Range range, T* out,
                        const Distance& distance) const;

  const Embedding* embedding_;
  std::vector<Index> samples_;
  ColumnSet columns_;                // the rare ones that some position has
  std::vector<Index> list_start_;    // by their place in that set
  Buffer<Posting> postings_;         // by position within a column
  std::vector<double> from_origin_;  // by position: the rare part of the distance to zero
};

}  // namespace widemargin
