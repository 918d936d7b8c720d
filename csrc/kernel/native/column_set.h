// A set of columns that numbers its members, at two bits a column. Where a table by column would
// miss the cache at every entry of a wide row, this stays in it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/matrix.h"

namespace widemargin {

class ColumnSet {
 public:
  struct Entry {
    Index place;  // of its column among the members
    double value;
  };

  ColumnSet() = default;
  explicit ColumnSet(Index columns) : words_(columns / kBits + 1) {}

  void insert(Index column) { words_[word(column)].members |= bit(column); }
  void erase(Index column) { words_[word(column)].members &= ~bit(column); }

  // Call this after the last change. It returns the number of members.
  Index number() {
    std::uint32_t total = 0;
    for (Word& each : words_) {
      each.before = total;
      total += count(each.members);
    }
    return total;
  }

  // Any column may be asked for.
  [[nodiscard]] bool contains(Index column) const {
    return word(column) < words_.size() &&
           (words_[word(column)].members >> column % kBits & 1) != 0;
  }

  // Calls visit(entries) for a row's non-zero entries that lie in the set, from left to right.
  template <class Visit>
  void for_each_batch(const Matrix& matrix, Index row, const Visit& visit) const {
    std::array<Entry, kBatch> batch;
    Entry* end = batch.data();
    const auto flush = [&](std::span<Entry> entries) {
      for (Entry& entry : entries) entry.place = place_of(entry.place);
      visit(entries);
    };
    // Members and others alternate unpredictably, so all are written and only members are counted.
    // Until the flush, an entry's place is its column.
    matrix.for_each_entry(row, [&](Index column, double x) {
      *end = {column, x};
      end += static_cast<int>(contains(column)) & static_cast<int>(x != 0);
      if (end == batch.data() + kBatch) [[unlikely]]
        flush({batch.data(), std::exchange(end, batch.data())});
    });
    flush({batch.data(), end});
  }

 private:
  static constexpr std::size_t kBits = 32;
  static constexpr std::size_t kBatch = 256;

  struct Word {
    std::uint32_t members;
    std::uint32_t before;
  };

  static std::size_t word(std::size_t column) { return column / kBits; }
  static std::uint32_t bit(std::size_t column) { return std::uint32_t{1} << column % kBits; }
  // std::popcount is a call into a library where the baseline instruction set lacks it.
  static std::uint32_t count(std::uint32_t bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
  }

  [[nodiscard]] Index place_of(Index member) const {
    const Word& own = words_[word(member)];
    return Index{own.before} + count(own.members & (bit(member) - 1));
  }

  std::vector<Word> words_;
};

}  // namespace widemargin
