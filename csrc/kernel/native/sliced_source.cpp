#include "kernel/native/sliced_source.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/math.h"
#include "base/parallel.h"
#include "input/arrays.h"
#include "kernel/given/given_source.h"
#include "kernel/native/dense_columns.h"
#include "kernel/native/embedding.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

// A slice is wide enough to bury the cost of joining its block to the others.
constexpr Index kSliceFeatures = 256;
// From this width a float64 panel fills L2. Beyond this many rows, all of K gains little if most
// are support vectors, and loses up to three times if few are.
constexpr Index kLeastFeatures = 4096;
constexpr Index kMostRows = 512;
// K is of no use until it is whole, so it may take only this long and half of any time limit.
constexpr double kFreeSeconds = 0.1;
constexpr double kCyclesASecond = 3e9;
// Runs of slices that go side by side, each into a block of its own.
constexpr Index kRuns = 4;

bool multiplies(const Kernel& kernel) { return formula_of(kernel).link == simd::Link::exp2; }

// What some of the features give, by place among the samples.
struct Part {
  std::vector<double> block;      // in rows padded to simd::kPadding
  std::vector<double> sizes;      // see SizedRows
  std::vector<double> variances;  // the squares of Rounding::error_scale64
  std::vector<double> at_centre;  // see Source::lost_constant

  Part() = default;
  explicit Part(Index count)
      : block(count * round_up(count, simd::kPadding)),
        sizes(count),
        variances(count),
        at_centre(count) {}

  std::vector<double*> rows() {
    std::vector<double*> rows(sizes.size());
    for (std::size_t t = 0; t < rows.size(); ++t) rows[t] = &block[t * block.size() / rows.size()];
    return rows;
  }

  // The slices round independently, so the squares of their errors add up.
  void join(const Part& next, bool is_product) {
    const auto fold = [](auto& total, const auto& more, const auto& operation) {
      std::ranges::transform(total, more, total.begin(), operation);
    };
    is_product ? fold(block, next.block, std::multiplies()) : fold(block, next.block, std::plus());
    fold(sizes, next.sizes, std::plus());
    fold(variances, next.variances, std::plus());
    fold(at_centre, next.at_centre, std::plus());
  }
};

void copy_slice(const Matrix& data, std::span<const Index> samples, Range features, double* out,
                Team& team) {
  const auto from = [&]<class T>(const T* values) {
    const Strided<T> slice{values + data.place_of(0, features.begin), data.place_of(1, 0),
                           data.place_of(0, 1), features.size()};
    copy_rows(slice, samples, out, team);
  };
  if (!data.is_sparse()) return data.float32 != nullptr ? from(data.float32) : from(data.float64);
  std::fill_n(out, std::ssize(samples) * features.size(), 0.0);
  for (const Index row : samples) {
    const std::int32_t* end = data.column_of + data.row_start[row + 1];
    const std::int32_t* at =
        std::lower_bound(data.column_of + data.row_start[row], end, features.begin);
    for (; at != end && *at < features.end; ++at)
      out[*at - features.begin] = data.float64[at - data.column_of];
    out += features.size();
  }
}

Part part_of(const Matrix& data, std::span<const Index> samples, Range slices, const Kernel& kernel,
             SourceNeeds needs, Team& team) {
  const Index count = std::ssize(samples);
  const bool is_product = multiplies(kernel);
  std::vector<Index> places(count);
  std::iota(places.begin(), places.end(), 0);
  Buffer<double> values(count * kSliceFeatures);
  Part total;
  Part part(count);
  const std::vector<double*> rows = part.rows();
  for (Index slice = slices.begin; slice < slices.end; ++slice) {
    team.check();
    const Index first = slice * kSliceFeatures;
    const Range features{first, std::min(first + kSliceFeatures, data.columns)};
    copy_slice(data, samples, features, values.data(), team);
    const Embedding embedding({count, features.size(), values.data()}, places,
                              is_product ? kernel : Kernel{KernelKind::linear}, needs, team);
    DenseColumns<double>(embedding, places, team).fill_square(places, rows.data(), team);
    for (const Index t : places) {
      part.sizes[t] = embedding.own_rows().sizes[t];
      part.variances[t] = squared(embedding.rounding(part.sizes[t]).error_scale64);
    }
    std::ranges::copy(embedding.at_centre(), part.at_centre.begin());
    if (slice == slices.begin) {
      total = part;
    } else {
      total.join(part, is_product);
    }
  }
  return total;
}

