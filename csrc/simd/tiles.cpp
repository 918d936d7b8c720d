#include "simd/tiles.h"

#include <stdexcept>

namespace widemargin::simd {

void throw_unknown_formula() {
  throw std::invalid_argument("The core has no formula for this metric and link.");
}

}  // namespace widemargin::simd
