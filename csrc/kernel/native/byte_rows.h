// Data with at most 256 evenly spaced values, such as pixels, counts and indicators, held as bytes.
//
// A centred feature is step * (s - c), for the row's byte s and the centre's byte c. So a dot
// product is step^2 times an integer, which the byte tiles compute exactly, four times as fast as
// the float32 tiles round it. The data need only fit the steps to float32's precision, so float64
// values never come from the bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "kernel/native/embedding.h"
#include "simd/bytes.h"

namespace widemargin {

class ByteRows {
 public:
  // In units of roundoff, as for KernelFormula::rounding: what remains when a sum is exact.
  static constexpr double kSumError = 4;

  // None unless the data, the kernel and the processor allow it, and it pays.
  static std::optional<ByteRows> of(const Embedding& embedding, std::span<const Index> samples,
                                    Team& team);

  // In cycles, as Embedding::value_cost.
  static double value_cost(Index features);

  [[nodiscard]] const simd::ByteTiles& tiles() const { return *tiles_; }
  [[nodiscard]] Index words() const { return words_; }
  [[nodiscard]] float squared_step() const { return static_cast<float>(step_ * step_); }

  // A row as simd::ByteTerms wants it.
  [[nodiscard]] const std::uint32_t* term(Index sample) const {
    return values_.data() + sample * stride();
  }

  // Writes a row into one lane of a simd::BytePanels.
  void copy_to_lane(Index sample, std::uint32_t* lane) const;

 private:
  ByteRows(const simd::ByteTiles& tiles, Index features)
      : tiles_(&tiles), words_(ceil_div(features, 4)) {}

  // After its words, a row has its offset as a term, and its offset in a panel.
  [[nodiscard]] Index stride() const { return words_ + 2; }
  bool choose_step(const Embedding& embedding, std::span<const Index> samples);
  bool encode(std::span<const double> centred, std::uint32_t* row) const;

  const simd::ByteTiles* tiles_;
  Index words_;
  double step_ = 0;
  float most_misfit_ = 0;             // in steps
  std::vector<std::int16_t> centre_;  // c
  Buffer<std::uint32_t> values_;      // by sample
};

}  // namespace widemargin
