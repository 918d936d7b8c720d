#include "kernel/native/skipping.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernel/native/boxed_panels.h"
#include "kernel/native/dense_columns.h"

namespace widemargin {
namespace {

// A smaller fit is over in milliseconds, and its boxes are a large part of the whole.
constexpr Index kLeastRows = 4096;
constexpr Index kLeastSamples = 1024;
// Boxes prove less than is true, so at least this fraction of K must be negligible.
constexpr double kLeastFarFraction = 0.4;
// Skipping must promise this fraction of the cost or less, to cover the packing that it adds.
constexpr double kWorthwhileCost = 0.7;
// A cached value costs about this much, so skipping replaces a cache only below it.
constexpr double kCachedCost = 4;
// The tests and lists add this much to the values that are computed.
constexpr double kOverhead = 1.2;
constexpr Index kProbeRows = simd::kPadding;
constexpr Index kProbeTerms = 128;
constexpr Index kProbeRegions = 6;

std::vector<Index> spread(std::span<const Index> samples, Index count) {
  std::vector<Index> some(count);
  for (Index k = 0; k < count; ++k) some[k] = samples[k * std::ssize(samples) / count];
  return some;
}

double far_fraction(const Embedding& embedding, std::span<const Index> samples, Team& team) {
  const std::vector<Index> some = spread(samples, kProbeRows);
  std::vector<double> values(kProbeRows * kProbeRows);
  std::vector<double*> rows(kProbeRows);
  for (Index t = 0; t < kProbeRows; ++t) rows[t] = values.data() + t * kProbeRows;
  DenseColumns<double>(embedding, some, team).fill_square(some, rows.data(), team);
  const auto far = std::ranges::count_if(values, [](double x) { return x < kCutoff<float>; });
  return static_cast<double>(far) / static_cast<double>(values.size());
}

// Runs the tests on some of the regions, and counts what they leave to compute.
template <class T>
double value_cost(const Embedding& embedding, std::span<const Index> some_regions,
                  std::span<const Index> some_terms, Team& team) {
  const BoxedPanels<T> panels(embedding, some_regions, team);
  TermsByFeature<T> terms;
  terms.pack(embedding, embedding.own_rows().matrix, some_terms, team);
  double cycles = 0;
  for (Index region = 0; region < panels.regions(); ++region) {
    panels.for_each_near(region, terms, [&](const auto& near) {
      cycles += static_cast<double>(near.terms.count * BoxedPanels<T>::kLeafSize) *
                embedding.dense_value_cost(near.panels.features);
    });
  }
  const double region_test =
      2 * embedding.dense_value_cost(embedding.features()) / BoxedPanels<T>::kRegionSize;
  return kOverhead * cycles / static_cast<double>(some_regions.size() * some_terms.size()) +
         region_test;
}

}  // namespace

std::optional<Skipping> plan_skipping(const Embedding& embedding, std::span<const Index> samples,
                                      bool always, Team& team) {
  if (!embedding.kernel_formula().decays_with_distance() || embedding.is_wide() ||
      embedding.features() == 0)
    return std::nullopt;
  const double full_cost = embedding.value_cost();
  if (always) return Skipping{{embedding, samples, team}, full_cost, full_cost, 0};
  if (std::ssize(samples) < kLeastRows ||
      far_fraction(embedding, samples, team) < kLeastFarFraction)
    return std::nullopt;

  Skipping plan{{embedding, samples, team}, {}, {}, kLeastSamples};
  const std::vector<Index> places = plan.order.sort(samples, team);
  constexpr Index kRegionSize = BoxedPanels<float>::kRegionSize;
  std::vector<Index> some_regions;
  for (Index k = 0; k < kProbeRegions; ++k) {
    const Index first = (2 * k + 1) * (std::ssize(samples) - kRegionSize) / (2 * kProbeRegions);
    for (const Index p : std::span(places).subspan(first, kRegionSize))
      some_regions.push_back(samples[p]);
  }
  const std::vector<Index> some_terms = spread(samples, kProbeTerms);
  const auto if_worthwhile = [&](double cost) {
    return cost < std::min(kWorthwhileCost * full_cost, kCachedCost) ? std::optional(cost)
                                                                     : std::nullopt;
  };
  plan.value_cost64 = if_worthwhile(value_cost<double>(embedding, some_regions, some_terms, team));
  if (embedding.fits_float32()) {
    plan.value_cost32 = if_worthwhile(value_cost<float>(embedding, some_regions, some_terms, team));
  }
  if (!plan.value_cost32 && !plan.value_cost64) return std::nullopt;
  return plan;
}

}  // namespace widemargin
