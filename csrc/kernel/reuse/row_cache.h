// Keeps recently used rows of K, for kernels whose values are dear. It knows nothing of kernels.
//
// A row is valid on a prefix of the positions, which is where the active variables stand. Sums are
// taken over whole rows in the order asked for, so no result depends on the budget. Where memory
// runs short, the budget falls to what can be had.
#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "base/buffer.h"
#include "kernel/source.h"

namespace widemargin {

template <class T>
class RowCache final : public Columns<T> {
 public:
  // `evictions` is raised by one for each row that the budget forces out.
  RowCache(std::unique_ptr<Columns<T>> columns, Index budget_bytes, Index& evictions)
      : columns_(std::move(columns)),
        budget_(budget_bytes / static_cast<Index>(sizeof(T))),
        evictions_(evictions) {}

  void swap(std::span<const Swap> swaps, Team& team) override;
  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    columns_->fill_rows(samples, range, rows, team);
  }
  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override;
  [[nodiscard]] const T* known_row(Index sample, Index end) const override;

 private:
  struct Row {
    Index sample = 0;
    Index valid = 0;
    Buffer<T> values;
  };
  using RowList = std::list<Row>;

  void confirm_budget(Index more);
  std::vector<Row*> fetch(std::span<const Index> samples, Range range, Team& team);
  std::vector<Row*> claim(std::span<const Index> samples, Index length);
  static void lengthen(std::span<Row* const> rows, Index length, Team& team);
  void complete(std::vector<Row*> rows, Range range, Team& team);

  std::unique_ptr<Columns<T>> columns_;
  Index budget_;         // in values
  Index confirmed_ = 0;  // the part of it that memory was found for
  Index held_ = 0;
  Index& evictions_;
  RowList rows_;  // most recently used first
  std::unordered_map<Index, typename RowList::iterator> row_of_;
};

}  // namespace widemargin
