#include "kernel/reuse/sliced_source.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/parallel.h"
#include "simd/tiles.h"

namespace widemargin {
namespace {

// A slice is wide enough to bury the cost of joining its block to the others.
constexpr Index kSliceFeatures = 256;
// From this width a float64 panel fills L2. Most such rows are support vectors, so all of K is
// wanted; but beyond this many rows, float32 and a cache do better.
constexpr Index kLeastFeatures = 4096;
constexpr Index kMostSamples = 1024;
// Runs of slices that go side by side, each into a block of its own.
constexpr Index kRuns = 4;

class SlicedSource final : public SourceProxy {
 public:
  SlicedSource(std::unique_ptr<Source> whole, const Matrix& data, const Kernel& kernel,
               SourceNeeds needs)
      : SourceProxy(*whole),
        whole_(std::move(whole)),
        data_(data),
        kernel_(kernel),
        needs_(needs) {}

  [[nodiscard]] SourceTraits traits() const override {
    SourceTraits traits = whole_->traits();
    traits.value_cost = 1;  // from the table
    traits.bytes_per_sample = 8;
    traits.wants_cache = traits.wants_float32 = false;
    return traits;
  }

  using SourceProxy::fill_square;
  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) const override {
    const Index stride = round_up(std::ssize(samples), simd::kPadding);
    const Index slices = ceil_div(data_.columns, kSliceFeatures);
    const std::vector<double> block = reduce(
        {0, slices}, ceil_div(slices, kRuns), team,
        [&](Range run) { return block_of(samples, run, stride, team); },
        [&](std::vector<double>& total, const std::vector<double>& next) { join(total, next); });
    for (Index t = 0; t < std::ssize(samples); ++t)
      std::copy_n(&block[t * stride], stride, rows[t]);
  }

 private:
  void join(std::vector<double>& total, const std::vector<double>& next) const {
    if (kernel_.kind == KernelKind::linear) {
      std::ranges::transform(total, next, total.begin(), std::plus());
    } else {
      std::ranges::transform(total, next, total.begin(), std::multiplies());
    }
  }

  // A column's centre depends on that column and the order of the samples alone. So with all the
  // source's samples, the slices are centred as the whole is.
  std::vector<double> block_of(std::span<const Index> samples, Range run, Index stride,
                               Team& team) const {
    const Index count = std::ssize(samples);
    std::vector<double> total(count * stride, kernel_.kind == KernelKind::linear ? 0 : 1);
    std::vector<double> block(total.size());
    std::vector<double*> rows(count);
    std::vector<Index> all(count);
    for (Index t = 0; t < count; ++t) rows[all[t] = t] = &block[t * stride];
    Buffer<double> values(count * kSliceFeatures);
    for (Index slice = run.begin; slice < run.end; ++slice) {
      team.check();
      const Index width = std::min(kSliceFeatures, data_.columns - slice * kSliceFeatures);
      for (Index t = 0; t < count; ++t) {
        const Index at = samples[t] * data_.columns + slice * kSliceFeatures;
        data_.float32 != nullptr ? std::copy_n(data_.float32 + at, width, &values[t * width])
                                 : std::copy_n(data_.float64 + at, width, &values[t * width]);
      }
      make_cpu_source({count, width, values.data()}, all, kernel_, needs_, team)
          ->fill_square(all, rows.data(), team);
      join(total, block);
    }
    return total;
  }

  std::unique_ptr<Source> whole_;
  Matrix data_;
  Kernel kernel_;
  SourceNeeds needs_;
};

}  // namespace

bool suits_slices(const Source& whole, const Matrix& data, Index samples, const Kernel& kernel) {
  const bool separates = kernel.kind == KernelKind::linear || kernel.kind == KernelKind::rbf ||
                         kernel.kind == KernelKind::laplacian || kernel.kind == KernelKind::chi2;
  return separates && !data.is_sparse() && whole.traits().bytes_per_sample >= 8 * kLeastFeatures &&
         samples <= kMostSamples;
}

std::unique_ptr<Source> make_sliced_source(std::unique_ptr<Source> whole, const Matrix& data,
                                           const Kernel& kernel, SourceNeeds needs) {
  return std::make_unique<SlicedSource>(std::move(whole), data, kernel, needs);
}

}  // namespace widemargin
