#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "kernel/device/device.h"
#include "kernel/native/dense_columns.h"
#include "kernel/native/embedding.h"

namespace widemargin {
namespace {

// Packing a sample for the CPU's tiles costs as much as this many values.
constexpr Index kPackingValues = 32;
// Enough to fill a device against any basis, and few enough that threads share the host's part.
constexpr Index kBasisRows = Index{1} << 17;

// In float32, a device's dot product is three products of float16 halves, on tensor cores. In units
// of roundoff: each factor's two halves lose 4 at most, and so does leaving out the fourth product.
constexpr double kSplitError = 12;
// Tensor cores cut off their sum after each 16 features, where a CPU rounds to nearest. Those
// errors have one sign, so they add up in full: 2 units each, of a sum that is half done on
// average.
constexpr double kFeaturesACut = 16;

using HostObject = std::unique_ptr<void, void (*)(void*)>;

HostObject take(const Device& device, void* object) {
  if (object == nullptr) throw Cancelled();
  return {object, device.release};
}

TilePlan plan_of(const Embedding& embedding) {
  const KernelFormula& formula = embedding.kernel_formula();
  const std::vector<double> centre(embedding.centre().begin(), embedding.centre().end());
  return {formula.metric,
          formula.link,
          formula.scale,
          formula.kernel.degree,
          formula.bias(),
          centre,
          embedding.dense_value_cost(embedding.features())};
}

Embedding embed(const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
                SourceNeeds needs, Team& team) {
  needs.dense = true;
  return {data, samples, kernel, needs, team};
}

template <class T>
class DeviceColumns final : public Columns<T> {
 public:
  DeviceColumns(const Device& device, void* tile, const Embedding& embedding,
                std::span<const Index> samples)
      : device_(device),
        tile_(tile),
        embedding_(embedding),
        samples_(samples.begin(), samples.end()),
        list_(nullptr, device.release) {}

  void swap(std::span<const Swap> swaps, Team& /*team*/) override {
    for (const auto [front, back] : swaps) std::swap(samples_[front], samples_[back]);
    list_.reset();
  }

  // Rows agree bit for bit however they are asked for, so the width alone says who computes them.
  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    const Range used = within_list(range);
    for (Index t = 0; t < std::ssize(samples); ++t)
      std::fill(rows[t] + used.end, rows[t] + range.end, T{0});
    if (samples.empty() || used.size() == 0) return;
    if (fills_on_cpu()) {
      std::vector<T*> starts(rows, rows + samples.size());
      for (T*& start : starts) start += range.begin;
      return on_cpu(used, team).fill_rows(samples, padded(used), starts.data(), team);
    }
    const auto [owner, values] = evaluate<T>(samples, nullptr, used);
    const Index grain = static_cast<Index>(kTaskCycles) / used.size() + 1;
    team.for_each_piece({0, std::ssize(samples)}, grain, [&, from = values](Range piece) {
      for (Index t = piece.begin; t < piece.end; ++t)
        std::copy_n(from + t * used.size(), used.size(), rows[t] + used.begin);
    });
  }

  void fill_square(std::span<const Index> samples, T* const* rows, Team& team) override {
    if (!fills_on_cpu()) return Columns<T>::fill_square(samples, rows, team);
    on_cpu({0, std::ssize(samples)}, team).fill_square(samples, rows, team);
  }

  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    const Range used = within_list(range);
    if (samples.empty() || used.size() == 0) return;
    sums += used.begin;
    const auto values = static_cast<double>((std::ssize(samples) + kPackingValues) * used.size());
    if (values * embedding_.value_cost() < device_.call_cycles)
      return on_cpu(used, team).accumulate(samples, weights, padded(used), sums, team);
    team.check();
    const auto [owner, found] = evaluate<double>(samples, weights.data(), used);
    constexpr double kAdditionCycles = 4;  // from memory
    sweep({0, used.size()}, kAdditionCycles, team, [&, from = found](Range piece) {
      for (Index p = piece.begin; p < piece.end; ++p) sums[p] += from[p];
    });
  }

