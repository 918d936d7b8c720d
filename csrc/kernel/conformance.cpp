#include "kernel/conformance.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/math.h"
#include "simd/tiles.h"

namespace widemargin {
namespace {

// The source's bound on rounding is "about" right, and the true kernel is itself rounded.
constexpr double kSlack = 2;

template <class T>
struct Square {
  std::vector<std::vector<T>> values;
  std::vector<T*> rows;

  explicit Square(Index count)
      : values(count, std::vector<T>(round_up(count, simd::kPadding), NAN)) {
    for (std::vector<T>& row : values) rows.push_back(row.data());
  }
};

template <class T>
class Conformance {
 public:
  Conformance(const Source& source, std::span<const Index> samples, const TrueKernel& kernel,
              std::set<std::string>& broken, Team& team)
      : source_(source),
        samples_(samples),
        kernel_(kernel),
        broken_(broken),
        team_(team),
        count_(std::ssize(samples)),
        padded_(round_up(count_, simd::kPadding)),
        square_(count_),
        order_(count_) {
    std::iota(order_.begin(), order_.end(), 0);
    for (Index t = 0; t < count_; ++t) weights_.push_back(std::sin(static_cast<double>(t + 1)));
  }

  void check() {
    source_.fill_square(samples_, square_.rows.data(), team_);
    check_square();
    const auto columns = source_.columns<T>(samples_, team_);
    check_rows(*columns);
    check_sums(*columns);
    std::vector<Swap> swaps;
    for (Index front = 0; front < count_ / 2; front += 3) {
      swaps.push_back({front, count_ / 2 + front});
      std::swap(order_[front], order_[count_ / 2 + front]);
    }
    columns->swap(swaps, team_);
    check_rows(*columns);
    check_sums(*columns);
  }

 private:
  void expect(bool holds, const char* promise) const {
    if (!holds)
      broken_.insert(std::string(promise) +
                     (sizeof(T) == sizeof(float) ? ", in float32" : ", in float64"));
  }

  [[nodiscard]] double allowed_error(Index i, Index j) const {
    const Rounding x = source_.rounding(samples_[i]);
    const Rounding z = source_.rounding(samples_[j]);
    constexpr auto kScale =
        sizeof(T) == sizeof(float) ? &Rounding::error_scale32 : &Rounding::error_scale64;
    const double cutoff = source_.traits().skips_far_values ? kCutoff<T> : 0;
    return cutoff + kSlack * kRoundoff<T> * std::max(x.*kScale * z.norm, z.*kScale * x.norm);
  }

  void check_square() const {
    bool accurate = true;
    bool symmetric = true;
    bool bounded = true;
    bool finite = true;
    for (Index i = 0; i < count_; ++i) {
      for (Index j = 0; j < count_; ++j) {
        const double value = square_.values[i][j];
        const double norms =
            source_.rounding(samples_[i]).norm * source_.rounding(samples_[j]).norm;
        accurate &= std::abs(value - kernel_(samples_[i], samples_[j])) <= allowed_error(i, j);
        symmetric &= value == square_.values[j][i];
        bounded &= std::abs(value) <= norms + allowed_error(i, j);
      }
      finite &= std::ranges::all_of(square_.values[i], [](T x) { return std::isfinite(x); });
    }
    expect(accurate, "values are as accurate as rounding() says");
    expect(symmetric, "values are symmetric bit for bit");
    expect(bounded, "values are bounded by the norms");
    expect(finite, "the padding of a square is finite");
  }

  [[nodiscard]] bool is_row(Index t, const T* row) const {
    for (Index p = 0; p < count_; ++p) {
      if (row[p] != square_.values[t][order_[p]]) return false;
    }
    return true;
  }

  void check_rows(Columns<T>& columns) const {
    Square<T> found(count_);
    for (Index end = padded_; end > 0; end -= simd::kPadding) {
      columns.fill_rows(samples_, {end - simd::kPadding, end}, found.rows.data(), team_);
    }
    bool filled = true;
    bool known = true;
    for (Index t = 0; t < count_; ++t) {
      const T* row = columns.known_row(samples_[t], padded_);
      filled &= is_row(t, found.rows[t]);
      known &= row == nullptr || is_row(t, row);
    }
    expect(filled, "rows, in any pieces, are those of the square bit for bit");
    expect(known, "known rows are those of the square");
  }

  void check_sums(Columns<T>& columns) const {
    constexpr double kStart = 0.25;
    std::vector<double> whole(padded_, kStart);
    columns.accumulate(samples_, weights_, {0, padded_}, whole.data(), team_);
    std::vector<double> pieces(padded_, kStart);
    for (Index end = padded_; end > 0; end -= simd::kPadding) {
      columns.accumulate(samples_, weights_, {end - simd::kPadding, end}, pieces.data(), team_);
    }
    bool accurate = true;
    for (Index p = 0; p < count_; ++p) {
      double sum = kStart;
      double allowed = kRoundoff<double> * static_cast<double>(count_);
      for (Index t = 0; t < count_; ++t) {
        sum += weights_[t] * kernel_(samples_[t], samples_[order_[p]]);
        allowed += std::abs(weights_[t]) * allowed_error(t, order_[p]);
      }
      accurate &= std::abs(whole[p] - sum) <= allowed && std::abs(pieces[p] - sum) <= allowed;
    }
    expect(accurate, "accumulate adds K @ weights, on any range");

    Team alone({.threads = 1, .isa = team_.isa()});
    std::vector<double> again(padded_, kStart);
    columns.accumulate(samples_, weights_, {0, padded_}, again.data(), alone);
    expect(std::equal(whole.begin(), whole.begin() + count_, again.begin()),
           "the threads change no bit of a sum");
  }

  const Source& source_;
  std::span<const Index> samples_;
  const TrueKernel& kernel_;
  std::set<std::string>& broken_;
  Team& team_;
  Index count_;
  Index padded_;
  Square<T> square_;
  std::vector<Index> order_;  // by position: a place in samples_
  std::vector<double> weights_;
};

}  // namespace

std::set<std::string> broken_promises(const Source& source, std::span<const Index> samples,
                                      const TrueKernel& kernel, Team& team) {
  const SourceTraits traits = source.traits();
  std::set<std::string> broken;
  if (!(traits.value_cost > 0 && traits.bytes_per_sample >= 0)) broken.insert("costs are positive");
  Conformance<double>(source, samples, kernel, broken, team).check();
  if (traits.wants_float32) Conformance<float>(source, samples, kernel, broken, team).check();
  return broken;
}

std::set<std::string> broken_promises(const SourceFactory& factory, const Matrix& data,
                                      const Kernel& kernel, bool last_digits, Team& team) {
  std::vector<Index> all(data.rows);
  std::iota(all.begin(), all.end(), 0);
  Square<double> truth(data.rows);
  make_source(data, all, kernel, {false, true}, team)->fill_square(all, truth.rows.data(), team);
  const auto source = make_source(data, all, kernel, {false, last_digits}, team, factory);
  return broken_promises(*source, all, [&](Index i, Index j) { return truth.values[i][j]; }, team);
}

}  // namespace widemargin
