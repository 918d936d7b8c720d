// The block of all pairs of rows that many fits share. It holds a kernel's base, the metric before
// its link, so one block serves every gamma, degree and coef0, and any subset of the rows.
//
//   kernel              base
//   linear, rbf         the dot products of centred rows
//   poly, sigmoid       the dot products
//   laplacian; chi2     the sum in the exponent
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/matrix.h"
#include "base/team.h"
#include "kernel/source.h"

namespace widemargin {

class KernelBlock {
 public:
  // `order` lists every row once. Rows that are used together are read faster if they stand
  // together in it. `data` must outlive the block.
  KernelBlock(const Matrix& data, std::span<const Index> order, KernelKind kind, Team& team);

  // For data whose row k is rows[k] of the block's own. A kernel that has another base, or that
  // would lose digits by this one, is computed as usual. The block must outlive the sources, and so
  // must the factory.
  [[nodiscard]] SourceFactory factory(std::span<const Index> rows) const;

 private:
  class BlockSource;
  class BlockColumns;

  [[nodiscard]] bool serves(const Kernel& kernel, SourceNeeds needs) const;

  KernelFormula formula_;
  std::vector<Index> order_;
  std::vector<Index> place_;  // of each row, in that order
  Index stride_;
  Buffer<double> values_;
  std::vector<double> sizes_;  // by place; see KernelFormula
  double largest_size_ = 0;
  double sum_error_;
  std::unique_ptr<Source> source_;  // which gave the values, and knows the centre
};

}  // namespace widemargin
