#include "kernel/reuse/row_store.h"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "simd/tiles.h"

namespace widemargin {
namespace {

// An odd multiple of the padding keeps the rows from competing for the same cache sets.
Index stride_for(Index samples) { return round_up(samples, simd::kPadding) | simd::kPadding; }

}  // namespace

template <class T>
double RowStore<T>::bytes_for(Index samples) {
  return static_cast<double>(samples) * static_cast<double>(stride_for(samples)) * sizeof(T);
}

template <class T>
void RowStore<T>::lay_out(std::vector<Index> samples, Index capacity) {
  samples_ = std::move(samples);
  place_.resize(std::max<Index>(std::ssize(place_), std::ranges::max(samples_) + 1));
  for (Index place = 0; place < std::ssize(samples_); ++place) place_[samples_[place]] = place;
  stride_ = stride_for(std::ssize(samples_));
  capacity_ = capacity;
  values_.reserve(capacity_ * stride_);
  rows_.assign(samples_.size(), nullptr);
  taken_ = 0;
}

template <class T>
void RowStore<T>::tabulate(std::vector<Index> samples, Team& team) {
  const Index count = std::ssize(samples);
  lay_out(std::move(samples), count);
  columns_.reset();
  for (T*& row : rows_) row = values_.data() + taken_++ * stride_;
  source_.fill_square(samples_, rows_.data(), team);
}

// Reading past the end of a row is harmless, but for the last few, which are copied.
template <class T>
void RowStore<T>::adopt(const T* matrix, Index count) {
  const Index copied = std::min(count, ceil_div(simd::kPadding, count));
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  lay_out(std::move(all), copied);
  columns_.reset();
  capacity_ = count;
  std::fill_n(values_.data(), copied * stride_, T{0});
  for (Index row = 0; row < count; ++row) {
    rows_[row] = const_cast<T*>(matrix + row * count);  // a complete store is only read
    if (row < count - copied) continue;
    T* copy = values_.data() + taken_++ * stride_;
    std::copy_n(std::exchange(rows_[row], copy), count, copy);
  }
}

template <class T>
void RowStore<T>::reserve(std::vector<Index> samples, Index budget_bytes, Team& team) {
  const Index row_bytes = stride_for(std::ssize(samples)) * Index{sizeof(T)};
  Index capacity = std::min(budget_bytes / row_bytes, std::ssize(samples));
  while (capacity > 0 && !has_room_to_cache(capacity * row_bytes)) capacity /= 2;
  lay_out(std::move(samples), capacity);
  stages_.assign(samples_.size(), Stage::unknown);
  columns_ = source_.columns<T>(samples_, team);
}

template <class T>
void RowStore<T>::fetch(std::span<const Index> samples, Team& team) {
  if (is_complete()) return;
  // A thread computes the rows that it has claimed before it waits for another's.
  for (;;) {
    std::vector<Index> claimed;
    bool awaited = false;
    std::unique_lock lock(mutex_);
    for (const Index sample : samples) {
      const Index place = place_[sample];
      if (rows_[place] == nullptr && taken_ < capacity_)
        rows_[place] = values_.data() + taken_++ * stride_;
      if (rows_[place] == nullptr || stages_[place] == Stage::known) continue;
      awaited = true;
      if (stages_[place] == Stage::claimed) continue;
      claimed.push_back(sample);
    }
    if (!awaited) return;
    std::erase_if(claimed, [this](Index sample) {  // a sample may be listed twice
      return std::exchange(stages_[place_[sample]], Stage::claimed) == Stage::claimed;
    });
    lock.unlock();
    if (claimed.empty()) std::this_thread::yield();
    claimed.empty() ? team.check() : compute(claimed, team);
  }
}

template <class T>
void RowStore<T>::compute(std::span<const Index> claimed, Team& team) {
  const auto mark = [&](Stage stage) {
    const std::scoped_lock lock(mutex_);
    for (const Index sample : claimed) stages_[place_[sample]] = stage;
  };
  try {
    team.check();
    std::vector<T*> rows(claimed.size());
    std::ranges::transform(claimed, rows.begin(), [this](Index s) { return rows_[place_[s]]; });
    columns_->fill_rows(claimed, {0, round_up(std::ssize(samples_), simd::kPadding)}, rows.data(),
                        team);
  } catch (...) {
    mark(Stage::unknown);
    throw;
  }
  mark(Stage::known);
}

template class RowStore<float>;
template class RowStore<double>;

}  // namespace widemargin
