// Sources over data that is held as bytes, against the conformance check.
#include <string>
#include <vector>

#include "check.h"
#include "data.h"
#include "kernel/conformance.h"
#include "kernel/native/byte_rows.h"

namespace widemargin::checks {
namespace {

// All 256 levels, from `low` on.
Data levels(Index features, double low, double step) {
  Data data(259, features, 100);
  Random random(1);
  for (double& x : data.values) x = low + step * static_cast<double>(random.below(256));
  return data;
}

void check_source(const Data& data, const Kernel& kernel, bool fits, Team& team) {
  describe(case_name(kernel, data));
  const std::vector<Index> all = data.all_rows();
  const bool is_held = ByteRows::of({data.view(), all, kernel, {}, team}, all, team).has_value();
  expect(is_held == (fits && simd::find_byte_tiles(team.isa()) != nullptr),
         "bytes are used where the data and the processor allow");
  std::vector<double> gram(data.rows * data.rows);
  for (Index at = 0; at < data.rows * data.rows; ++at)
    gram[at] = plain_kernel(kernel, data, at / data.rows, at % data.rows);
  const auto truth = [&](Index i, Index j) { return gram[i * data.rows + j]; };
  const auto source = make_source(data.view(), all, kernel, {}, team);
  for (const std::string& promise : broken_promises(*source, all, truth, team))
    expect(false, promise.c_str());
}

const Check bytes("sources over bytes", [](Team& team) {
  const Kernel rbf{KernelKind::rbf, 0.1};
  check_source(levels(61, 0, 1.0 / 255), rbf, true, team);
  check_source(levels(62, 7.3, 0.01), rbf, true, team);
  check_source(levels(63, -1, 1.0 / 128), {KernelKind::poly, 0.1, 0.5, 3}, true, team);
  check_source(levels(64, 0, 1.0 / 255), {KernelKind::sigmoid, 0.01, 0.5}, true, team);
  // The last row is not among those that the step is guessed from.
  for (const double stray : {0.5001, 256.0 / 255, -1.0 / 255}) {
    Data data = levels(64, 0, 1.0 / 255);
    data.values.back() = stray;
    check_source(data, rbf, false, team);
  }
});

}  // namespace
}  // namespace widemargin::checks
