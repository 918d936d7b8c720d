// The rounds of large fits, reached on a small one.
#include <cstdint>
#include <vector>

#include "check.h"
#include "data.h"
#include "train/train.h"

namespace widemargin::checks {
namespace {

Trained fit(const Data& data, double gamma, const SourceFactory& factory, Team& team) {
  const Machine machine{.C = 1};
  const std::vector<double> weights(data.rows, 1);
  const std::vector<std::int32_t> labels = noisy_labels(data);
  const Output output{weights.data(), nullptr, labels.data(), weights.data()};
  const qp::Options options{.overrides = {.working_set = 32}};
  Session session({data.view(), {output}, 2}, {KernelKind::rbf, gamma}, machine, 0, team, factory);
  return train(session, {machine, {{0, 1, 0}}, {}, options}, team);
}

qp::Counters check_on_any_threads(double gamma, const SourceFactory& factory, Team& team) {
  const Data data(1200, 2, 100);
  Team alone({.threads = 1, .isa = team.isa()});
  const Trained one = fit(data, gamma, factory, alone);
  const Trained many = fit(data, gamma, factory, team);
  expect(many.reports[0].status == Status::optimal, "the fit is optimal");
  expect(one.coefficients == many.coefficients, "the threads change no bit");
  return many.counters;
}

const Check side_by_side("blocks side by side", [](Team& team) {
  const qp::Counters counters = check_on_any_threads(100, make_skipping_source, team);
  expect(counters.blocks > 2 * counters.rounds, "rounds have several blocks");
});

const Check focus("rounds in a focus", [](Team& team) {
  expect(check_on_any_threads(1, make_cpu_source, team).focuses > 0, "there is a focus");
});

}  // namespace
}  // namespace widemargin::checks
