#include "kernel/given/given_source.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/buffer.h"
#include "kernel/reuse/stored_source.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

constexpr double kLookupCost = 3;
// A guess: a callback is vectorised NumPy at best.
constexpr double kCallbackCost = 50;
// Enough values in one call to bury its overhead, and few enough to bound its memory.
constexpr Index kCallbackValues = Index{1} << 18;
constexpr Index kCallbackColumns = 8192;
// The diagonal is read off square blocks, so each entry costs this many values.
constexpr Index kDiagonalBlock = 64;

void call(const Kernel& kernel, std::span<const Index> left, std::span<const Index> right,
          double* out, Team& team) {
  team.check();
  if (!kernel.callback(kernel.host, left.data(), std::ssize(left), right.data(), std::ssize(right),
                       out)) {
    throw Cancelled();
  }
}

class CallbackColumns final : public Columns<double> {
 public:
  CallbackColumns(const Kernel& kernel, std::span<const Index> samples)
      : kernel_(kernel), samples_(samples.begin(), samples.end()) {}

  void swap(std::span<const Swap> swaps, Team& /*team*/) override {
    for (const auto [front, back] : swaps) std::swap(samples_[front], samples_[back]);
  }

  void fill_rows(std::span<const Index> samples, Range range, double* const* rows,
                 Team& team) override {
    const Index end = std::min(range.end, std::ssize(samples_));
    const auto right = std::span(samples_).subspan(range.begin, end - range.begin);
    const Index height = rows_in_a_call(std::ssize(right));
    for (Index first = 0; first < std::ssize(samples); first += height) {
      const auto left = samples.subspan(first, std::min(height, std::ssize(samples) - first));
      ask(left, right, rows + first, range.begin, team);
    }
    for (Index t = 0; t < std::ssize(samples); ++t)
      std::fill(rows[t] + end, rows[t] + range.end, 0);
  }

  // Asks for bands of the lower half. So K is symmetric even if the callback's values are noisy.
  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) override {
    const Index count = std::ssize(samples);
    const Index height = count <= kMostRowsInOneCall ? count : rows_in_a_call(count);
    for (Index first = 0; first < count; first += height) {
      const Index end = std::min(first + height, count);
      ask(samples.subspan(first, end - first), samples.first(end), rows + first, 0, team);
      tiles_for<double>(team.isa()).mirror(rows, {first, end}, {0, first});
      for (Index t = first; t < end; ++t) {
        for (Index p = first; p < t; ++p) rows[p][t] = rows[t][p];
        std::fill(rows[t] + count, rows[t] + round_up(count, simd::kPadding), 0);
      }
    }
  }

 private:
  static Index rows_in_a_call(Index columns) {
    return round_up(kCallbackValues / std::clamp<Index>(columns, 1, kCallbackColumns),
                    simd::kPadding);
  }

  // rows[t][offset + p] = K(left[t], right[p])
  void ask(std::span<const Index> left, std::span<const Index> right, double* const* rows,
           Index offset, Team& team) {
    for (Index p = 0; p < std::ssize(right); p += kCallbackColumns) {
      const Index width = std::min(kCallbackColumns, std::ssize(right) - p);
      block_.reserve(std::ssize(left) * width);
      call(kernel_, left, right.subspan(p, width), block_.data(), team);
      for (Index t = 0; t < std::ssize(left); ++t)
        std::copy_n(block_.data() + t * width, width, rows[t] + offset + p);
    }
  }

  Kernel kernel_;
  std::vector<Index> samples_;
  Buffer<double> block_;
};

class GivenSource final : public Source {
 public:
  GivenSource(const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
              SourceNeeds needs, Team& team)
      : kernel_(kernel), diagonal_(data.rows) {
    if (!is_callback()) {
      data.float32 != nullptr ? gram32_.adopt(data.float32, data.rows)
                              : gram64_.adopt(data.float64, data.rows);
    } else if (needs.all_values) {
      std::vector<Index> asked(samples.begin(), samples.end());
      if (data.rows <= kMostRowsInOneCall) {
        asked.resize(data.rows);
        std::iota(asked.begin(), asked.end(), 0);
      }
      gram64_.tabulate(std::move(asked), team);
    } else {
      ask_for_diagonal(samples, team);
      return;
    }
    gram_ = !is_callback() && data.float32 != nullptr ? Gram::float32 : Gram::float64;
    const auto read_diagonal = [&](auto& gram) {
      for (const Index sample : samples)
        diagonal_[sample] = gram.row_of(sample)[gram.place_of(sample)];
    };
    gram_ == Gram::float32 ? read_diagonal(gram32_) : read_diagonal(gram64_);
  }

  // What the solver sees of a callback is the same with all of K or without, and so are its steps.
  [[nodiscard]] SourceTraits traits() const override {
    return {.value_cost = is_callback() ? kCallbackCost : kLookupCost,
            .bytes_per_sample = 8,
            .whole_size = 0,
            .wants_cache = is_callback(),
            .wants_float32 = false,
            .calling_thread_only = gram_ == Gram::none,
            .relies_on_zero_sum = false};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    const double norm = std::sqrt(std::abs(diagonal_[sample]));
    return {norm, 4 * norm, 4 * norm};
  }

 private:
  enum class Gram : std::uint8_t { none, float32, float64 };

  [[nodiscard]] bool is_callback() const { return kernel_.kind == KernelKind::callback; }

  void ask_for_diagonal(std::span<const Index> samples, Team& team) {
    const Index step = kDiagonalBlock;
    std::vector<double> block(step * step);
    for (Index first = 0; first < std::ssize(samples); first += step) {
      const Index size = std::min(step, std::ssize(samples) - first);
      const auto some = samples.subspan(first, size);
      call(kernel_, some, some, block.data(), team);
      for (Index t = 0; t < size; ++t) diagonal_[some[t]] = block[t * size + t];
    }
  }

  std::unique_ptr<Columns<float>> columns32(std::span<const Index> /*samples*/,
                                            Team& /*team*/) const override {
    throw std::logic_error("given kernel values are never rounded to float32");
  }

  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& /*team*/) const override {
    if (gram_ == Gram::float32) return make_stored_columns(gram32_, samples);
    if (gram_ == Gram::float64) return make_stored_columns(gram64_, samples);
    return std::make_unique<CallbackColumns>(kernel_, samples);
  }

  Kernel kernel_;
  Gram gram_ = Gram::none;  // which of the next two holds all of K
  mutable RowStore<float> gram32_{*this};
  mutable RowStore<double> gram64_{*this};
  std::vector<double> diagonal_;
};

}  // namespace

std::unique_ptr<Source> make_given_source(const Matrix& data, std::span<const Index> samples,
                                          const Kernel& kernel, SourceNeeds needs, Team& team) {
  return std::make_unique<GivenSource>(data, samples, kernel, needs, team);
}

}  // namespace widemargin
