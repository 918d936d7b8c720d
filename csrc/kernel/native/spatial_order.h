// An order of the rows in which neighbours in the list are neighbours in space.
//
// A k-d tree is grown on a sample of the rows, each node splitting its most varied feature at the
// mean, which also separates the values of an indicator. Rows are ordered by their leaves.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernel/native/embedding.h"

namespace widemargin {

class SpatialOrder {
 public:
  // For `samples` of the embedding's own rows.
  SpatialOrder(const Embedding& embedding, std::span<const Index> samples, Team& team);

  // The places in `samples`, which are among those given above, in spatial order.
  [[nodiscard]] std::vector<Index> sort(std::span<const Index> samples, Team& team) const;

 private:
  std::vector<std::int32_t> leaf_of_;  // by row
  Index leaves_;                       // more than any leaf's number
};

}  // namespace widemargin
