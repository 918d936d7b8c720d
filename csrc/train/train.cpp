#include "train/train.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "qp/stopping.h"

namespace widemargin {
namespace {

constexpr Index kUnused = -1;

// Lists the support vectors, and returns each row's place among them.
std::vector<Index> list_support(const Session& session, std::span<const DecisionFunction> functions,
                                Trained& trained) {
  std::vector<Index> place(session.set().data.rows, kUnused);
  for (const DecisionFunction& function : functions) {
    for (const Index sample : function.expansion.samples) place[sample] = 0;
  }
  const Members& members = session.members();
  const bool one_output = session.set().outputs.size() == 1;
  for (const auto& rows : one_output ? members.by_class(0) : std::span(&members.rows(), 1)) {
    const Index before = std::ssize(trained.support);
    for (const Index row : rows) {
      if (place[row] == kUnused) continue;
      place[row] = std::ssize(trained.support);
      trained.support.push_back(row);
    }
    trained.n_support.push_back(static_cast<std::int32_t>(std::ssize(trained.support) - before));
  }
  return place;
}

Trained assemble(const Session& session, std::span<const Problem> problems,
                 std::vector<DecisionFunction> functions, Team& team) {
  Trained trained;
  const std::vector<Index> place = list_support(session, functions, trained);
  std::vector<Index> class_end(trained.n_support.begin(), trained.n_support.end());
  std::partial_sum(class_end.begin(), class_end.end(), class_end.begin());
  Index entries = 0;
  for (const DecisionFunction& function : functions) entries += function.expansion.size();
  trained.vectors.reserve(entries);
  trained.coefficients.reserve(entries);
  trained.row_start.push_back(0);
  for (Index k = 0; k < std::ssize(functions); ++k) {
    team.check_now_and_then(k);
    const DecisionFunction function = std::move(functions[k]);
    const Expansion& expansion = function.expansion;
    // The terms are sorted by sample, so two passes sort a pair's by class too.
    const Index first = std::min(problems[k].positive, problems[k].negative);
    const Index middle = class_end[class_end.size() > 1 ? first : 0];
    for (const bool early : {true, false}) {
      for (Index t = 0; t < expansion.size(); ++t) {
        if ((place[expansion.samples[t]] < middle) != early) continue;
        trained.vectors.push_back(place[expansion.samples[t]]);
        trained.coefficients.push_back(expansion.weights[t]);
      }
    }
    trained.row_start.push_back(std::ssize(trained.vectors));
    for (const auto& [column, weight] : function.weights) {
      trained.columns.push_back(column);
      trained.weights.push_back(weight);
    }
    trained.weight_start.push_back(std::ssize(trained.columns));
    trained.intercepts.push_back(function.intercept);
    trained.reports.push_back(function.report);
    trained.reports.back().capped = session.is_capped();
    trained.counters += function.counters;
  }
  return trained;
}

}  // namespace

Report unstarted_report() {
  const double unknown = std::nan("");
  return {Status::max_time, 0, unknown, unknown, unknown, unknown};
}

Trained train(Session& session, const Request& request, Team& team) {
  const std::vector<Problem>& problems = request.problems;
  const Matrix& start = request.start;
  std::vector<DecisionFunction> functions(problems.size());
  std::atomic<bool> unbounded{false};
  const auto task = [&](Index k, const Source& source, const qp::Options& options) {
    if (unbounded) return;
    // Even a solve that takes no step costs something, and the pairs of many classes are countless.
    const bool cold = start.rows == 0 || start.slice({k, k + 1}).stored() == 0;
    if (session.set().classes > 2 && cold && qp::is_past_grace(team)) {
      functions[k].report = unstarted_report();
      return;
    }
    std::vector<Example> examples = session.members().examples(problems[k], start, k, team);
    functions[k] = session.solve(request.machine, std::move(examples), source, options, team);
    if (functions[k].report.status == Status::unbounded) unbounded = true;
    team.note_problem_done();
  };
  const Index shared_rows = session.for_each(problems, request, team, task);
  Trained trained = assemble(session, problems, std::move(functions), team);
  trained.counters.shared_rows = shared_rows;
  return trained;
}

}  // namespace widemargin
