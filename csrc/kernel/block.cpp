#include "kernel/block.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/buffer.h"
#include "kernel/formula.h"
#include "kernel/row_sums.h"
#include "kernel/source.h"
#include "simd/tiles.h"

namespace widemargin {
namespace {

// The rows of one task: whole chunks of terms and whole panels, and few enough to stay in L2.
constexpr Index kBandRows = std::lcm(simd::kTermChunk, simd::kPadding);
// A value that follows from dot products errs by about this many roundoffs at most: three digits.
constexpr double kLargestErrorScale = 2e3;

Index padded(Index count) { return round_up(count, simd::kPadding); }

// Rows that tiles may write to. Those of a block have no padding.
class Band {
 public:
  Band(Index count, Index length) : values_(count * padded(length)), rows_(count) {
    for (Index t = 0; t < count; ++t) rows_[t] = values_.data() + t * padded(length);
  }

  [[nodiscard]] double* const* rows() const { return rows_.data(); }

 private:
  Buffer<double> values_;
  std::vector<double*> rows_;
};

// Computes the lower half, a band at a time, and mirrors it.
void compute(const Matrix& data, const Kernel& kernel, bool centred, double* out, Team& team) {
  const Index count = data.rows;
  std::vector<Index> samples(count);
  std::iota(samples.begin(), samples.end(), 0);
  const SourceNeeds needs{.weights_sum_to_zero = centred, .last_digits = false};
  const auto source = make_source(data, samples, kernel, needs, team);
  const auto columns = source->columns<double>(samples, team);
  const Index bands = ceil_div(count, kBandRows);
  team.for_each(bands, [&](Index turn) {
    team.check();
    const Index first = (bands - 1 - turn) * kBandRows;  // the longest first
    const Index size = std::min(kBandRows, count - first);
    const Index end = first + size;
    const Band band(size, end);
    double* const* rows = band.rows();
    columns->fill_rows(std::span(samples).subspan(first, size), {0, padded(end)}, rows, team);
    for (Index t = 0; t < size; ++t) std::copy_n(rows[t], end, out + (first + t) * count);
    for (Index p = 0; p < first; ++p) {
      for (Index t = 0; t < size; ++t) out[p * count + first + t] = rows[t][p];
    }
  });
}

// Whether the values can follow from `base`, whose diagonal holds the rows' sizes. Large ones are
// left to compute(), which refuses those that are too large.
bool suits(const KernelFormula& formula, const double* base, Index count) {
  constexpr double kLargestNorm = 1e30;
  if (base == nullptr || formula.metric != simd::Metric::dot) return false;
  for (Index row = 0; row < count; ++row) {
    const Rounding rounding = formula.rounding(base[row * count + row], 1);
    const bool accurate = rounding.error_scale64 <= kLargestErrorScale * rounding.norm;
    if (!(accurate && rounding.norm <= kLargestNorm)) return false;
  }
  return true;
}

// Tiles of no features, seeded with the dot products, apply the link alone.
void derive(const KernelFormula& formula, const double* base, Index count, double* out,
            Team& team) {
  std::vector<double> biases(round_up(count, kBandRows));
  for (Index row = 0; row < count; ++row) biases[row] = formula.bias(base[row * count + row]);
  const simd::Formula<double> link{formula.metric, formula.link, formula.scale,
                                   formula.kernel.degree};
  const double no_features = 0;
  simd::Panels<double> panels{};
  panels.values = &no_features;
  panels.biases = biases.data();
  team.for_each_piece({0, count}, kBandRows, [&](Range piece) {
    team.check();
    const Band band(simd::kTermChunk, count);
    double* const* rows = band.rows();
    for (Index first = piece.begin; first < piece.end; first += simd::kTermChunk) {
      simd::Terms<double> terms{};
      terms.count = std::min(simd::kTermChunk, piece.end - first);
      terms.values = &no_features;
      terms.biases = biases.data() + first;
      for (Index t = 0; t < terms.count; ++t) {
        std::copy_n(base + (first + t) * count, count, rows[t]);
        std::fill(rows[t] + count, rows[t] + padded(count), 0);
      }
      tiles_for<double>(team.isa()).fill_rows(link, terms, panels, 0, padded(count), rows, true);
      for (Index t = 0; t < terms.count; ++t)
        std::copy_n(rows[t], count, out + (first + t) * count);
    }
  });
}

}  // namespace

void base_block(const Matrix& data, const Kernel& kernel, double* out, Team& team) {
  const KernelFormula formula = formula_of(kernel).expanded();
  if (formula.metric != simd::Metric::dot) {
    throw std::invalid_argument("This kernel does not follow from dot products.");
  }
  compute(data, Kernel{.kind = KernelKind::linear}, formula.centring == Centring::always, out,
          team);
}

void kernel_block(const Matrix& data, const Kernel& kernel, const double* base, double* out,
                  Team& team) {
  const KernelFormula formula = formula_of(kernel).expanded();
  if (suits(formula, base, data.rows)) {
    derive(formula, base, data.rows, out, team);
  } else {
    compute(data, kernel, false, out, team);
  }
}

}  // namespace widemargin
