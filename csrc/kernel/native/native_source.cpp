#include "kernel/native/native_source.h"

#include <algorithm>
#include <utility>

#include "kernel/native/byte_columns.h"
#include "kernel/native/dense_columns.h"
#include "kernel/native/embedding.h"
#include "kernel/native/near_columns.h"
#include "kernel/native/wide_columns.h"

namespace widemargin {
namespace {

// Below this many cycles a value, recomputing beats the cache's page faults and memory traffic.
constexpr double kCachedValueCost = 8;
// With this many samples, rows are so long that a cache of them mostly waits for fresh pages. Bytes
// are then cached only from the higher cost.
constexpr Index kLongRow = 32768;
constexpr double kLongCachedValueCost = 20;
// Most rows of wide data become support vectors, and each block needs an index of its own.
constexpr Index kWideWholeSize = 2048;

class NativeSource final : public Source {
 public:
  NativeSource(Embedding embedding, std::span<const Index> samples, SourceNeeds needs, Team& team)
      : embedding_(std::move(embedding)),
        skipping_(plan_skipping(embedding_, samples, needs.always_skip, team)),
        bytes_(skipping_ ? std::nullopt : ByteRows::of(embedding_, samples, team)),
        cached_cost_(bytes_ && std::ssize(samples) >= kLongRow ? kLongCachedValueCost
                                                               : kCachedValueCost),
        relies_on_zero_sum_(embedding_.is_linear() && needs.weights_sum_to_zero) {}

  [[nodiscard]] SourceTraits traits() const override {
    const double cost = value_cost();
    const Matrix& data = embedding_.own_rows().matrix;
    const Index indexed = embedding_.is_wide() ? 12 * data.stored() / data.rows : 0;
    // A dense linear expansion collapses to one term, so neither a cache nor float32 has much to
    // save.
    const bool collapses = embedding_.is_linear() && !embedding_.is_wide();
    return {.value_cost = cost,
            .bytes_per_sample = 8 * embedding_.features() + indexed,
            .whole_size = embedding_.is_wide() ? kWideWholeSize : 0,
            .wants_cache = embedding_.is_wide() || (cost > cached_cost_ && !collapses),
            .wants_float32 = embedding_.fits_float32() && !collapses,
            .calling_thread_only = false,
            .relies_on_zero_sum = relies_on_zero_sum_,
            .sums_collapse = collapses,
            .skips_far_values = skipping_.has_value()};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    const double size = embedding_.own_rows().sizes[sample];
    Rounding rounding = embedding_.rounding(size);
    if (bytes_) {
      rounding.error_scale32 =
          embedding_.kernel_formula().rounding(size, ByteRows::kSumError).error_scale32;
    }
    return rounding;
  }

  // w.x = w.(x - centre) + w.centre
  [[nodiscard]] double lost_constant(const Expansion& expansion) const override {
    return relies_on_zero_sum_ ? expansion.sum_of(embedding_.at_centre()) : 0;
  }

  void fill_square(std::span<const Index> samples, float* const* rows, Team& team) const override {
    full_columns<float>(samples, team)->fill_square(samples, rows, team);
  }
  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) const override {
    full_columns<double>(samples, team)->fill_square(samples, rows, team);
  }

 private:
  [[nodiscard]] double value_cost() const {
    if (bytes_) return ByteRows::value_cost(embedding_.features());
    return skipping_cost<float>().value_or(
        skipping_cost<double>().value_or(embedding_.value_cost()));
  }

  template <class T>
  [[nodiscard]] std::optional<double> skipping_cost() const {
    if (!skipping_) return std::nullopt;
    return sizeof(T) == sizeof(float) ? skipping_->value_cost32 : skipping_->value_cost64;
  }

  template <class T>
  std::unique_ptr<Columns<T>> make_columns(std::span<const Index> samples, Team& team) const {
    if (skipping_ && skipping_cost<T>() && std::ssize(samples) >= skipping_->least_samples) {
      return std::make_unique<NearColumns<T>>(embedding_, *skipping_, samples);
    }
    return full_columns<T>(samples, team);
  }

  template <class T>
  std::unique_ptr<Columns<T>> full_columns(std::span<const Index> samples, Team& team) const {
    if constexpr (sizeof(T) == sizeof(float)) {
      if (bytes_) return std::make_unique<ByteColumns>(embedding_, *bytes_, samples, team);
    }
    if (embedding_.is_wide()) return std::make_unique<WideColumns<T>>(embedding_, samples, team);
    return std::make_unique<DenseColumns<T>>(embedding_, samples, team);
  }

  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& team) const override {
    return make_columns<float>(samples, team);
  }

  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& team) const override {
    return make_columns<double>(samples, team);
  }

  Embedding embedding_;
  std::optional<Skipping> skipping_;
  std::optional<ByteRows> bytes_;
  double cached_cost_;
  bool relies_on_zero_sum_;
};

}  // namespace

std::unique_ptr<Source> make_native_source(const Matrix& data, std::span<const Index> samples,
                                           const Kernel& kernel, SourceNeeds needs, Team& team) {
  return std::make_unique<NativeSource>(Embedding(data, samples, kernel, needs, team), samples,
                                        needs, team);
}

}  // namespace widemargin
