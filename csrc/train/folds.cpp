#include "train/folds.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "base/math.h"
#include "train/held_out.h"
#include "train/start_sums.h"

namespace widemargin {
namespace {

// With this many folds, each keeps a thread busy by itself.
constexpr Index kManyFolds = 16;

// Some problems of one fold, by their places in the request, which one task solves in turn.
struct Batch {
  Index fold;
  std::vector<Index> parents;
};

struct Moments {
  double mean = 0;
  double variance = 0;
};

Moments moments_of(const Matrix& data, Index row) {
  const auto width = static_cast<double>(data.columns);
  Moments own;
  data.for_each_entry(row, [&](Index, double x) { own.mean += x / width; });
  double zeros = width;
  data.for_each_entry(row, [&](Index, double x) {
    own.variance += squared(x - own.mean) / width;
    --zeros;
  });
  own.variance += zeros / width * squared(own.mean);
  return own;
}

// That within the rows, plus that between them.
double variance_of(std::span<const Moments> rows, const double* weights) {
  double total = 0;
  double sum = 0;
  for (Index row = 0; row < std::ssize(rows); ++row) {
    total += weights[row];
    sum += weights[row] * rows[row].mean;
  }
  double squares = 0;
  for (Index row = 0; row < std::ssize(rows); ++row)
    squares += weights[row] * (rows[row].variance + squared(rows[row].mean - sum / total));
  return squares / total;
}

// Throws std::domain_error where a fold's values are all but equal, or too large to tell.
std::vector<double> gammas_of(const Session& session, const Folds& folds) {
  constexpr double kLeastVarianceRatio = 1e-12;
  std::vector gammas(folds.count, session.kernel().gamma);
  if (!folds.scales_gamma) return gammas;
  const Matrix& data = session.set().data;
  std::vector<Moments> rows(data.rows);
  for (Index row = 0; row < data.rows; ++row) rows[row] = moments_of(data, row);
  const double whole = variance_of(rows, session.set().outputs[0].weights);
  for (Index fold = 0; fold < folds.count; ++fold) {
    const double ratio = variance_of(rows, folds.weights + fold * data.rows) / whole;
    if (!(ratio > kLeastVarianceRatio && std::isfinite(ratio)))
      throw std::domain_error("A fold's variance is too extreme to scale gamma by.");
    gammas[fold] /= ratio;
  }
  return gammas;
}

class FoldScorer {
 public:
  FoldScorer(Session& session, const Request& request, const Folds& folds, Team& team)
      : session_(session),
        request_(request),
        folds_(folds),
        team_(team),
        set_(session.set()),
        count_(std::ssize(request.problems)),
        gammas_(gammas_of(session, folds)),
        result_{std::vector<double>(folds.starts[folds.count] * count_),
                std::vector(folds.count, Report{.status = Status::optimal}),
                std::vector<Index>(folds.count)},
        is_listed_(folds.count * count_),
        is_support_(folds.count * set_.data.rows) {
    for (Index parent = 0; parent < count_; ++parent)
      starts_.emplace_back(session, request, parent, folds.scales_gamma, team);
  }

  // A row is mostly won by its own class, whose pairs then settle the vote. If not, the class with
  // the fewest known losses plays all its pairs, until the leader is one that has done so.
  FoldScores run() {
    const bool by_vote = folds_.only_winners && set_.classes > 2;
    for (bool first = true;; first = false) {
      for (Index fold = 0; fold < folds_.count; ++fold) {
        team_.check();
        std::vector<bool> plays(set_.classes);
        for (Index at = folds_.starts[fold]; by_vote && at < folds_.starts[fold + 1]; ++at)
          plays[first ? set_.outputs[0].labels[folds_.scored[at]] : leader(fold, at)] = true;
        list(fold,
             [&](const Problem& p) { return !by_vote || plays[p.positive] || plays[p.negative]; });
      }
      if (batches_.empty()) return std::move(result_);
      solve_listed();
    }
  }

 private:
  // Of equals the earliest, as in the vote.
  [[nodiscard]] Index leader(Index fold, Index at) const {
    std::vector<Index> losses(set_.classes);
    for (Index parent = 0; parent < count_; ++parent) {
      if (is_listed_[fold * count_ + parent] == 0) continue;
      const Problem& pair = request_.problems[parent];
      ++losses[result_.scores[at * count_ + parent] > 0 ? pair.negative : pair.positive];
    }
    return std::ranges::min_element(losses) - losses.begin();
  }

