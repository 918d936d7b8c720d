#include "base/buffer.h"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace widemargin {
namespace {

// Twice the largest block of K, which is the most that a solver allocates once it is under way.
constexpr std::size_t kHeadroom = std::size_t{64} << 20;

}  // namespace

void AlignedDelete::operator()(void* /*memory*/) const { ::operator delete(allocation); }

// Aligned by hand: the allocator's own way is several times slower, which tiny problems feel.
AlignedMemory allocate_aligned(std::size_t bytes) {
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  std::size_t room = bytes + alignment;
  if (room < bytes) throw std::bad_alloc();
  void* const allocation = ::operator new(room);
  void* start = allocation;
  AlignedMemory memory(std::align(alignment, bytes, start, room), {allocation});
#ifdef __linux__
  // A fault on each small page costs as much as the kernel values that fill it.
  if (bytes >= kHugePage) madvise(memory.get(), bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

// The memory is never touched, so asking costs a few microseconds.
bool has_room_to_cache(Index bytes) {
  void* const volatile memory =
      ::operator new(static_cast<std::size_t>(bytes) + kHeadroom, std::nothrow);
  const bool granted = memory != nullptr;
  ::operator delete(memory);
  return granted;
}

}  // namespace widemargin
