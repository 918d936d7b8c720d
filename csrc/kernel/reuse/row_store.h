// Rows of K over one list of samples, for several problems to share.
//
// Unlike a RowCache, it never evicts and never reorders, so threads read its rows in place. First
// come, first kept: the rows that many problems want tend to come early.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "kernel/source.h"

namespace widemargin {

template <class T>
class RowStore {
 public:
  // The source must outlive the store.
  explicit RowStore(const Source& source) : source_(source) {}

  // What all the rows of so many samples take.
  static double bytes_for(Index samples);

  // Each of these two starts afresh on `samples`. The first computes every row now, by symmetry.
  // The second computes them on demand, as many as the budget and the memory allow.
  void tabulate(std::vector<Index> samples, Team& team);
  void reserve(std::vector<Index> samples, Index budget_bytes, Team& team);

  // Or it takes the rows of a square matrix where they lie, which must outlive the store.
  void adopt(const T* matrix, Index count);

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] std::span<const Index> samples() const { return samples_; }  // by place
  [[nodiscard]] bool is_complete() const { return columns_ == nullptr; }
  [[nodiscard]] bool has_room_for_all() const { return capacity_ == std::ssize(samples_); }
  [[nodiscard]] Index bytes() const { return capacity_ * stride_ * Index{sizeof(T)}; }
  // Where a sample's value stands in each row. A row may be read up to a multiple of
  // simd::kPadding.
  [[nodiscard]] Index place_of(Index sample) const { return place_[sample]; }

  // Computes those of the samples' rows that there is room for. Threads may call it at once.
  void fetch(std::span<const Index> samples, Team& team);
  // Of a sample that has been fetched; null if there was no room.
  [[nodiscard]] const T* row_of(Index sample) const { return rows_[place_[sample]]; }

 private:
  enum class Stage : std::uint8_t { unknown, claimed, known };

  void lay_out(std::vector<Index> samples, Index capacity);
  void compute(std::span<const Index> claimed, Team& team);

  const Source& source_;
  std::vector<Index> samples_;
  std::vector<Index> place_;             // by sample
  std::unique_ptr<Columns<T>> columns_;  // for rows on demand
  Index stride_ = 0;
  Index capacity_ = 0;  // in rows
  Buffer<T> values_;
  std::mutex mutex_;  // guards the rest
  Index taken_ = 0;
  std::vector<T*> rows_;  // by place
  std::vector<Stage> stages_;
};

}  // namespace widemargin
