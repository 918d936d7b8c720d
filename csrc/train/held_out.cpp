#include "train/held_out.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <stdexcept>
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

// Only dear values are worth it: those are what a session stores, and in float32.
bool suits_float32(const Expansion& expansion, std::span<const Index> samples, const Source& source,
                   double tolerance) {
  const SourceTraits traits = source.traits();
  if (!traits.wants_cache || !traits.wants_float32) return false;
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

struct Scored {
  std::vector<double> scores;
  Report report;
  std::vector<Index> support;
};

Scored solve_and_score(const Session& session, const Machine& machine,
                       std::vector<Example> examples, std::span<const Index> samples,
                       const Source& source, const qp::Options& options, double float32_tolerance,
                       Team& team) {
  if (team.out_of_time())
    return {std::vector<double>(samples.size(), std::nan("")), unstarted_report(), {}};
  DecisionFunction function = session.solve(machine, std::move(examples), source, options, team);
  std::vector<double> scores = function.weights.empty()
                                   ? score(function, samples, source, float32_tolerance, team)
                                   : score_by_weights(function, session.set().data, samples, team);
  if (std::ranges::any_of(scores, [](double x) { return std::isnan(x); }) && team.out_of_time())
    function.report.status = Status::max_time;
  return {std::move(scores), function.report, std::move(function.expansion.samples)};
}

// The request's problems, each once for every fold that holds some of its rows.
struct FoldList {
  std::vector<Problem> problems;
  std::vector<Index> parent;  // by entry: its problem in the request
  std::vector<Index> first;   // by problem in the request: its first entry
};

FoldList list_folds(const Session& session, const Request& request, const std::int32_t* fold_of,
                    Index folds, Team& team) {
  const Index classes = session.set().classes;
  // By output and class: bit fold + 1 is set if the class has a row in that fold.
  std::vector<std::uint64_t> met(session.set().outputs.size() * classes);
  for (Index k = 0; k < std::ssize(met); ++k) {
    const std::int32_t* own = fold_of + k / classes * session.set().data.rows;
    for (const Index row : session.members().by_class(k / classes)[k % classes])
      met[k] |= std::uint64_t{1} << (own[row] + 1);
  }
  FoldList list;
  list.problems.reserve(request.problems.size() * folds);
  for (Index parent = 0; parent < std::ssize(request.problems); ++parent) {
    team.check_now_and_then(parent);
    Problem problem = request.problems[parent];
    const std::uint64_t above = met[problem.output * classes + problem.positive];
    const std::uint64_t below = met[problem.output * classes + problem.negative];
    list.first.push_back(std::ssize(list.problems));
    if (above == 0 || below == 0) continue;
    for (problem.fold = Problem::kNone; problem.fold < folds; ++problem.fold) {
      if (((above | below) >> (problem.fold + 1) & 1) == 0) continue;
      list.problems.push_back(problem);
      list.parent.push_back(parent);
    }
  }
  list.first.push_back(std::ssize(list.problems));
  return list;
}

}  // namespace

