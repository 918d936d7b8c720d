#include "linear/dual_passes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace widemargin::linear {
namespace {

// A dual is shrunk if the gradient holds it on a bound by this fraction of the last pass's worst
// violation. Few rows come near the worst, and the checks bring mistakes back.
constexpr double kShrinkingDepth = 0.03;
// The first pass has only the worst violation so far to go by, and a rough model. With several
// outputs, that is too rough to shrink by.
constexpr double kFirstShrinkingDepth = 0.15;
// A check brings back more than a pass would keep, as each row that it misses costs another check.
constexpr double kUnshrinkingDepth = 0.1;
// Of a row's duals that are zero, at most this many are made active at a time.
constexpr Index kMostNewOutputs = 6;
// A row's heat is its violation, or what is left of earlier ones after cooling by a factor each
// pass. It is hot within a fraction of the worst violation.
constexpr double kCooling = 0.8;
constexpr double kHotFraction = 0.2;
// Hot rows get extra turns until their violations fall to this fraction of the worst, or until that
// has cost a third of a pass.
constexpr double kHotGoal = 0.1;
constexpr Index kPassOverRevisits = 3;
constexpr Index kEntriesBetweenPolls = Index{1} << 18;

}  // namespace

DualPasses::DualPasses(const Problem& problem, const Loss& loss, Iterate& iterate)
    : problem_(problem),
      loss_(loss),
      design_(*problem.design.stored()),
      iterate_(iterate),
      preconditioner_(problem),
      models_(Buffer<double>::for_scattered_reads(2 * problem.unknowns())),
      model_(models_.data(), problem.unknowns()),
      last_model_(models_.data() + problem.unknowns(), problem.unknowns()),
      residuals_(problem.outputs),
      scratch_(problem.outputs),
      all_outputs_(problem.outputs),
      between_polls_(ceil_div(kEntriesBetweenPolls, design_.entries_a_row() * problem.outputs)),
      least_stiffness_(2 * kRoundoff<double> * problem.stiffness()) {
  rows_.reserve(problem.rows());
  std::iota(all_outputs_.begin(), all_outputs_.end(), 0);
  // The first pass chooses among each row's outputs when it comes to that row.
  for (Index i = 0; i < problem.rows(); ++i) {
    design_.team().check_now_and_then(i);
    rows_.push_back({i, 0, 0});
    if (problem.outputs == 1) admit(rows_.back());
  }
  std::ranges::copy(iterate.model, model_.begin());
  preconditioner_.restart(problem.dual_weights(iterate.duals), model_);
  std::ranges::copy(model_, last_model_.begin());
}

PassResult DualPasses::run(double momentum, double shortening) {
  extrapolate(momentum);
  shortening_ = shortening;
  visits_ += active_rows();
  random_.shuffle(std::span(rows_));
  PassResult result{};
  double worst = 0;
  for (Index at = 0, poll = 0; at < active_rows(); ++at) {
    if (at == poll) {
      design_.team().check();
      poll += between_polls_;
    }
    // Each of these loads finds the address of the next.
    if (at + 3 < active_rows()) __builtin_prefetch(&design_.rows()[rows_[at + 3].i]);
    if (at + 2 < active_rows()) design_.prefetch_place(rows_[at + 2].i);
    if (at + 1 < active_rows()) prefetch(rows_[at + 1]);
    visit(rows_[at], result, worst);
  }
  std::erase_if(rows_, [](const Row& row) { return row.count == 0; });
  violation_ = worst;
  revisit_hot_rows();
  result.gap += preconditioner_.recentre(model_, last_model_);
  return result;
}

// The data that streams past pushes even these small arrays out of the cache.
void DualPasses::prefetch(const Row& row) const {
  design_.prefetch(row.i);
  if (problem_.outputs > 1) return;
  for (const Vector* by_row : {&problem_.target, &problem_.cost, &problem_.low, &problem_.high,
                               &problem_.squared_length}) {
    __builtin_prefetch(by_row->data() + row.i);
  }
  __builtin_prefetch(pool_.outputs.data() + row.first);
  __builtin_prefetch(pool_.duals.data() + row.first);
  __builtin_prefetch(pool_.last_duals.data() + row.first);
}

