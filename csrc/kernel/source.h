// The seam between the solver and a kernel. Dense, sparse, precomputed and callback kernels all
// offer two things: rows of K, and sums += K @ weights.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/index.h"
#include "base/matrix.h"
#include "base/team.h"
#include "kernel/expansion.h"
#include "kernel/formula.h"
#include "kernel/kernel.h"

namespace widemargin {

// A list of swaps is sorted by `front`, and every `front` comes before every `back`.
struct Swap {
  Index front;
  Index back;
};

// A list of samples, prepared to serve as the columns of K in precision T. Ranges count positions
// in the list; their ends are multiples of simd::kPadding, to which the list is padded.
template <class T>
class Columns {
 public:
  virtual ~Columns() = default;

  virtual void swap(std::span<const Swap> swaps, Team& team) = 0;

  // rows[t][p] = K(samples[t], p). For a native source, threads may call this at once.
  virtual void fill_rows(std::span<const Index> samples, Range range, T* const* rows,
                         Team& team) = 0;

  // The same where `samples` is the list itself, less its padding.
  virtual void fill_square(std::span<const Index> samples, T* const* rows, Team& team);

  // sums[p] += sum over t of weights[t] * K(samples[t], p)
  virtual void accumulate(std::span<const Index> samples, std::span<const double> weights,
                          Range range, double* sums, Team& team);

  // Rows are computed to at least this length, however few positions are asked for.
  [[nodiscard]] virtual Index shortest_row() const { return 0; }

  // Whether every row is in memory once it has been asked for, so that a cache would only copy it.
  // Such columns sum as a RowCache does.
  [[nodiscard]] virtual bool holds_rows() const { return false; }

  // K(sample, [0, end)) if it can be had without work, or else null.
  [[nodiscard]] virtual const T* known_row(Index /*sample*/, Index /*end*/) const {
    return nullptr;
  }

 protected:
  // fill_square from its lower half, where fill_rows takes any range of whole panels. A task is a
  // patch of a band of rows, which must be long enough to repay preparing those again.
  void fill_by_symmetry(std::span<const Index> samples, T* const* rows, double value_cost,
                        Index patch_length, Team& team);
};

// In float32, the unit roundoff. In float64, so little that a million such values together are
// within the rounding of their sum.
template <class T>
constexpr int kCutoffExponent = sizeof(T) == sizeof(float) ? 24 : 60;
template <class T>
constexpr double kCutoff = 1.0 / static_cast<double>(Index{1} << kCutoffExponent<T>);

// How much work the solver hands over at a time. The defaults suit a CPU.
struct BatchSizes {
  // The most variables in a working set. Its block of K takes 16 MB in float32.
  Index working_set = 2048;
  // The work in one call of accumulate, between which the clock is read: under 0.1 s.
  double cycles = 4e8;
  // The packed columns that a float64 recheck holds at once.
  Index recheck_bytes = Index{16} << 20;
  // The rows in one product with a capped machine's basis. They repay packing the basis, and their
  // panels stay in L2.
  Index basis_rows = 1024;
};

struct SourceTraits {
  double value_cost;  // of one kernel value, in cycles of a typical core
  Index bytes_per_sample;
  Index whole_size;  // up to this many variables, all of K is worth computing at the start
  bool wants_cache;
  bool wants_float32;
  bool calling_thread_only;
  bool relies_on_zero_sum;  // it has shifted the data, which only weights that sum to zero ignore
  bool sums_collapse = false;     // accumulate costs the same for many terms as for one
  bool skips_far_values = false;  // accumulate may take values below kCutoff for zero
  bool is_remote = false;         // each call is dear, and rows of K far dearer than their sums
  BatchSizes batches{};
};

class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual SourceTraits traits() const = 0;
  [[nodiscard]] virtual Rounding rounding(Index sample) const = 0;

  // A source may shift the data where that leaves the dual alone. This is the constant that the
  // shift takes from an expansion whose weights sum to zero.
  [[nodiscard]] virtual double lost_constant(const Expansion& /*expansion*/) const { return 0; }

  template <class T>
  std::unique_ptr<Columns<T>> columns(std::span<const Index> samples, Team& team) const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return columns32(samples, team);
    } else {
      return columns64(samples, team);
    }
  }

  // rows[t][p] = K(samples[t], samples[p]), in rows padded to simd::kPadding.
  virtual void fill_square(std::span<const Index> samples, float* const* rows, Team& team) const {
    columns32(samples, team)->fill_square(samples, rows, team);
  }
  virtual void fill_square(std::span<const Index> samples, double* const* rows, Team& team) const {
    columns64(samples, team)->fill_square(samples, rows, team);
  }

 private:
  virtual std::unique_ptr<Columns<float>> columns32(std::span<const Index>, Team&) const = 0;
  virtual std::unique_ptr<Columns<double>> columns64(std::span<const Index>, Team&) const = 0;
};

// A base for sources that give the values of another, bit for bit, but some of them sooner.
class SourceProxy : public Source {
 public:
  explicit SourceProxy(const Source& source) : source_(source) {}

  [[nodiscard]] SourceTraits traits() const override { return source_.traits(); }
  [[nodiscard]] Rounding rounding(Index sample) const override { return source_.rounding(sample); }
  [[nodiscard]] double lost_constant(const Expansion& expansion) const override {
    return source_.lost_constant(expansion);
  }
  void fill_square(std::span<const Index> samples, float* const* rows, Team& team) const override {
    source_.fill_square(samples, rows, team);
  }
  void fill_square(std::span<const Index> samples, double* const* rows, Team& team) const override {
    source_.fill_square(samples, rows, team);
  }

 protected:
  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& team) const override {
    return source_.columns<float>(samples, team);
  }
  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& team) const override {
    return source_.columns<double>(samples, team);
  }

 private:
  const Source& source_;
};

struct SourceNeeds {
  bool weights_sum_to_zero;  // so the linear kernel may be centred
  bool last_digits;          // so RBF must not expand |x - z|^2
  bool all_values = false;   // so a callback is asked for all of K at the start
  bool always_skip = false;  // see make_skipping_source
  bool dense = false;        // so sparse rows are spread out, however wide
  bool indexed = false;      // so all their columns go into an index, however frequent
};

// Makes a source for `samples`, the rows of `data` that will be used. Both outlive the source.
// Another back end, such as a device, supplies its own.
using SourceFactory = std::function<std::unique_ptr<Source>(
    const Matrix& data, std::span<const Index> samples, const Kernel&, SourceNeeds, Team&)>;

std::unique_ptr<Source> make_cpu_source(const Matrix& data, std::span<const Index> samples,
                                        const Kernel& kernel, SourceNeeds needs, Team& team);

// For tests: skips far values wherever the kernel allows, even where that does not pay.
std::unique_ptr<Source> make_skipping_source(const Matrix& data, std::span<const Index> samples,
                                             const Kernel& kernel, SourceNeeds needs, Team& team);

// Calls the factory. Throws std::invalid_argument if kernel values would be too large to work with.
std::unique_ptr<Source> make_source(const Matrix& data, std::span<const Index> samples,
                                    const Kernel& kernel, SourceNeeds needs, Team& team,
                                    const SourceFactory& factory = make_cpu_source);

}  // namespace widemargin
