#include "kernel/reuse/group_tables.h"

#include <algorithm>
#include <utility>

#include "kernel/reuse/stored_source.h"
#include "kernel/row_sums.h"

namespace widemargin {

std::unique_ptr<Source> GroupTables::tabulate(std::vector<Index> samples, Index split, Team& team) {
  split_ = split;
  table_.tabulate(std::move(samples), team);
  return make_stored_source(table_);
}

void GroupTables::fill_square(std::span<const Index> samples, double* const* rows,
                              Team& team) const {
  const Index count = std::ssize(samples);
  const auto first = samples.first(split_);
  const auto second = samples.subspan(split_);
  fill_own_block(first, rows, 0, team);
  if (!second.empty()) {
    const Range range{0, round_up(split_, simd::kPadding)};
    source_.columns<double>(first, team)->fill_rows(second, range, rows + split_, team);
    tiles_for<double>(team.isa()).mirror(rows, {split_, count}, {0, split_});
    fill_own_block(second, rows + split_, split_, team);
  }
  for (Index t = 0; t < count; ++t)
    std::fill(rows[t] + count, rows[t] + round_up(count, simd::kPadding), 0);
}

// rows[t][offset + p] = K(group[t], group[p])
void GroupTables::fill_own_block(std::span<const Index> group, double* const* rows, Index offset,
                                 Team& team) const {
  const Index count = std::ssize(group);
  const Index stride = round_up(count, simd::kPadding);
  const auto [found, is_new] = own_blocks_.try_emplace(group[0]);
  Buffer<double>& block = found->second;
  if (is_new) {
    block.reserve(count * stride);
    std::vector<double*> block_rows(count);
    for (Index t = 0; t < count; ++t) block_rows[t] = &block[t * stride];
    source_.fill_square(group, block_rows.data(), team);
    budget_ -= count * stride * Index{sizeof(double)};
  }
  for (Index t = 0; t < count; ++t) std::copy_n(&block[t * stride], count, rows[t] + offset);
  if (is_new && budget_ < 0) own_blocks_.erase(found);
}

}  // namespace widemargin
