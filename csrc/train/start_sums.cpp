#include "train/start_sums.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "simd/tiles.h"

namespace widemargin {
namespace {

// One row seldom moves gamma="scale" further, and so many nodes then err by about a roundoff.
constexpr double kHalfWidth = 0.02;
constexpr Index kNodes = 8;
// Fewer terms or columns take less time than finding the difference does.
constexpr Index kLeastTerms = 48;

}  // namespace

template <class T>
class StartSums::ShortenedColumns final : public Columns<T> {
 public:
  ShortenedColumns(std::unique_ptr<Columns<T>> columns, const Expansion& start,
                   std::vector<double> known)
      : columns_(std::move(columns)), start_(start), known_(std::move(known)) {}

  void accumulate(std::span<const Index> samples, std::span<const double> weights, Range range,
                  double* sums, Team& team) override {
    if (2 * std::ssize(samples) > start_.size()) {
      const Expansion change = difference(
          {{samples.begin(), samples.end()}, {weights.begin(), weights.end()}}, start_, team);
      if (change.size() < std::ssize(samples)) {
        for (Index p = range.begin; p < range.end; ++p) sums[p] += known_[p];
        if (change.size() > 0)
          columns_->accumulate(change.samples, change.weights, range, sums, team);
        return;
      }
    }
    columns_->accumulate(samples, weights, range, sums, team);
  }

  void swap(std::span<const Swap> swaps, Team& team) override {
    for (const auto [front, back] : swaps) std::swap(known_[front], known_[back]);
    columns_->swap(swaps, team);
  }

  void fill_rows(std::span<const Index> samples, Range range, T* const* rows, Team& team) override {
    columns_->fill_rows(samples, range, rows, team);
  }

 private:
  std::unique_ptr<Columns<T>> columns_;
  const Expansion& start_;
  std::vector<double> known_;  // the start's sums, by position
};

class StartSums::ShortenedSource final : public SourceProxy {
 public:
  ShortenedSource(const Source& source, const StartSums& whole, std::vector<double> known)
      : SourceProxy(source), whole_(whole), known_(std::move(known)) {}

 private:
  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& team) const override {
    return shorten(SourceProxy::columns32(samples, team), samples);
  }

  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& team) const override {
    return shorten(SourceProxy::columns64(samples, team), samples);
  }

  template <class T>
  [[nodiscard]] std::unique_ptr<Columns<T>> shorten(std::unique_ptr<Columns<T>> columns,
                                                    std::span<const Index> samples) const {
    if (std::ssize(samples) < kLeastTerms) return columns;
    const std::vector<Index>& all = whole_.samples_;
    std::vector<double> known(round_up(std::ssize(samples), simd::kPadding));
    auto found = all.begin();
    for (Index p = 0; p < std::ssize(samples); ++p, ++found) {  // they are mostly in order
      if (found == all.end() || *found != samples[p])
        found = std::ranges::lower_bound(all, samples[p]);
      if (found == all.end() || *found != samples[p]) return columns;
      known[p] = known_[found - all.begin()];
    }
    return std::make_unique<ShortenedColumns<T>>(std::move(columns), whole_.start_,
                                                 std::move(known));
  }

  const StartSums& whole_;
  std::vector<double> known_;  // by the problem's samples
};

StartSums::StartSums(const Session& session, const Request& request, Index parent,
                     bool gamma_varies, Team& team) {
  if (request.start.rows == 0 || request.start.slice({parent, parent + 1}).stored() < kLeastTerms)
    return;
  std::vector<Term> terms;
  for (const Example& e :
       session.members().examples(request.problems[parent], request.start, parent, team)) {
    samples_.push_back(e.sample);
    terms.push_back({e.sample, e.start});
  }
  start_ = merge_sorted(terms);
  Kernel kernel = session.kernel();
  const int degree = kernel.kind == KernelKind::poly ? std::max(kernel.degree, 1) : 1;
  const double half_width = gamma_varies ? kHalfWidth / degree : 0;
  for (Index node = 0; node < (gamma_varies ? kNodes : 1); ++node) {
    const double angle = std::numbers::pi * (static_cast<double>(node) + 0.5) / kNodes;
    kernel.gamma = session.kernel().gamma * (1 + half_width * std::cos(angle));
    const std::unique_ptr<Source> source = session.source_with(kernel, team);
    // Sums must be the same with a cache as without, and these two kinds are quick already.
    const SourceTraits traits = source->traits();
    if (traits.wants_cache || traits.sums_collapse || traits.is_remote) return;
    std::vector<double>& sums = sums_.emplace_back(round_up(std::ssize(samples_), simd::kPadding));
    source->columns<double>(samples_, team)
        ->accumulate(start_.samples, start_.weights, {0, std::ssize(sums)}, sums.data(), team);
    gammas_.push_back(kernel.gamma);
  }
}

std::unique_ptr<Source> StartSums::beside(const Source& source, double gamma) const {
  if (gammas_.empty() || gamma > gammas_.front() || gamma < gammas_.back()) return nullptr;
  std::vector<double> known(samples_.size());
  for (Index node = 0; node < std::ssize(gammas_); ++node) {
    double factor = 1;  // Lagrange's
    for (Index other = 0; other < std::ssize(gammas_); ++other) {
      if (other != node) factor *= (gamma - gammas_[other]) / (gammas_[node] - gammas_[other]);
    }
    for (Index t = 0; t < std::ssize(known); ++t) known[t] += factor * sums_[node][t];
  }
  return std::make_unique<ShortenedSource>(source, *this, std::move(known));
}

}  // namespace widemargin
