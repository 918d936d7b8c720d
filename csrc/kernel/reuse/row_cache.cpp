#include "kernel/reuse/row_cache.h"

#include <algorithm>
#include <new>
#include <utility>

#include "kernel/row_sums.h"

namespace widemargin {
namespace {

// One tile of rows is held even if the budget is smaller.
constexpr Index kLeastRows = 12;
// Bounds the allocation between two polls.
constexpr Index kMostBatchValues = Index{1} << 24;
// The cache asks whether there is memory each time that it has grown by this many values.
constexpr Index kGrowthStep = Index{1} << 21;

}  // namespace

template <class T>
void RowCache<T>::swap(std::span<const Swap> swaps, Team& team) {
  columns_->swap(swaps, team);
  std::vector<Row*> rows;
  for (Row& row : rows_) rows.push_back(&row);
  sweep({0, std::ssize(rows)}, 4 * static_cast<double>(swaps.size()), team, [&](Range piece) {
    for (Row* row : std::span(rows).subspan(piece.begin, piece.size())) {
      T* values = row->values.data();
      for (const auto [front, back] : swaps) {
        if (back >= row->valid) {
          row->valid = std::min(row->valid, front / simd::kPadding * simd::kPadding);
          break;
        }
        std::swap(values[front], values[back]);
      }
    }
  });
}

template <class T>
void RowCache<T>::accumulate(std::span<const Index> samples, std::span<const double> weights,
                             Range range, double* sums, Team& team) {
  const Index shortest = columns_->shortest_row();
  const Range wanted = shortest > 0 ? Range{0, std::max(shortest, range.end)} : range;
  for (Index first = 0, size = 0; first < std::ssize(samples); first += size) {
    const Index left = std::ssize(samples) - first;
    confirm_budget(std::min(left * wanted.end, kMostBatchValues));
    const Index batch = std::max(kLeastRows, std::min(budget_ / 2, kMostBatchValues) / wanted.end);
    const std::vector<Row*> rows =
        fetch(samples.subspan(first, std::min(batch, left)), wanted, team);
    size = std::ssize(rows);
    std::vector<const T*> values(size);
    std::ranges::transform(rows, values.begin(), [](Row* row) { return row->values.data(); });
    add_rows<T>(values.data(), weights.subspan(first, size), range, sums, team);
  }
}

template <class T>
const T* RowCache<T>::known_row(Index sample, Index end) const {
  const auto found = row_of_.find(sample);
  const bool known = found != row_of_.end() && found->second->valid >= end;
  return known ? found->second->values.data() : nullptr;
}

// Lowers the budget unless there is memory for `more` values.
template <class T>
void RowCache<T>::confirm_budget(Index more) {
  const Index wanted = std::min(held_ + more, budget_);
  if (wanted <= std::max(confirmed_, kGrowthStep)) return;
  Index growth = wanted - held_ + kGrowthStep;
  while (growth > 0 && !has_room_to_cache(growth * Index{sizeof(T)})) growth /= 2;
  confirmed_ = held_ + growth;
  if (confirmed_ < wanted) budget_ = confirmed_;
}

// The rows of `samples`, complete on `range`. Another thread may have taken the memory that was
// confirmed; the cache then starts afresh with half of what it had, and returns no rows.
template <class T>
auto RowCache<T>::fetch(std::span<const Index> samples, Range range, Team& team)
    -> std::vector<Row*> {
  try {
    std::vector<Row*> rows = claim(samples, range.end);
    lengthen(rows, range.end, team);
    complete(rows, range, team);
    return rows;
  } catch (const std::bad_alloc&) {
    if (budget_ < kLeastRows * range.end) throw;
    budget_ = std::min(budget_, held_) / 2;
    evictions_ += std::ssize(rows_);
    row_of_.clear();
    rows_.clear();
    held_ = 0;
    return {};
  }
}

// The rows of `samples`, each counted in the budget at `length` values or more.
template <class T>
auto RowCache<T>::claim(std::span<const Index> samples, Index length) -> std::vector<Row*> {
  std::vector<Row*> claimed;
  for (const Index sample : samples) {
    const auto found = row_of_.find(sample);
    if (found == row_of_.end()) {
      rows_.emplace_front().sample = sample;
      row_of_.emplace(sample, rows_.begin());
    } else {
      rows_.splice(rows_.begin(), rows_, found->second);
    }
    claimed.push_back(&rows_.front());
    held_ += std::max<Index>(length - rows_.front().values.capacity(), 0);
  }
  while (held_ > budget_ && rows_.size() > claimed.size()) {
    held_ -= rows_.back().values.capacity();
    row_of_.erase(rows_.back().sample);
    rows_.pop_back();
    ++evictions_;
  }
  return claimed;
}

// Memory is taken on this thread alone, where running out of it does not stop the team.
template <class T>
void RowCache<T>::lengthen(std::span<Row* const> rows, Index length, Team& team) {
  std::vector<std::pair<Row*, Buffer<T>>> moving;  // with their old values
  for (Row* row : rows) {
    if (row->values.capacity() >= length) continue;
    Buffer<T> old = std::exchange(row->values, Buffer<T>(length));
    if (row->valid > 0) moving.emplace_back(row, std::move(old));
  }
  constexpr Index kRowsInTask = 8;  // each copy faults in fresh pages
  team.for_each_piece({0, std::ssize(moving)}, kRowsInTask, [&](Range piece) {
    for (const auto& [row, old] : std::span(moving).subspan(piece.begin, piece.size()))
      std::copy_n(old.data(), row->valid, row->values.data());
  });
}

// Computes what the rows lack of `range`; those that lack the same part go together.
template <class T>
void RowCache<T>::complete(std::vector<Row*> rows, Range range, Team& team) {
  std::erase_if(rows, [&](Row* row) { return row->valid >= range.end; });
  const auto start_of = [&](Row* row) { return std::max(row->valid, range.begin); };
  std::ranges::sort(rows, {}, start_of);
  for (auto next = rows.begin(); next != rows.end();) {
    const Index start = start_of(*next);
    std::vector<Index> samples;
    std::vector<T*> values;
    for (; next != rows.end() && start_of(*next) == start; ++next) {
      samples.push_back((*next)->sample);
      values.push_back((*next)->values.data());
      if ((*next)->valid == start) (*next)->valid = range.end;
    }
    columns_->fill_rows(samples, {start, range.end}, values.data(), team);
  }
}

template class RowCache<float>;
template class RowCache<double>;

}  // namespace widemargin
