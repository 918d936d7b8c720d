#include "train/train.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/passes.h"
#include "qp/stopping.h"

namespace widemargin {
namespace {

constexpr Index kUnused = -1;

// Lists the support vectors, and returns each row's place among them.
Array<Index> list_support(const Session& session, std::span<const DecisionFunction> functions,
                          Trained& trained, Team& team) {
  Array<Index> place = array_of(session.set().data.rows, team, [](Index) { return kUnused; });
  for (const DecisionFunction& function : functions) {
    const Array<Index>& samples = function.expansion.samples;
    for_each_index(std::ssize(samples), team, [&](Index t) { place[samples[t]] = 0; });
  }
  const Members& members = session.members();
  const bool one_output = session.set().outputs.size() == 1;
  Array<Index>& support = trained.support;
  support.reserve(members.rows().size());
  for (const auto& rows : one_output ? members.by_class(0) : std::span(&members.rows(), 1)) {
    const Array<Index> used =
        indices_where(std::ssize(rows), team, [&](Index k) { return place[rows[k]] != kUnused; });
    const Index before = std::ssize(support);
    support.resize(before + used.size());
    for_each_index(std::ssize(used), team, [&](Index k) {
      support[before + k] = rows[used[k]];
      place[rows[used[k]]] = before + k;
    });
    trained.n_support.push_back(static_cast<std::int32_t>(used.size()));
  }
  return place;
}

// The terms are sorted by sample, so a pair's are sorted by place once those before `middle`, which
// are of its first class, come first.
void append_terms(const Expansion& expansion, std::span<const Index> place, Index middle,
                  Trained& trained, Team& team) {
  const auto place_of = [&](Index t) { return place[expansion.samples[t]]; };
  for (const bool early : {true, false}) {
    const Array<Index> terms = indices_where(
        expansion.size(), team, [&](Index t) { return (place_of(t) < middle) == early; });
    const Index before = std::ssize(trained.vectors);
    trained.vectors.resize(before + terms.size());
    trained.coefficients.resize(before + terms.size());
    for_each_index(std::ssize(terms), team, [&](Index k) {
      trained.vectors[before + k] = place_of(terms[k]);
      trained.coefficients[before + k] = expansion.weights[terms[k]];
    });
  }
  trained.row_start.push_back(std::ssize(trained.vectors));
}

Trained assemble(const Session& session, std::span<const Problem> problems,
                 std::vector<DecisionFunction> functions, Team& team) {
  Trained trained;
  const Array<Index> place = list_support(session, functions, trained, team);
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
    const Index first = std::min(problems[k].positive, problems[k].negative);
    const Index middle = class_end[class_end.size() > 1 ? first : 0];
    append_terms(function.expansion, place, middle, trained, team);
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
    Array<Example> examples = session.members().examples(problems[k], start, k, team);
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
