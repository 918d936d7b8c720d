#include "simd/bytes.h"

#ifdef __x86_64__
#include <cpuid.h>

#include "simd/dispatch.h"
#endif

namespace widemargin::simd {

#ifdef __x86_64__
namespace {

// A feature flag in leaf 7 of CPUID, whose registers count from EAX.
bool has_flag(unsigned subleaf, int reg, int bit) {
  unsigned regs[4] = {};
  __get_cpuid_count(7, subleaf, regs, regs + 1, regs + 2, regs + 3);
  return (regs[reg] >> bit & 1) != 0;
}

}  // namespace

const ByteTiles* find_byte_tiles(Isa isa) {
  // Read once, as a virtual machine takes many microseconds for CPUID.
  static const bool avx512_vnni = has_flag(0, 2, 11);
  static const bool avx_vnni = has_flag(1, 0, 4);
  if (isa == Isa::avx512 && avx512_vnni) return &table_for<ByteTiles, Isa::avx512>();
  if (isa == Isa::avx2 && avx_vnni) return &table_for<ByteTiles, Isa::avx2>();
  return nullptr;
}
#else
const ByteTiles* find_byte_tiles(Isa /*isa*/) { return nullptr; }
#endif

}  // namespace widemargin::simd
