#include "base/isa.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace widemargin {

#ifdef __x86_64__
namespace {

// The register state that the system saves, as bits of XCR0.
constexpr unsigned kYmmState = 0x06;
constexpr unsigned kZmmState = 0xe6;

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Reads CPUID itself: __builtin_cpu_supports needs a runtime that clang-cl does not link.
Isa detect_widest() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return Isa::baseline;
  unsigned saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return Isa::baseline;
  if (!has_all(saved, kYmmState) || !has_all(ebx, bit_AVX2)) return Isa::baseline;
  const bool wide = has_all(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL);
  return wide && has_all(saved, kZmmState) ? Isa::avx512 : Isa::avx2;
}

}  // namespace

bool is_available(Isa isa) { return isa != Isa::neon && isa <= detect_widest(); }
#elif defined(__aarch64__)
bool is_available(Isa isa) { return isa <= Isa::neon; }
#else
bool is_available(Isa isa) { return isa == Isa::baseline; }
#endif

}  // namespace widemargin