// By sample.
struct Table {
  std::vector<double> values;
  std::vector<Rounding> roundings;
  std::vector<double> at_centre;
};

Table table_of(Part whole, const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
               Team& team) {
  const KernelFormula formula = formula_of(kernel);
  const Index count = std::ssize(samples);
  const bool is_product = multiplies(kernel);
  const std::vector<double*> rows = whole.rows();
  if (!is_product) {
    const Index padded = round_up(count, simd::kPadding);
    const std::vector biases(padded + simd::kTermChunk, formula.bias(0));
    formula.apply_link(rows, biases.data(), std::span(biases).first(padded),
                       tiles_for<double>(team.isa()));
  }
  const double sum_error = error_of_sum(static_cast<double>(data.columns));
  Table table{std::vector<double>(data.rows * data.rows), std::vector<Rounding>(data.rows),
              std::vector<double>(data.rows)};
  for (Index t = 0; t < count; ++t) {
    const Index sample = samples[t];
    for (Index p = 0; p < count; ++p) table.values[sample * data.rows + samples[p]] = rows[t][p];
    const double error = std::sqrt(whole.variances[t]);
    table.roundings[sample] =
        is_product ? Rounding{1, error, error} : formula.rounding(whole.sizes[t], sum_error);
    table.at_centre[sample] = whole.at_centre[t];
  }
  return table;
}

class SlicedSource final : public SourceProxy {
 public:
  // `lookup` reads the table's values.
  SlicedSource(std::unique_ptr<Source> lookup, Table table, bool is_shifted)
      : SourceProxy(*lookup),
        lookup_(std::move(lookup)),
        table_(std::move(table)),
        is_shifted_(is_shifted) {}

  [[nodiscard]] SourceTraits traits() const override {
    SourceTraits traits = lookup_->traits();
    traits.relies_on_zero_sum = is_shifted_;
    return traits;
  }

  [[nodiscard]] Rounding rounding(Index sample) const override { return table_.roundings[sample]; }

  [[nodiscard]] double lost_constant(const Expansion& expansion) const override {
    return expansion.sum_of(table_.at_centre);
  }

 private:
  std::unique_ptr<Source> lookup_;
  Table table_;
  bool is_shifted_;
};

}  // namespace

bool is_very_wide(Index rows, Index columns) {
  return rows <= kMostRows && columns >= kLeastFeatures;
}

bool suits_slices(const Matrix& data, const Kernel& kernel, const Team& team) {
  if (!is_very_wide(data.rows, data.columns) || is_wide_sparse(data)) return false;
  const double cycles = formula_of(kernel).expanded().feature_cost() *
                        static_cast<double>(data.rows * data.rows * data.columns) / 2;
  return cycles / kCyclesASecond <= kFreeSeconds + team.max_seconds() / 2;
}

std::unique_ptr<Source> make_sliced_source(const Matrix& data, std::span<const Index> samples,
                                           const Kernel& kernel, SourceNeeds needs, Team& team) {
  // The slices of other kernels' dot products must not be centred.
  needs.weights_sum_to_zero &= kernel.kind == KernelKind::linear;
  const Index slices = ceil_div(data.columns, kSliceFeatures);
  Part whole = reduce(
      {0, slices}, ceil_div(slices, kRuns), team,
      [&](Range run) { return part_of(data, samples, run, kernel, needs, team); },
      [&](Part& total, const Part& next) { total.join(next, multiplies(kernel)); });
  Table table = table_of(std::move(whole), data, samples, kernel, team);
  auto lookup = make_given_source({data.rows, data.rows, table.values.data()}, samples,
                                  {KernelKind::precomputed}, needs, team);
  return std::make_unique<SlicedSource>(std::move(lookup), std::move(table),
                                        needs.weights_sum_to_zero);
}

}  // namespace widemargin
