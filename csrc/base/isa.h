// The instruction sets that the vector code is built for.
#pragma once

#include <cstdint>

namespace widemargin {

// Slowest first.
enum class Isa : std::uint8_t { baseline, neon, avx2, avx512 };

// Whether this build has the set, and this processor and system can run it.
bool is_available(Isa isa);

}  // namespace widemargin
