// A vector whose new elements are left unset, for the threads that fill it to touch first. Zeroing
// fresh pages on one thread takes longer than a light pass over them on many.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace widemargin {

template <class T>
struct UnsetAllocator {
  static_assert(std::is_trivially_copyable_v<T>);
  using value_type = T;

  UnsetAllocator() = default;
  template <class Other>
  explicit UnsetAllocator(const UnsetAllocator<Other>& /*other*/) {}
  bool operator==(const UnsetAllocator&) const = default;

  T* allocate(std::size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, std::size_t count) { std::allocator<T>().deallocate(memory, count); }
  // Only this form, without arguments, differs from the standard allocator's.
  void construct(T* /*place*/) {}
};

template <class T>
using Array = std::vector<T, UnsetAllocator<T>>;

}  // namespace widemargin
