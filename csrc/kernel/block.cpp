#include "kernel/block.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "base/parallel.h"
#include "kernel/row_sums.h"
#include "simd/tiles.h"

namespace widemargin {
namespace {

using simd::Link;
using simd::Metric;

constexpr double kLookupCost = 4;  // in cycles, with the link
// Rows that are read side by side share the loads of the places, and wait for memory together.
constexpr Index kRowsTogether = 4;
// Places are looked up this many at a time, and copied whole if they follow one another. Every
// panel's width is a multiple of it.
constexpr Index kRun = 4;
// The width of the tiles that accumulate() sums, which then stay in L1.
constexpr Index kSummedWidth = 256;
// A value under exp errs by about gamma times the rows' sizes, in roundoffs.
constexpr double kLargestExponent = 1e5;
constexpr double kLargestExponentForLastDigits = 1e2;

// The sum of a row's |x_k|, of which twice the largest bounds either sum in an exponent.
double largest_l1_norm(const Matrix& data) {
  double largest = 0;
  for (Index row = 0; row < data.rows; ++row) {
    double sum = 0;
    data.for_each_entry(row, [&](Index, double x) { sum += std::abs(x); });
    largest = std::max(largest, sum);
  }
  return largest;
}

KernelFormula base_formula(KernelKind kind) { return formula_of({.kind = kind}).expanded(); }

}  // namespace

class KernelBlock::BlockColumns final : public Columns<double> {
 public:
  BlockColumns(const KernelBlock& block, const KernelFormula& formula,
               std::span<const Index> place_of, std::span<const Index> samples)
      : block_(block),
        formula_(formula),
        place_of_(place_of),
        places_(round_up(std::ssize(samples), simd::kPadding)),
        biases_(places_.size()) {
    for (Index p = 0; p < std::ssize(samples); ++p) places_[p] = place_of[samples[p]];
    std::ranges::transform(places_, biases_.begin(), [&](Index place) { return bias(place); });
    find_runs();
  }

  void swap(std::span<const Swap> swaps, Team& /*team*/) override {
    for (const auto [front, back] : swaps) {
      std::swap(places_[front], places_[back]);
      std::swap(biases_[front], biases_[back]);
    }
    find_runs();
  }

