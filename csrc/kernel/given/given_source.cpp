#include "kernel/given/given_source.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/buffer.h"
#include "base/parallel.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

constexpr double kLookupCost = 3;
// A guess: a callback is vectorised NumPy at best.
constexpr double kCallbackCost = 50;
// Enough values in one call to bury its overhead, and few enough to bound its memory.
constexpr Index kCallbackValues = Index{1} << 19;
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

class GivenColumns : public Columns<double> {
 public:
  explicit GivenColumns(std::span<const Index> samples)
      : samples_(samples.begin(), samples.end()) {}

  void swap(std::span<const Swap> swaps, Team& /*team*/) override {
    for (const auto [front, back] : swaps) std::swap(samples_[front], samples_[back]);
  }

  void fill_rows(std::span<const Index> samples, Range range, double* const* rows,
                 Team& team) override {
    const Index end = std::min(range.end, std::ssize(samples_));
    for (Index t = 0; t < std::ssize(samples); ++t)
      std::fill(rows[t] + end, rows[t] + range.end, 0);
    fetch(samples, std::span(samples_).subspan(range.begin, end - range.begin), rows, range.begin,
          team);
  }

 private:
  // rows[t][offset + p] = K(left[t], right[p])
  virtual void fetch(std::span<const Index> left, std::span<const Index> right, double* const* rows,
                     Index offset, Team& team) = 0;

  std::vector<Index> samples_;
};

class MatrixColumns final : public GivenColumns {
 public:
  MatrixColumns(const Matrix& gram, std::span<const Index> samples)
      : GivenColumns(samples), gram_(gram) {}

  [[nodiscard]] bool holds_rows() const override { return true; }

 private:
  void fetch(std::span<const Index> left, std::span<const Index> right, double* const* rows,
             Index offset, Team& team) override {
    const auto gather = [&](const auto* values) {
      const Index grain = static_cast<Index>(kTaskCycles / kLookupCost) / std::ssize(right) + 1;
      team.for_each_piece({0, std::ssize(left)}, grain, [&](Range piece) {
        for (Index t = piece.begin; t < piece.end; ++t) {
          const auto* row = values + left[t] * gram_.columns;
          std::ranges::transform(right, rows[t] + offset, [row](Index p) { return row[p]; });
        }
      });
    };
    gram_.float32 != nullptr ? gather(gram_.float32) : gather(gram_.float64);
  }

  Matrix gram_;
};

class CallbackColumns final : public GivenColumns {
 public:
  CallbackColumns(const Kernel& kernel, std::span<const Index> samples)
      : GivenColumns(samples), kernel_(kernel) {}

  // Asks for bands of the lower half. So K is symmetric even if the callback's values are noisy.
  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) override {
    const Index count = std::ssize(samples);
    const Index height = count <= kMostRowsInOneCall ? count : rows_in_a_call(count);
    for (Index first = 0; first < count; first += height) {
      const Index end = std::min(first + height, count);
      ask(samples.subspan(first, end - first), samples.first(end), rows + first, 0, team);
      tiles_for<double>(team.isa()).mirror(rows, first, end);
      for (Index t = first; t < end; ++t) {
        for (Index p = first; p < t; ++p) rows[p][t] = rows[t][p];
        std::fill(rows[t] + count, rows[t] + round_up(count, simd::kPadding), 0);
      }
    }
  }

 private:
  void fetch(std::span<const Index> left, std::span<const Index> right, double* const* rows,
             Index offset, Team& team) override {
    const Index height = rows_in_a_call(std::ssize(right));
    for (Index first = 0; first < std::ssize(left); first += height) {
      const auto some = left.subspan(first, std::min(height, std::ssize(left) - first));
      ask(some, right, rows + first, offset, team);
    }
  }

  static Index rows_in_a_call(Index columns) {
    return round_up(kCallbackValues / std::clamp<Index>(columns, 1, kCallbackColumns),
                    simd::kPadding);
  }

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
  Buffer<double> block_;
};

class GivenSource final : public Source {
 public:
  GivenSource(const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
              SourceNeeds needs, Team& team)
      : gram_(data),
        kernel_(kernel),
        has_gram_(!is_callback() || needs.all_values),
        diagonal_(data.rows) {
    if (!has_gram_) {
      ask_for_diagonal(samples, team);
      return;
    }
    if (is_callback()) ask_for_gram(team);
    for (const Index row : samples) {
      const Index at = row * gram_.columns + row;
      diagonal_[row] = gram_.float32 != nullptr ? gram_.float32[at] : gram_.float64[at];
    }
  }

  // What the solver sees of a callback is the same with all of K or without, and so are its steps.
  [[nodiscard]] SourceTraits traits() const override {
    return {.value_cost = is_callback() ? kCallbackCost : kLookupCost,
            .bytes_per_sample = 8,
            .whole_size = 0,
            .wants_cache = is_callback(),
            .wants_float32 = false,
            .calling_thread_only = !has_gram_,
            .relies_on_zero_sum = false};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    const double norm = std::sqrt(std::abs(diagonal_[sample]));
    return {norm, 4 * norm, 4 * norm};
  }

 private:
  [[nodiscard]] bool is_callback() const { return kernel_.kind == KernelKind::callback; }

  void ask_for_gram(Team& team) {
    const Index stride = round_up(gram_.rows, simd::kPadding) | simd::kPadding;
    values_.reserve(gram_.rows * stride);
    std::vector<Index> all(gram_.rows);
    std::iota(all.begin(), all.end(), 0);
    std::vector<double*> rows(gram_.rows);
    for (const Index row : all) rows[row] = values_.data() + row * stride;
    CallbackColumns(kernel_, all).fill_square(all, rows.data(), team);
    gram_ = {gram_.rows, stride, values_.data()};
  }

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
    if (has_gram_) return std::make_unique<MatrixColumns>(gram_, samples);
    return std::make_unique<CallbackColumns>(kernel_, samples);
  }

  Matrix gram_;
  Kernel kernel_;
  bool has_gram_;
  Buffer<double> values_;  // of a callback's whole K
  std::vector<double> diagonal_;
};

}  // namespace

std::unique_ptr<Source> make_given_source(const Matrix& data, std::span<const Index> samples,
                                          const Kernel& kernel, SourceNeeds needs, Team& team) {
  return std::make_unique<GivenSource>(data, samples, kernel, needs, team);
}

}  // namespace widemargin
