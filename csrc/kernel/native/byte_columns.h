// Float32 columns of K for data held as bytes: the byte tiles give the dot products, and the
// float32 tiles, with no features left to add, apply the link.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "kernel/native/byte_rows.h"
#include "kernel/row_sums.h"
#include "kernel/source.h"

namespace widemargin {

class ByteColumns final : public Columns<float> {
 public:
  // Lanes past the last sample repeat it.
  ByteColumns(const Embedding& embedding, const ByteRows& bytes, std::span<const Index> samples,
              Team& team)
      : embedding_(embedding),
        bytes_(bytes),
        tiles_(tiles_for<float>(team.isa())),
        samples_(samples.begin(), samples.end()) {
    const Index padded = round_up(std::ssize(samples), simd::kPadding);
    if (padded > 0) samples_.resize(padded, samples.back());
    panels_.reserve(padded * (bytes.words() + 1));
    biases_.reserve(padded);
    sweep({0, padded}, copy_cycles(), team, [&](Range piece) {
      for (Index p = piece.begin; p < piece.end; ++p) pack(p);
    });
  }

  void swap(std::span<const Swap> swaps, Team& team) override {
    sweep({0, std::ssize(swaps)}, 2 * copy_cycles(), team, [&](Range piece) {
      for (const auto [front, back] : swaps.subspan(piece.begin, piece.size())) {
        std::swap(samples_[front], samples_[back]);
        pack(front);
        pack(back);
      }
    });
  }

  void fill_rows(std::span<const Index> samples, Range range, float* const* rows,
                 Team& team) override {
    sweep(range, cycles_for(samples), team, [&](Range piece) {
      for_each_chunk(samples, [&](std::span<const Index> chunk, Index first) {
        std::array<float*, simd::kTermChunk> starts{};
        for (Index t = 0; t < std::ssize(chunk); ++t) starts[t] = rows[first + t] + piece.begin;
        evaluate(chunk, piece, starts.data());
      });
    });
  }

  void fill_square(std::span<const Index> samples, float* const* rows, Team& team) override {
    constexpr Index kPatchLength = 192;
    fill_by_symmetry(samples, rows, ByteRows::value_cost(embedding_.features()), kPatchLength,
                     team);
  }

  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    sweep(range, cycles_for(samples), team, [&](Range piece) {
      Buffer<float> scratch(simd::kTermChunk * piece.size());
      std::array<float*, simd::kTermChunk> rows{};
      for (Index t = 0; t < simd::kTermChunk; ++t) rows[t] = scratch.data() + t * piece.size();
      for_each_chunk(samples, [&](std::span<const Index> chunk, Index first) {
        evaluate(chunk, piece, rows.data());
        tiles_.add_rows(rows.data(), weights.data() + first, std::ssize(chunk), 0, piece.size(),
                        sums + piece.begin);
      });
    });
  }

 private:
  [[nodiscard]] double copy_cycles() const { return 100 + 4 * static_cast<double>(bytes_.words()); }

  // Of one position.
  [[nodiscard]] double cycles_for(std::span<const Index> terms) const {
    return static_cast<double>(round_up(std::ssize(terms) + 1, tiles_.height)) *
           ByteRows::value_cost(embedding_.features());
  }

  [[nodiscard]] float bias_of(Index sample) const {
    return static_cast<float>(embedding_.bias(embedding_.own_rows().sizes[sample]));
  }

  void pack(Index position) {
    const Index lane = position % bytes_.tiles().width;
    bytes_.copy_to_lane(samples_[position],
                        panels_.data() + (position - lane) * (bytes_.words() + 1) + lane);
    biases_[position] = bias_of(samples_[position]);
  }

  template <class Visit>
  static void for_each_chunk(std::span<const Index> samples, const Visit& visit) {
    for (Index first = 0; first < std::ssize(samples); first += simd::kTermChunk)
      visit(samples.subspan(first, std::min(simd::kTermChunk, std::ssize(samples) - first)), first);
  }

  // rows[t][k] = K(chunk[t], piece.begin + k)
  void evaluate(std::span<const Index> chunk, Range piece, float* const* rows) const {
    const Index count = std::ssize(chunk);
    std::array<const std::uint32_t*, simd::kTermChunk> terms{};
    std::array<float, simd::kTermChunk> biases{};
    for (Index t = 0; t < count; ++t) {
      terms[t] = bytes_.term(chunk[t]);
      biases[t] = bias_of(chunk[t]);
    }
    const Index words = bytes_.words();
    bytes_.tiles().fill_rows({count, terms.data()},
                             {words, panels_.data() + piece.begin * (words + 1)}, piece.size(),
                             bytes_.squared_step(), rows);
    const float no_values = 0;
    tiles_.fill_rows(embedding_.formula<float>(),
                     {count, biases.data(), &no_values, nullptr, nullptr, nullptr},
                     {0, &no_values, biases_.data() + piece.begin}, 0, piece.size(), rows, true);
  }

  const Embedding& embedding_;
  const ByteRows& bytes_;
  const simd::Tiles<float>& tiles_;
  std::vector<Index> samples_;
  Buffer<std::uint32_t> panels_;
  Buffer<float> biases_;
};

}  // namespace widemargin