void DualPasses::visit(Row& row, PassResult& result, double& worst) {
  if (row.count == 0) {
    design_.multiply_row(row.i, model_.data(), all_outputs_, residuals_.data());
    for (Index m = 0; m < problem_.outputs; ++m) {
      residuals_[m] = problem_.target[m * problem_.stride() + row.i] - residuals_[m];
    }
    admit(row);
  }
  const RowOptimality optimality = assess(row);
  const bool shrinks_early = std::isinf(violation_) && worst > 0 && problem_.outputs == 1;
  const double depth = shrinks_early ? kFirstShrinkingDepth * worst : kShrinkingDepth * violation_;
  if (optimality.violation < -depth) {
    while (row.count > 0) retire(row, --row.count);
    return;
  }
  if (row.count > 2) shrink_outputs(row, optimality.level);
  result.gap += problem_.cost[row.i] * optimality.gap;
  worst = std::max(worst, optimality.violation);
  row.heat = std::max(optimality.violation, kCooling * row.heat);
  if (row.heat > kHotFraction * violation_) hot_.push_back(row);
  if (optimality.violation > 0) result.agreement += update(row);
}

// Appends a row's duals to the pool: that of its own output, those that are not zero, and those
// with the lowest residuals, which are in residuals_.
void DualPasses::admit(Row& row) {
  const Index own = loss_.own_output(row.i);
  const auto append = [&](Index m) {
    pool_.outputs.push_back(m);
    pool_.duals.push_back(iterate_.duals[m * problem_.stride() + row.i]);
    pool_.last_duals.push_back(pool_.duals.back());
  };
  row.first = std::ssize(pool_.duals);
  append(own);
  candidates_.clear();
  for (Index ahead = 1; ahead < problem_.outputs; ++ahead) {
    const Index m = own + ahead - (own + ahead < problem_.outputs ? 0 : problem_.outputs);
    if (iterate_.duals[m * problem_.stride() + row.i] != 0) {
      append(m);
    } else if (std::ssize(candidates_) < kMostNewOutputs ||
               residuals_[m] < candidates_.back().first) {
      if (std::ssize(candidates_) == kMostNewOutputs) candidates_.pop_back();
      const std::pair candidate(residuals_[m], m);
      candidates_.insert(std::ranges::upper_bound(candidates_, candidate), candidate);
    }
  }
  for (const auto& candidate : candidates_) append(candidate.second);
  row.count = std::ssize(pool_.duals) - row.first;
}

RowOptimality DualPasses::assess(const Row& row) {
  design_.multiply_row(row.i, model_.data(), std::span(pool_.outputs).subspan(row.first, row.count),
                       residuals_.data());
  residuals_[0] = problem_.target[place_of(row, 0)] - residuals_[0];
  for (Index k = 1; k < row.count; ++k) residuals_[k] = -residuals_[k];
  return loss_.assess(row.i, std::span(residuals_).first(row.count), duals_of(row));
}

// Maximises the dual objective over one row, from its residuals in residuals_. That is the
// projection of loss.h, with the row's stiffness as the smoothing and its duals as the centre.
// Returns the row's part of the agreement.
double DualPasses::update(const Row& row) {
  const double cost = problem_.cost[row.i];
  const double stiffness =
      std::max(cost * preconditioner_.squared_length(row.i), least_stiffness_) / shortening_;
  const std::span<double> duals = duals_of(row);
  const std::span<double> wanted = std::span(residuals_).first(row.count);
  add_scaled(wanted, stiffness, duals);
  loss_.project(row.i, stiffness, wanted);
  double agreement = 0;
  for (Index k = 0; k < row.count; ++k) {
    const double change = cost * (wanted[k] - duals[k]);
    if (change == 0) continue;
    agreement += stiffness * change * (wanted[k] - pool_.last_duals[row.first + k]);
    duals[k] = wanted[k];
    preconditioner_.add_row(row.i, change, weights_of(model_, row.first + k));
  }
  return agreement;
}

void DualPasses::shrink_outputs(Row& row, double level) {
  for (Index k = row.count - 1; k > 0 && row.count > 2; --k) {
    const Index at = row.first + k;
    if (pool_.duals[at] != 0 || residuals_[k] - level <= kShrinkingDepth * violation_) continue;
    retire(row, k);
    const Index last = row.first + --row.count;
    pool_.outputs[at] = pool_.outputs[last];
    pool_.duals[at] = pool_.duals[last];
    pool_.last_duals[at] = pool_.last_duals[last];
    residuals_[k] = residuals_[row.count];
  }
}

// Stores a dual that is being shrunk, and takes its last move out of the model's momentum.
void DualPasses::retire(const Row& row, Index k) {
  const Index at = row.first + k;
  iterate_.duals[place_of(row, k)] = pool_.duals[at];
  const double move = problem_.cost[row.i] * (pool_.duals[at] - pool_.last_duals[at]);
  if (move != 0) preconditioner_.add_row(row.i, move, weights_of(last_model_, at));
}