  // A batch shares the source that its fold's own gamma needs.
  template <class IsWanted>
  void list(Index fold, const IsWanted& is_wanted) {
    const bool together = folds_.scales_gamma && folds_.count >= kManyFolds;
    for (Index parent = 0; parent < count_; ++parent) {
      if (!is_wanted(request_.problems[parent]) || is_listed_[fold * count_ + parent] != 0)
        continue;
      is_listed_[fold * count_ + parent] = 1;
      if (!together || batches_.empty() || batches_.back().fold != fold)
        batches_.push_back({fold, {}});
      batches_.back().parents.push_back(parent);
    }
  }

  void solve_listed() {
    std::vector<Problem> largest;
    for (const Batch& batch : batches_) {
      const auto size = [&](Index k) { return session_.members().size(request_.problems[k]); };
      largest.push_back(request_.problems[std::ranges::max(batch.parents, {}, size)]);
      largest.back().fold = batch.fold;
    }
    const auto task = [&](Index k, const Source& shared, const qp::Options& options) {
      const Index fold = batches_[k].fold;
      std::unique_ptr<Source> own;
      if (folds_.scales_gamma) {
        Kernel kernel = session_.kernel();
        kernel.gamma = gammas_[fold];
        own = session_.source_with(kernel, team_);
      }
      for (const Index parent : batches_[k].parents)
        solve(fold, parent, own ? *own : shared, options);
    };
    session_.for_each(largest, request_, team_, task,
                      folds_.scales_gamma ? Sharing::none : Sharing::any_samples);
    batches_.clear();
  }

  void solve(Index fold, Index parent, const Source& source, const qp::Options& options) {
    const Problem& problem = request_.problems[parent];
    const Output& output = set_.outputs[problem.output];
    const double* factors = folds_.class_weights != nullptr
                                ? folds_.class_weights + fold * set_.classes
                                : output.class_weights;
    Array<Example> examples = session_.members().examples(problem, request_.start, parent, team_);
    for (Example& e : examples) {
      e.weight = folds_.weights[fold * set_.data.rows + e.sample];
      if (set_.classes > 0) e.weight *= factors[output.labels[e.sample]];
    }
    std::erase_if(examples, [](const Example& e) { return e.weight == 0; });
    const Index first = folds_.starts[fold];
    const std::span rows(folds_.scored + first, folds_.starts[fold + 1] - first);
    const std::unique_ptr<Source> shortened = starts_[parent].beside(source, gammas_[fold]);
    const Scored scored = solve_and_score(session_, request_.machine, std::move(examples), rows,
                                          shortened ? *shortened : source, options, 0, team_);
    for (Index t = 0; t < std::ssize(rows); ++t)
      result_.scores[(first + t) * count_ + parent] = scored.scores[t];
    team_.note_problem_done();

    const std::scoped_lock lock(mutex_);
    Report& report = result_.reports[fold];
    report.status = std::max(report.status, scored.report.status);
    report.steps = std::max(report.steps, scored.report.steps);
    for (const Index row : scored.support)
      result_.n_support[fold] += 1 - std::exchange(is_support_[fold * set_.data.rows + row], 1);
  }

  Session& session_;
  const Request& request_;
  const Folds& folds_;
  Team& team_;
  const TrainingSet& set_;
  Index count_;                 // of a fold's problems
  std::vector<double> gammas_;  // by fold
  FoldScores result_;
  std::vector<std::uint8_t> is_listed_;   // folds by problems
  std::vector<std::uint8_t> is_support_;  // folds by rows
  std::vector<StartSums> starts_;         // by problem
  std::vector<Batch> batches_;
  std::mutex mutex_;
};

}  // namespace

FoldScores score_folds(Session& session, const Request& request, const Folds& folds, Team& team) {
  for (const Index row : std::span(folds.scored, folds.starts[folds.count])) {
    if (!std::ranges::binary_search(session.members().rows(), row))
      throw std::invalid_argument("A row that a fold scores has no weight.");
  }
  return FoldScorer(session, request, folds, team).run();
}

}  // namespace widemargin
