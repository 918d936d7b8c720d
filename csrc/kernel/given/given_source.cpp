#include "kernel/given/given_source.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/buffer.h"
#include "base/parallel.h"

namespace widemargin {
namespace {

constexpr double kLookupCost = 3;
// A guess: a callback is vectorised NumPy at best.
constexpr double kCallbackCost = 50;
// Enough values in one call to bury its overhead, and few enough to bound its memory.
constexpr Index kCallbackRows = 128;
constexpr Index kCallbackColumns = 4096;
// The diagonal is read off square blocks, so each entry costs this many values.
constexpr Index kDiagonalBlock = 32;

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
  CallbackColumns(const Kernel& kernel, Index most_rows, std::span<const Index> samples)
      : GivenColumns(samples), kernel_(kernel), most_rows_(most_rows) {}

 private:
  void fetch(std::span<const Index> left, std::span<const Index> right, double* const* rows,
             Index offset, Team& team) override {
    for (Index first = 0; first < std::ssize(left); first += most_rows_) {
      const auto some = left.subspan(first, std::min(most_rows_, std::ssize(left) - first));
      for (Index p = 0; p < std::ssize(right); p += kCallbackColumns) {
        const Index width = std::min(kCallbackColumns, std::ssize(right) - p);
        block_.reserve(std::ssize(some) * width);
        call(kernel_, some, right.subspan(p, width), block_.data(), team);
        for (Index t = 0; t < std::ssize(some); ++t) {
          std::copy_n(block_.data() + t * width, width, rows[first + t] + offset + p);
        }
      }
    }
  }

  Kernel kernel_;
  Index most_rows_;
  Buffer<double> block_;
};

class GivenSource final : public Source {
 public:
  GivenSource(const Matrix& data, std::span<const Index> samples, const Kernel& kernel, Team& team)
      : data_(data),
        kernel_(kernel),
        most_rows_(std::min(kCallbackRows, ceil_div(std::ssize(samples), 4))),
        diagonal_(data.rows) {
    if (is_callback()) {
      ask_for_diagonal(samples, team);
      return;
    }
    for (const Index row : samples) {
      const Index at = row * data.columns + row;
      diagonal_[row] = data.float32 != nullptr ? data.float32[at] : data.float64[at];
    }
  }

  [[nodiscard]] SourceTraits traits() const override {
    return {.value_cost = is_callback() ? kCallbackCost : kLookupCost,
            .bytes_per_sample = 8,
            .whole_size = 0,
            .wants_cache = is_callback(),
            .wants_float32 = false,
            .calling_thread_only = is_callback(),
            .relies_on_zero_sum = false};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    const double norm = std::sqrt(std::abs(diagonal_[sample]));
    return {norm, 4 * norm, 4 * norm};
  }

 private:
  [[nodiscard]] bool is_callback() const { return kernel_.kind == KernelKind::callback; }

  void ask_for_diagonal(std::span<const Index> samples, Team& team) {
    const Index step = std::min(kDiagonalBlock, most_rows_);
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
    if (is_callback()) return std::make_unique<CallbackColumns>(kernel_, most_rows_, samples);
    return std::make_unique<MatrixColumns>(data_, samples);
  }

  Matrix data_;
  Kernel kernel_;
  Index most_rows_;  // in one call: never all of K, however small the problem
  std::vector<double> diagonal_;
};

}  // namespace

std::unique_ptr<Source> make_given_source(const Matrix& data, std::span<const Index> samples,
                                          const Kernel& kernel, Team& team) {
  return std::make_unique<GivenSource>(data, samples, kernel, team);
}

}  // namespace widemargin
