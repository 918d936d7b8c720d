// Tables of K for one pair of groups of samples after another, as the pairs of many small classes
// want. A group's block against itself is the same in all its tables, so it is kept.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "kernel/reuse/row_store.h"
#include "kernel/source.h"

namespace widemargin {

class GroupTables final : private SourceProxy {
 public:
  // The source must outlive this. The budget is for the blocks that are kept.
  GroupTables(const Source& source, Index budget_bytes)
      : SourceProxy(source), source_(source), budget_(budget_bytes) {}

  // The first `split` samples are one group, and any others are a second. The source that is
  // returned serves them until the next call.
  std::unique_ptr<Source> tabulate(std::vector<Index> samples, Index split, Team& team);

 private:
  using SourceProxy::fill_square;
  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) const override;
  void fill_own_block(std::span<const Index> group, double* const* rows, Index offset,
                      Team& team) const;

  const Source& source_;
  Index split_ = 0;
  RowStore<double> table_{*this};
  mutable Index budget_;
  mutable std::map<Index, Buffer<double>> own_blocks_;  // by a group's first sample
};

}  // namespace widemargin