 private:
  [[nodiscard]] bool fills_on_cpu() const { return embedding_.value_cost() < device_.fetch_cycles; }

  [[nodiscard]] Range within_list(Range range) const {
    return {range.begin, std::clamp(std::ssize(samples_), range.begin, range.end)};
  }

  static Range padded(Range used) { return {0, round_up(used.size(), simd::kPadding)}; }

  DenseColumns<T> on_cpu(Range used, Team& team) const {
    return {embedding_, std::span(samples_).subspan(used.begin, used.size()), team};
  }

  void* list() {
    const std::scoped_lock lock(mutex_);
    if (!list_)
      list_ =
          take(device_, device_.upload_list(device_.host, samples_.data(), std::ssize(samples_)));
    return list_.get();
  }

  template <class Value>
  std::pair<HostObject, const Value*> evaluate(std::span<const Index> terms, const double* weights,
                                               Range used) {
    const TileCall call{
        tile_, list(), used, terms.data(), weights, std::ssize(terms), sizeof(T) == sizeof(float)};
    const void* values = nullptr;
    HostObject owner = take(device_, device_.evaluate(device_.host, call, &values));
    return {std::move(owner), static_cast<const Value*>(values)};
  }

  const Device& device_;
  void* tile_;
  const Embedding& embedding_;
  std::vector<Index> samples_;
  std::mutex mutex_;
  HostObject list_;  // samples_ on the device, from their first use there
};

class DeviceSource final : public Source {
 public:
  DeviceSource(const Device& device, Embedding embedding, SourceNeeds needs)
      : device_(device),
        embedding_(std::move(embedding)),
        tile_(take(device, device.open_tile(device.host, plan_of(embedding_)))),
        relies_on_zero_sum_(embedding_.is_linear() && needs.weights_sum_to_zero) {}

  [[nodiscard]] SourceTraits traits() const override {
    return {.value_cost = embedding_.dense_value_cost(embedding_.features()),
            .bytes_per_sample = 2 * sizeof(Index),
            .whole_size = 0,
            .wants_cache = false,
            .wants_float32 = embedding_.fits_float32() && !embedding_.is_linear(),
            .calling_thread_only = false,
            .relies_on_zero_sum = relies_on_zero_sum_,
            .sums_collapse = embedding_.is_linear(),
            .is_remote = true,
            .batches = {.cycles = device_.batch_cycles, .basis_rows = kBasisRows}};
  }

  [[nodiscard]] Rounding rounding(Index sample) const override {
    const double size = embedding_.own_rows().sizes[sample];
    Rounding rounding = embedding_.rounding(size);
    if (embedding_.metric() != simd::Metric::dot) return rounding;
    const double cuts = std::ceil(static_cast<double>(embedding_.features()) / kFeaturesACut);
    rounding.error_scale32 +=
        embedding_.kernel_formula().rounding(size, kSplitError + cuts).error_scale32;
    return rounding;
  }

  [[nodiscard]] double lost_constant(const Expansion& expansion) const override {
    return relies_on_zero_sum_ ? expansion.sum_of(embedding_.at_centre()) : 0;
  }

 private:
  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& /*team*/) const override {
    return std::make_unique<DeviceColumns<float>>(device_, tile_.get(), embedding_, samples);
  }

  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& /*team*/) const override {
    return std::make_unique<DeviceColumns<double>>(device_, tile_.get(), embedding_, samples);
  }

  Device device_;
  Embedding embedding_;
  HostObject tile_;
  bool relies_on_zero_sum_;
};

}  // namespace

SourceFactory device_sources(const Device& device) {
  return [device](const Matrix& data, std::span<const Index> samples, const Kernel& kernel,
                  SourceNeeds needs, Team& team) {
    return std::make_unique<DeviceSource>(device, embed(data, samples, kernel, needs, team), needs);
  };
}

TilePlan plan_tile(const Matrix& vectors, const Kernel& kernel, Team& team) {
  std::vector<Index> rows(vectors.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return plan_of(embed(vectors, rows, kernel, {}, team));
}

}  // namespace widemargin
