// Aligned, uninitialised storage for the arrays that vector code walks.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "base/index.h"

namespace widemargin {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

struct AlignedDelete {
  void* allocation = nullptr;  // which the aligned memory lies in
  void operator()(void* memory) const;
};
using AlignedMemory = std::unique_ptr<void, AlignedDelete>;

// Aligned to a cache line at least. Throws std::bad_alloc.
AlignedMemory allocate_aligned(std::size_t bytes);

// Whether a cache could take this much more, and leave enough for the rest of a fit.
bool has_room_to_cache(Index bytes);

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }

  // Small pages overflow the TLB from about a quarter of a huge one, so that much gets a whole one.
  static Buffer for_scattered_reads(Index size) {
    constexpr auto kPageValues = static_cast<Index>(kHugePage / sizeof(T));
    return Buffer(4 * size < kPageValues ? size : round_up(size, kPageValues));
  }

  // Makes room for `size` values. Growing discards the contents.
  void reserve(Index size) {
    if (memory_ && size <= capacity_) return;
    memory_.reset();
    memory_ = allocate_aligned(static_cast<std::size_t>(size) * sizeof(T));
    capacity_ = size;
  }

  [[nodiscard]] Index capacity() const { return memory_ ? capacity_ : 0; }
  T* data() { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(memory_.get()); }
  T& operator[](Index at) { return data()[at]; }
  const T& operator[](Index at) const { return data()[at]; }

 private:
  AlignedMemory memory_;
  Index capacity_ = 0;
};

}  // namespace widemargin
