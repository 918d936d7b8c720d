#include "base/row_hash.h"

#include <utility>

namespace widemargin {
namespace {

// Walks over the entries of a row that are not zero.
class Nonzeros {
 public:
  Nonzeros(const Matrix& data, Index row)
      : data_(data),
        row_(row),
        at_(data.is_sparse() ? data.row_start[row] : 0),
        end_(data.is_sparse() ? data.row_start[row + 1] : data.columns) {}

  // The next column and value, or a value of zero at the end.
  std::pair<Index, double> next() {
    for (; at_ < end_; ++at_) {
      const double value = data_.at(data_.is_sparse() ? at_ : data_.place_of(row_, at_));
      if (value == 0) continue;
      const Index at = at_++;
      return {data_.is_sparse() ? data_.column_of[at] : at, value};
    }
    return {0, 0};
  }

 private:
  const Matrix& data_;
  Index row_;
  Index at_;
  Index end_;
};

}  // namespace

std::uint64_t hash_row(const Matrix& data, Index row, Index most_entries) {
  Nonzeros entries(data, row);
  std::uint64_t hash = 0;
  for (Index count = 0; count < most_entries; ++count) {
    const auto [column, value] = entries.next();
    if (value == 0) break;
    hash += hash_entry(column, value);
  }
  return hash;
}

bool are_equal(const Matrix& data, Index one, Index other) {
  for (Nonzeros left(data, one), right(data, other);;) {
    const auto entry = left.next();
    if (entry != right.next()) return false;
    if (entry.second == 0) return true;
  }
}

}  // namespace widemargin
