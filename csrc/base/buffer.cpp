#include "base/buffer.h"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace widemargin {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

}  // namespace

void AlignedDelete::operator()(void* memory) const {
  ::operator delete(memory, std::align_val_t{alignment});
}

AlignedMemory allocate_aligned(std::size_t bytes) {
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  AlignedMemory memory(::operator new(bytes, std::align_val_t{alignment}), {alignment});
#ifdef __linux__
  // A fault on each small page costs as much as the kernel values that fill it.
  if (bytes >= kHugePage) madvise(memory.get(), bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace widemargin
