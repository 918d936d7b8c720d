#include "train/held_out.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <utility>

#include "base/math.h"
#include "qp/stopping.h"
#include "simd/tiles.h"
#include "train/linear_kernel.h"
#include "train/train.h"

namespace widemargin {
namespace {

// Enough rows to repay packing the terms.
constexpr Index kLeastSlab = 256;
// Scores may come from float32 values if a bound on their error is this fraction of the tolerance,
// which leaves the scores far less sure than that in any case.
constexpr double kFloat32Error = 0.1;

// Fewer cheap values take less time than the bound does.
constexpr Index kLeastFloat32Values = 2000;
// With this many problems for each thread, they share out evenly with all their folds together.
constexpr Index kProblemsAThread = 16;

bool suits_float32(const Expansion& expansion, std::span<const Index> samples, const Source& source,
                   double tolerance) {
  const SourceTraits traits = source.traits();
  const bool pays =
      traits.wants_cache || std::ssize(samples) * expansion.size() >= kLeastFloat32Values;
  if (!pays || !traits.wants_float32 || traits.is_remote || tolerance == 0) return false;
  double squares = 0;
  for (Index t = 0; t < expansion.size(); ++t)
    squares += squared(expansion.weights[t] * source.rounding(expansion.samples[t]).norm);
  double scale = 0;
  for (const Index sample : samples) scale = std::max(scale, source.rounding(sample).error_scale32);
  return kRoundoff<float> * scale * std::sqrt(squares) <= kFloat32Error * tolerance;
}

// The function's values, or NaN where time ran out. Each slab is an even spread of the samples.
std::vector<double> score(const DecisionFunction& function, std::span<const Index> samples,
                          const Source& source, double float32_tolerance, Team& team) {
  const Expansion& expansion = function.expansion;
  const Index count = std::ssize(samples);
  std::vector<double> scores(count, expansion.size() > 0 ? std::nan("") : function.intercept);
  if (expansion.size() == 0) return scores;
  const SourceTraits traits = source.traits();
  const double row_cycles = traits.value_cost * static_cast<double>(expansion.size());
  const Index slab = std::min(static_cast<Index>(traits.batches.cycles / row_cycles),
                              traits.batches.recheck_bytes / (traits.bytes_per_sample + 8));
  const Index slabs = ceil_div(count, std::max(slab, kLeastSlab));
  const bool float32 = suits_float32(expansion, samples, source, float32_tolerance);
  const double intercept = function.intercept + source.lost_constant(expansion);
  for (Index first = 0; first < slabs && (first == 0 || !qp::is_past_grace(team)); ++first) {
    std::vector<Index> some(ceil_div(count - first, slabs));
    for (Index t = 0; t < std::ssize(some); ++t) some[t] = samples[first + t * slabs];
    std::vector<double> sums(round_up(std::ssize(some), simd::kPadding));
    const Range all{0, std::ssize(sums)};
    if (float32) {  // row by row, so that it makes no difference whether they are stored
      source.columns<float>(some, team)
          ->Columns::accumulate(expansion.samples, expansion.weights, all, sums.data(), team);
    } else {
      source.columns<double>(some, team)
          ->accumulate(expansion.samples, expansion.weights, all, sums.data(), team);
    }
    for (Index t = 0; t < std::ssize(some); ++t) scores[first + t * slabs] = sums[t] + intercept;
  }
  return scores;
}

// Some folds of one problem, which one task solves in turn.
struct Batch {
  Index parent;         // the problem's place in the request
  std::uint64_t folds;  // a bit for each, from Problem::kNone on
  Index first_report;
};

struct FoldList {
  std::vector<Problem> problems;  // by batch, with its last fold
  std::vector<Batch> batches;
  std::vector<Index> first;  // by problem in the request: its first batch
  Index reports = 0;
};

// Lists each fold that holds some rows of a problem.
FoldList list_folds(const Session& session, const Request& request, const std::int32_t* fold_of,
                    Team& team) {
  const Index classes = session.set().classes;
  // By output and class: the folds in which the class has a row.
  std::vector<std::uint64_t> met(session.set().outputs.size() * classes);
  for (Index k = 0; k < std::ssize(met); ++k) {
    const std::int32_t* own = fold_of + k / classes * session.set().data.rows;
    for (const Index row : session.members().by_class(k / classes)[k % classes])
      met[k] |= std::uint64_t{1} << (own[row] + 1);
  }
  const bool together = std::ssize(request.problems) >= kProblemsAThread * team.threads();
  FoldList list;
  for (Index parent = 0; parent < std::ssize(request.problems); ++parent) {
    team.check_now_and_then(parent);
    Problem problem = request.problems[parent];
    const std::uint64_t above = met[problem.output * classes + problem.positive];
    const std::uint64_t below = met[problem.output * classes + problem.negative];
    list.first.push_back(std::ssize(list.batches));
    for (std::uint64_t left = above != 0 && below != 0 ? above | below : 0; left != 0;) {
      const std::uint64_t folds = together ? left : left & ~(left - 1);
      left -= folds;
      problem.fold = std::countr_zero(std::bit_floor(folds)) - 1;
      list.problems.push_back(problem);
      list.batches.push_back({parent, folds, list.reports});
      list.reports += std::popcount(folds);
    }
  }
  list.first.push_back(std::ssize(list.batches));
  return list;
}

// Solves one fold of a problem with these examples, and appends the rows that it holds out.
Report hold_out(const Session& session, const Machine& machine, const Problem& fold,
                std::span<const Example> examples, const std::int32_t* fold_of,
                const Source& source, const qp::Options& options, std::vector<ScoredRow>& rows,
                Team& team) {
  Array<Example> kept(examples.size());
  std::vector<Index> held(examples.size());
  Index count = 0;
  for (Index t = 0; t < std::ssize(examples); ++t) {  // folds are random, so without a branch
    kept[t - count] = examples[t];
    held[count] = t;
    count += fold_of[examples[t].sample] == fold.fold ? 1 : 0;
  }
  kept.resize(examples.size() - count);
  held.resize(count);
  if (fold.fold == Problem::kNone) kept.assign(examples.begin(), examples.end());
  const double* weights = session.set().outputs[fold.output].weights;
  for (Index& place : held) {
    const Example& example = examples[place];
    rows.push_back({0, weights[example.sample], example.target > 0});
    place = example.sample;
  }
  const Scored scored =
      solve_and_score(session, machine, std::move(kept), held, source, options, machine.tol, team);
  for (Index t = 0; t < count; ++t) rows[rows.size() - count + t].score = scored.scores[t];
  if (fold.fold != Problem::kNone) team.note_problem_done();
  return scored.report;
}

}  // namespace

Scored solve_and_score(const Session& session, const Machine& machine, Array<Example> examples,
                       std::span<const Index> samples, const Source& source,
                       const qp::Options& options, double float32_tolerance, Team& team) {
  if (team.out_of_time())
    return {std::vector<double>(samples.size(), std::nan("")), unstarted_report(), {}};
  qp::Options quick = options;
  quick.wants_objectives = false;
  DecisionFunction function = session.solve(machine, std::move(examples), source, quick, team);
  std::vector<double> scores = function.weights.empty()
                                   ? score(function, samples, source, float32_tolerance, team)
                                   : score_by_weights(function, session.set().data, samples, team);
  if (std::ranges::any_of(scores, [](double x) { return std::isnan(x); }) && team.out_of_time())
    function.report.status = Status::max_time;
  return {std::move(scores), function.report, std::move(function.expansion.samples)};
}

Calibrated calibrate(Session& session, const Request& request, const std::int32_t* fold_of,
                     Team& team) {
  const FoldList list = list_folds(session, request, fold_of, team);
  Calibrated calibrated{std::vector(request.problems.size(), kCertain),
                        std::vector<Report>(list.reports)};
  std::vector<std::vector<ScoredRow>> held_out(list.batches.size());
  std::vector<std::atomic<int>> done(request.problems.size());
  const auto task = [&](Index k, const Source& source, const qp::Options& options) {
    auto [parent, folds, report] = list.batches[k];
    Problem fold = list.problems[k];
    const Matrix start = team.out_of_time() ? Matrix{} : request.start;
    const Array<Example> examples = session.members().examples(fold, start, parent, team);
    const std::int32_t* own = fold_of + fold.output * session.set().data.rows;
    held_out[k].reserve(examples.size());
    for (; folds != 0; folds &= folds - 1) {
      fold.fold = std::countr_zero(folds) - 1;
      calibrated.reports[report++] = hold_out(session, request.machine, fold, examples, own, source,
                                              options, held_out[k], team);
    }

    // The last of a problem's batches fits its sigmoid, so few scores are held at once.
    const Range batches{list.first[parent], list.first[parent + 1]};
    if (++done[parent] < batches.size()) return;
    std::vector<ScoredRow> all = std::move(held_out[batches.begin]);
    for (Index batch = batches.begin + 1; batch < batches.end; ++batch) {
      const std::vector<ScoredRow> part = std::move(held_out[batch]);
      all.insert(all.end(), part.begin(), part.end());
    }
    calibrated.sigmoids[parent] = fit_sigmoid(all, team);
  };
  session.for_each(list.problems, request, team, task);
  return calibrated;
}

}  // namespace widemargin
