// Exact dot products of rows of bytes, four features in each multiply-add. A word is four bytes.
#pragma once

#include <cstdint>

#include "base/index.h"
#include "base/isa.h"

namespace widemargin::simd {

// Signed bytes. Each row has `words` words, and then the offset of its dot products.
struct ByteTerms {
  Index count;
  const std::uint32_t* const* rows;
};

// Unsigned bytes, as [panel][word][lane]. Here too, a last word holds the offsets.
struct BytePanels {
  Index words;
  const std::uint32_t* values;
};

struct ByteTiles {
  Index width;  // samples in a panel: that of the float32 tiles

  // rows[t][p] = scale * (the dot product plus both offsets, modulo 2^32 and signed), for p below
  // `end`, a multiple of the width.
  void (*fill_rows)(const ByteTerms&, const BytePanels&, Index end, float scale,
                    float* const* rows);
};

// Null unless this processor has such an instruction in the vectors of `isa`.
const ByteTiles* find_byte_tiles(Isa isa);

}  // namespace widemargin::simd