  void fill_rows(std::span<const Index> samples, Range range, double* const* rows,
                 Team& team) override {
    const auto chunk_cycles =
        kLookupCost * static_cast<double>(simd::kTermChunk * range.size() + 1);
    const Index grain = simd::kTermChunk * (static_cast<Index>(kTaskCycles / chunk_cycles) + 1);
    const simd::Tiles<double>& tiles = tiles_for<double>(team.isa());
    team.for_each_piece({0, std::ssize(samples)}, grain, [&](Range piece) {
      for (Index t = piece.begin; t < piece.end; t += tiles.height)
        fill_tile(samples.subspan(t, piece.end - t), range, rows + t, range.begin, tiles);
    });
  }

  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    const Index count = std::ssize(samples);
    const auto cycles = kLookupCost * static_cast<double>(kSummedWidth * count + 1);
    const Index grain = kSummedWidth * (static_cast<Index>(kTaskCycles / cycles) + 1);
    const simd::Tiles<double>& tiles = tiles_for<double>(team.isa());
    team.for_each_piece(range, grain, [&](Range piece) {
      constexpr Index kStride = kSummedWidth + 8;  // keeps the rows in different cache sets
      Buffer<double> tile(tiles.height * kStride);
      std::array<double*, simd::kTermChunk> rows{};
      for (Index t = 0; t < tiles.height; ++t) rows[t] = tile.data() + t * kStride;
      for (Index t = 0; t < count; t += tiles.height) {
        const Index height = std::min(tiles.height, count - t);
        for (Index p = piece.begin; p < piece.end; p += kSummedWidth) {
          const Range part{p, std::min(p + kSummedWidth, piece.end)};
          fill_tile(samples.subspan(t), part, rows.data(), 0, tiles);
          tiles.add_rows(rows.data(), &weights[t], height, 0, part.size(), sums + p);
        }
      }
    });
  }

  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) override {
    fill_by_symmetry(samples, rows, kLookupCost, std::ssize(samples), team);
  }

  [[nodiscard]] bool holds_rows() const override { return true; }

 private:
  [[nodiscard]] double bias(Index place) const { return formula_.bias(block_.sizes_[place]); }

  void find_runs() {
    is_run_.assign(places_.size() / kRun, 1);
    for (Index p = 1; p < std::ssize(places_); ++p) {
      if (p % kRun != 0 && places_[p] != places_[p - 1] + 1) is_run_[p / kRun] = 0;
    }
  }

  // Writes the first samples' rows, as many as a tile has, from rows[t][first] on.
  void fill_tile(std::span<const Index> samples, Range range, double* const* rows, Index first,
                 const simd::Tiles<double>& tiles) const {
    const Index count = std::min(std::ssize(samples), tiles.height);
    const auto row_of = [&](Index t) {
      const Index sample = samples[std::min(t, std::ssize(samples) - 1)];
      return block_.values_.data() + place_of_[sample] * block_.stride_;
    };
    std::array<double*, simd::kTermChunk> to{};
    for (Index t = 0; t < count; ++t) to[t] = rows[t] + first;
    const Index* places = places_.data() + range.begin;
    for (Index t = 0; t < count; t += kRowsTogether) {
      std::array<const double*, kRowsTogether> from{};
      std::array<const double*, kRowsTogether> next{};
      std::array<double*, kRowsTogether> out{};
      for (Index k = 0; k < kRowsTogether; ++k) {
        const Index row = std::min(t + k, count - 1);  // the last may be copied again
        from[k] = row_of(row);
        next[k] = row_of(row + kRowsTogether);
        out[k] = to[row];
      }
      for (Index run = 0; run < range.size(); run += kRun) {
        // A pair of classes reads stretches that are too short for the hardware to fetch ahead.
        for (const double* row : next) __builtin_prefetch(row + places[run]);
        if (is_run_[(range.begin + run) / kRun] != 0) {
          const Index place = places[run];
          for (Index k = 0; k < kRowsTogether; ++k)
            std::memcpy(out[k] + run, from[k] + place, kRun * sizeof(double));
          continue;
        }
        for (Index p = run; p < run + kRun; p += 2) {
          const Index left = places[p];
          const Index right = places[p + 1];
          for (Index k = 0; k < kRowsTogether; ++k) {
            const std::array<double, 2> pair{from[k][left], from[k][right]};
            std::memcpy(out[k] + p, pair.data(), sizeof(pair));
          }
        }
      }
    }
    if (formula_.link == Link::identity) return;
    std::array<double, simd::kTermChunk> own_biases{};
    for (Index t = 0; t < count; ++t) own_biases[t] = bias(place_of_[samples[t]]);
    formula_.apply_link(std::span(to).first(count), own_biases.data(),
                        std::span(biases_).subspan(range.begin, range.size()), tiles);
  }

  const KernelBlock& block_;
  KernelFormula formula_;
  std::span<const Index> place_of_;
  std::vector<Index> places_;
  std::vector<double> biases_;
  std::vector<std::uint8_t> is_run_;  // for each kRun positions
};

class KernelBlock::BlockSource final : public Source {
 public:
  BlockSource(const KernelBlock& block, const Kernel& kernel, std::span<const Index> place_of)
      : block_(block), formula_(formula_of(kernel).expanded()), place_of_(place_of) {}

  [[nodiscard]] SourceTraits traits() const override {
    return {.value_cost = kLookupCost,
            .bytes_per_sample = 16,
            .whole_size = 0,
            .wants_cache = false,
            .wants_float32 = false,
            .calling_thread_only = false,
            .relies_on_zero_sum = formula_.link == Link::identity};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    Rounding rounding = formula_.rounding(block_.sizes_[place_of_[sample]], block_.sum_error_);
    if (formula_.sizes_are_l1())
      rounding.error_scale64 += 4 * formula_.kernel.gamma * block_.largest_size_;
    return rounding;
  }

