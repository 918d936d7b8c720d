#include "model/near_scorer.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/math.h"
#include "kernel/native/boxed_panels.h"
#include "kernel/native/skipping.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

using Panels = BoxedPanels<double>;

// Every function has a weight for every vector here, and adds this fraction to a value's cost.
constexpr Index kMostFunctions = 32;
constexpr double kFunctionCost = 0.15;
// Of the cost of all values: float32 takes half, and a block's few near rows leave tiles part
// empty.
constexpr double kWorthwhileCost = 0.25;

class NearScorer final : public Scorer {
 public:
  NearScorer(const Model& model, const Embedding& embedding, std::span<const Index> ordered,
             Team& team)
      : model_(model),
        embedding_(embedding),
        panels_(embedding, ordered, team),
        length_(round_up(std::ssize(ordered), Panels::kLeafSize)),
        weights_(model.coefficients.rows * length_) {
    std::vector<Index> place_of(model.vectors.rows);
    for (Index p = 0; p < std::ssize(ordered); ++p) place_of[ordered[p]] = p;
    for (Index function = 0; function < model.coefficients.rows; ++function) {
      model.coefficients.for_each_entry(function, [&](Index vector, double x) {
        weights_[function * length_ + place_of[vector]] = x;
      });
    }
  }

  void score(const SizedRows& queries, std::span<const Index> rows, double* out,
             Team& team) const override {
    const Index functions = model_.coefficients.rows;
    TermsByFeature<double> terms;
    terms.pack(embedding_, queries.matrix, rows, team);
    // There is a row to spare, as the tiles prefetch past the end.
    std::array<std::array<double, Panels::kLeafSize>, kBlockRows + 1> values;
    std::array<double*, kBlockRows> value_rows{};
    for (Index r = 0; r < kBlockRows; ++r) value_rows[r] = values[r].data();
    std::fill_n(out, std::ssize(rows) * functions, 0.0);
    const auto add = [&](const Panels::Near& near) {
      tiles_for<double>(team.isa())
          .fill_rows(embedding_.formula<double>(), near.terms, near.panels, 0, Panels::kLeafSize,
                     value_rows.data(), false);
      for (Index t = 0; t < near.terms.count; ++t) {
        double* sums = out + near.batch[near.terms.chosen[t]] * functions;
        for (Index f = 0; f < functions; ++f) {
          sums[f] += dot(values[t],
                         std::span(weights_).subspan(f * length_ + near.first, Panels::kLeafSize));
        }
      }
    };
    for (Index region = 0; region < panels_.regions(); ++region)
      panels_.for_each_near(region, terms, std::cref(add));
    team.check();
    for (Index at = 0; at < std::ssize(rows) * functions; ++at)
      out[at] += model_.intercepts[at % functions];
  }

 private:
  const Model& model_;
  const Embedding& embedding_;
  Panels panels_;
  Index length_;
  std::vector<double> weights_;  // [function][place in the panels]
};

}  // namespace

std::unique_ptr<Scorer> make_near_scorer(const Model& model, const Embedding& embedding,
                                         std::span<const Index> vectors, Team& team) {
  const Index functions = model.coefficients.rows;
  if (functions > kMostFunctions) return nullptr;
  const std::optional<Skipping> plan = plan_skipping(embedding, vectors, false, team);
  if (!plan || !plan->value_cost64) return nullptr;
  const double cost = *plan->value_cost64 * (1 + kFunctionCost * static_cast<double>(functions));
  if (cost > kWorthwhileCost * embedding.value_cost()) return nullptr;
  std::vector<Index> ordered = plan->order.sort(vectors, team);
  for (Index& place : ordered) place = vectors[place];
  return std::make_unique<NearScorer>(model, embedding, ordered, team);
}

}  // namespace widemargin