Calibrated calibrate(Session& session, const Request& request, const std::int32_t* fold_of,
                     Index folds, Team& team) {
  const FoldList list = list_folds(session, request, fold_of, folds, team);
  Calibrated calibrated{std::vector(request.problems.size(), kCertain),
                        std::vector<Report>(list.problems.size())};
  std::vector<std::vector<ScoredRow>> held_out(list.problems.size());
  std::vector<std::atomic<int>> done(request.problems.size());
  const auto task = [&](Index k, const Source& source, const qp::Options& options) {
    const Problem& problem = list.problems[k];
    const Index parent = list.parent[k];
    const std::int32_t* own = fold_of + problem.output * session.set().data.rows;
    const auto is_held_out = [&](const Example& e) { return own[e.sample] == problem.fold; };
    const Matrix start = team.out_of_time() ? Matrix{} : request.start;
    std::vector<Example> examples = session.members().examples(problem, start, parent, team);
    std::vector<Index> samples;
    std::vector<ScoredRow>& rows = held_out[k];
    samples.reserve(examples.size() / folds + 2);
    rows.reserve(samples.capacity());
    const double* weights = session.set().outputs[problem.output].weights;
    for (const Example& example : examples) {
      if (!is_held_out(example)) continue;
      samples.push_back(example.sample);
      rows.push_back({0, weights[example.sample], example.target > 0});
    }
    if (problem.fold != Problem::kNone) std::erase_if(examples, is_held_out);
    const Scored scored = solve_and_score(session, request.machine, std::move(examples), samples,
                                          source, options, request.machine.tol, team);
    for (Index t = 0; t < std::ssize(rows); ++t) rows[t].score = scored.scores[t];
    calibrated.reports[k] = scored.report;
    if (problem.fold != Problem::kNone) team.note_problem_done();

    // The last of a problem's folds fits its sigmoid, so few scores are held at once.
    const Range entries{list.first[parent], list.first[parent + 1]};
    if (++done[parent] < entries.size()) return;
    std::vector<ScoredRow> all;
    all.reserve(session.members().size(problem));
    for (Index entry = entries.begin; entry < entries.end; ++entry) {
      const std::vector<ScoredRow> part = std::move(held_out[entry]);
      all.insert(all.end(), part.begin(), part.end());
    }
    calibrated.sigmoids[parent] = fit_sigmoid(all, team);
  };
  session.for_each(list.problems, request, team, task);
  return calibrated;
}

FoldScores score_folds(Session& session, const Request& request, const Folds& folds, Team& team) {
  const Index count = std::ssize(request.problems);
  const TrainingSet& set = session.set();
  const Index scored_rows = folds.scored.starts[folds.count];
  for (const Index row : std::span(folds.scored.rows, scored_rows)) {
    if (!std::ranges::binary_search(session.members().rows(), row))
      throw std::invalid_argument("A row that a fold scores has no weight.");
  }
  std::vector<Problem> problems;
  for (Problem problem : request.problems) {
    for (problem.fold = 0; problem.fold < folds.count; ++problem.fold) problems.push_back(problem);
  }
  FoldScores result{std::vector<double>(scored_rows * count), std::vector<Report>(problems.size()),
                    std::vector<Index>(folds.count)};
  const Index words = ceil_div(set.data.rows, 64);
  std::vector<std::atomic<std::uint64_t>> is_support(folds.count * words);  // a bit for each row

  const auto task = [&](Index k, const Source& shared, const qp::Options& options) {
    const Index parent = k / folds.count;
    const Index fold = problems[k].fold;
    std::vector<Example> examples =
        session.members().examples(problems[k], request.start, parent, team);
    if (folds.class_weights != nullptr) {
      const Output& output = set.outputs[problems[k].output];
      const double* factors = folds.class_weights + fold * set.classes;
      for (Example& e : examples)
        e.weight = output.weights[e.sample] * factors[output.labels[e.sample]];
    }
    std::erase_if(examples, [&](const Example& e) {
      return e.weight == 0 || std::ranges::binary_search(folds.left_out[fold], e.sample);
    });
    std::unique_ptr<Source> own;
    if (folds.gammas != nullptr) {
      Kernel kernel = session.kernel();
      kernel.gamma = folds.gammas[fold];
      own = session.source_with(kernel, team);
    }
    const Scored scored =
        solve_and_score(session, request.machine, std::move(examples), folds.scored[fold],
                        own ? *own : shared, options, 0, team);
    for (Index t = 0; t < std::ssize(scored.scores); ++t)
      result.scores[(folds.scored.starts[fold] + t) * count + parent] = scored.scores[t];
    result.reports[fold * count + parent] = scored.report;
    for (const Index row : scored.support)
      is_support[fold * words + row / 64] |= std::uint64_t{1} << (row % 64);
    team.note_problem_done();
  };
  session.for_each(problems, request, team, task,
                   folds.gammas != nullptr ? Sharing::none : Sharing::any_samples);
  for (Index word = 0; word < std::ssize(is_support); ++word)
    result.n_support[word / words] += std::popcount(is_support[word].load());
  return result;
}

}  // namespace widemargin