  [[nodiscard]] double lost_constant(const Expansion& expansion) const override {
    if (formula_.link != Link::identity) return 0;
    Expansion of_block = expansion;
    for (Index& sample : of_block.samples) sample = block_.order_[place_of_[sample]];
    return block_.source_->lost_constant(of_block);
  }

 private:
  std::unique_ptr<Columns<float>> columns32(std::span<const Index> /*samples*/,
                                            Team& /*team*/) const override {
    throw std::logic_error("a shared block is never rounded to float32");
  }

  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& /*team*/) const override {
    return std::make_unique<BlockColumns>(block_, formula_, place_of_, samples);
  }

  const KernelBlock& block_;
  KernelFormula formula_;
  std::span<const Index> place_of_;
};

KernelBlock::KernelBlock(const Matrix& data, std::span<const Index> order, KernelKind kind,
                         Team& team)
    : formula_(base_formula(kind)),
      order_(order.begin(), order.end()),
      place_(data.rows),
      stride_(round_up(data.rows, simd::kPadding)),
      values_(data.rows * stride_),
      sizes_(data.rows),
      sum_error_(error_of_sum(data.entries_a_row())) {
  std::vector<double*> rows(data.rows);
  for (Index place = 0; place < data.rows; ++place) {
    place_[order[place]] = place;
    rows[place] = values_.data() + place * stride_;
  }
  // Tiles give a distance only under exp. At this gamma its logarithm gives the distance back.
  const bool distances = formula_.metric != Metric::dot;
  largest_size_ = distances ? largest_l1_norm(data) : 0;
  const Kernel kernel{.kind = distances ? kind : KernelKind::linear,
                      .gamma = largest_size_ > 0 ? 0.5 / largest_size_ : 1};
  const SourceNeeds needs{.weights_sum_to_zero = formula_.centring != Centring::never,
                          .last_digits = false};
  source_ = make_source(data, order_, kernel, needs, team);
  source_->fill_square(order_, rows.data(), team);
  sweep({0, data.rows}, distances ? 20 * static_cast<double>(data.rows) : 1, team,
        [&](Range piece) {
          team.check();
          for (Index place = piece.begin; place < piece.end; ++place) {
            for (double& value : std::span(rows[place], distances ? data.rows : 0))
              value = -std::log(value) / kernel.gamma;
            sizes_[place] = rows[place][place];
          }
        });
  largest_size_ = std::max(largest_size_, std::ranges::max(sizes_));
}

bool KernelBlock::serves(const Kernel& kernel, SourceNeeds needs) const {
  if (kernel.is_given()) return false;
  const KernelFormula formula = base_formula(kernel.kind);
  const bool centred = formula.centring != Centring::never;
  if (formula.metric != formula_.metric || centred != (formula_.centring != Centring::never))
    return false;
  if (formula.link == Link::identity) return needs.weights_sum_to_zero;
  const double limit = needs.last_digits ? kLargestExponentForLastDigits : kLargestExponent;
  return formula.link != Link::exp2 || kernel.gamma * largest_size_ <= limit;
}

SourceFactory KernelBlock::factory(std::span<const Index> rows) const {
  std::vector<Index> place_of(rows.size());
  std::ranges::transform(rows, place_of.begin(), [&](Index row) { return place_.at(row); });
  return [this, place_of = std::move(place_of)](const Matrix& data, std::span<const Index> samples,
                                                const Kernel& kernel, SourceNeeds needs,
                                                Team& team) -> std::unique_ptr<Source> {
    if (data.rows != std::ssize(place_of))
      throw std::invalid_argument("The data does not have the rows of the shared block.");
    if (!serves(kernel, needs)) return make_cpu_source(data, samples, kernel, needs, team);
    return std::make_unique<BlockSource>(*this, kernel, place_of);
  };
}

}  // namespace widemargin
