// Only AVX2 and AVX-512 have byte tiles.
#if defined(__AVX2__)
#include "simd/bytes.h"
#include "simd/dispatch.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

using Word = std::uint32_t;

constexpr int kHeight = kRegisters * 3 / 8;
constexpr Index kWidth = 2 * kLanes<Word>;

// Each lane of `sum` gains four products of an unsigned byte and a signed one. It is assembly
// because the rest of the unit must not assume VNNI.
WIDEMARGIN_INLINE void add_products(Vec<Word>& sum, Vec<Word> plain, Vec<Word> with_sign) {
#ifdef __AVX512F__
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(plain), "v"(with_sign));
#else
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(plain), "x"(with_sign));
#endif
}

void fill_rows(const ByteTerms& terms, const BytePanels& panels, Index end, float scale,
               float* const* rows) {
  const Index words = panels.words;
  for (Index position = 0; position < end; position += kWidth) {
    const Word* panel = panels.values + position * (words + 1);
    for (Index first = 0; first < terms.count; first += kHeight) {
      // The last term stands in for those that a tile lacks.
      const auto term_at = [&](int t) {
        return first + t < terms.count ? first + t : terms.count - 1;
      };
      const Word* term[kHeight];
      Vec<Word> sums[kHeight][2];
      WIDEMARGIN_UNROLL for (int t = 0; t < kHeight; ++t) {
        term[t] = terms.rows[term_at(t)];
        sums[t][0] = load(panel + words * kWidth) + term[t][words];
        sums[t][1] = load(panel + words * kWidth + kLanes<Word>) + term[t][words];
      }
      for (Index k = 0; k < words; ++k) {
        const Vec<Word> left = load(panel + k * kWidth);
        const Vec<Word> right = load(panel + k * kWidth + kLanes<Word>);
        WIDEMARGIN_UNROLL for (int t = 0; t < kHeight; ++t) {
          const Vec<Word> x = splat(term[t][k]);
          add_products(sums[t][0], left, x);
          add_products(sums[t][1], right, x);
        }
      }
      WIDEMARGIN_UNROLL for (int v = 0; v < 2 * kHeight; ++v) {
        const auto dot = __builtin_bit_cast(Vec<std::int32_t>, sums[v / 2][v % 2]);
        store(rows[term_at(v / 2)] + position + v % 2 * kLanes<float>,
              scale * __builtin_convertvector(dot, Vec<float>));
      }
    }
  }
}

constexpr ByteTiles kByteTiles = {kWidth, fill_rows};

}  // namespace

template <>
const ByteTiles& table_for<ByteTiles, kIsa>() {
  return kByteTiles;
}

}  // namespace widemargin::simd
#endif
