// Run-time choice among the builds of the vector code.
//
// Each *_unit.cpp is compiled once for each instruction set and defines table_for<Table, kIsa>: a
// struct of function pointers. All else in a unit has internal linkage and calls no inline function
// from outside simd/, since the linker could keep the AVX copy of one and crash an older processor.
#pragma once

#include "base/isa.h"

namespace widemargin::simd {

template <class Table, Isa isa>
const Table& table_for();

template <class Table>
const Table& dispatch([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  if (isa == Isa::avx512) return table_for<Table, Isa::avx512>();
  if (isa == Isa::avx2) return table_for<Table, Isa::avx2>();
#elif defined(__aarch64__)
  if (isa == Isa::neon) return table_for<Table, Isa::neon>();
#endif
  return table_for<Table, Isa::baseline>();
}

}  // namespace widemargin::simd