// Near copies with opposite labels undo each other's moves, and so climb by one small move a pass.
// Where the worst violators are few, they get many turns among themselves.
void DualPasses::revisit_hot_rows() {
  const Index turns = active_rows() / std::max<Index>(kPassOverRevisits * std::ssize(hot_), 1);
  double worst = violation_;
  for (Index turn = 1; turn < turns && worst > kHotGoal * violation_; ++turn) {
    design_.team().check();
    worst = 0;
    for (const Row& row : hot_) {
      worst = std::max(worst, assess(row).violation);
      update(row);
    }
  }
  hot_.clear();
}

// Nesterov's momentum. The model is linear in the duals, so it is extrapolated by itself, and only
// rows that would cross a bound or zero are read.
void DualPasses::extrapolate(double momentum) {
  widemargin::extrapolate(model_, last_model_, momentum);
  widemargin::extrapolate(pool_.duals, pool_.last_duals, momentum);
  if (momentum == 0) return;
  const double bound = problem_.largest_dual();
  for (Index at = 0; at < active_rows(); ++at) {
    design_.team().check_now_and_then(at);
    const Row& row = rows_[at];
    const std::span<double> duals = duals_of(row);
    bool crosses = false;
    for (Index k = 0; k < row.count; ++k) {
      const bool keeps_sign = duals[k] * pool_.last_duals[row.first + k] > 0;
      scratch_[k] = keeps_sign ? duals[k] : 0;
      crosses |= scratch_[k] != duals[k] || std::abs(duals[k]) > bound;
    }
    if (!crosses) continue;
    loss_.clip(row.i, std::span(scratch_).first(row.count));
    for (Index k = 0; k < row.count; ++k) {
      const double change = problem_.cost[row.i] * (scratch_[k] - duals[k]);
      duals[k] = scratch_[k];
      if (change != 0) preconditioner_.add_row(row.i, change, weights_of(model_, row.first + k));
    }
  }
}

void DualPasses::write_duals() {
  for (const Row& row : rows_) {
    for (Index k = 0; k < row.count; ++k) iterate_.duals[place_of(row, k)] = duals_of(row)[k];
  }
}

void DualPasses::write_model() { std::ranges::copy(model_, iterate_.model.begin()); }

// The duals that were active stay so, and keep their momentum.
void DualPasses::unshrink(const Vector& residuals) {
  std::vector<Row> earlier(problem_.rows());
  for (const Row& row : rows_) earlier[row.i] = row;
  rows_.clear();
  const Pool old = std::exchange(pool_, {});
  for (Index i = 0; i < problem_.rows(); ++i) {
    design_.team().check_now_and_then(i);
    for (Index m = 0; m < problem_.outputs; ++m)
      residuals_[m] = residuals[m * problem_.stride() + i];
    Row row{i, 0, 0};
    admit(row);
    for (Index at = earlier[i].first; at < earlier[i].first + earlier[i].count; ++at) {
      const auto found =
          std::find(pool_.outputs.begin() + row.first, pool_.outputs.end(), old.outputs[at]);
      const Index place = found - pool_.outputs.begin();
      if (found == pool_.outputs.end()) {
        pool_.outputs.push_back(old.outputs[at]);
        pool_.duals.push_back(old.duals[at]);
        pool_.last_duals.push_back(0);
        ++row.count;
      }
      pool_.last_duals[place] = old.last_duals[at];
    }
    for (Index k = 0; k < row.count; ++k) residuals_[k] = residuals[place_of(row, k)];
    const RowOptimality optimality =
        loss_.assess(i, std::span(residuals_).first(row.count), duals_of(row));
    if (earlier[i].count > 0 || optimality.violation >= -kUnshrinkingDepth * violation_) {
      shrink_outputs(row, optimality.level);
      rows_.push_back(row);
    } else {
      row.count = 0;
    }
    pool_.outputs.resize(row.first + row.count);
    pool_.duals.resize(row.first + row.count);
    pool_.last_duals.resize(row.first + row.count);
  }
}

Vector DualPasses::loads() {
  const double bound = problem_.largest_dual();
  Vector ways(problem_.rows());
  for (const Row& row : rows_) {
    const auto movable = std::ranges::count_if(
        duals_of(row), [&](double dual) { return dual != 0 && std::abs(dual) < bound; });
    ways[row.i] = static_cast<double>(std::max<Index>(movable - (problem_.outputs > 1 ? 1 : 0), 0));
  }
  return ways;
}

bool DualPasses::adapt() {
  if (!preconditioner_.adapt(loads())) return false;
  write_duals();
  preconditioner_.restart(problem_.dual_weights(iterate_.duals), model_);
  return true;
}

}  // namespace widemargin::linear
