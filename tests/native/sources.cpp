// Every source of the core, against the conformance check.
#include <algorithm>
#include <memory>
#include <stdexcept>
#include <vector>

#include "check.h"
#include "data.h"
#include "kernel/block.h"
#include "kernel/conformance.h"
#include "kernel/native/sliced_source.h"
#include "kernel/reuse/group_tables.h"
#include "kernel/reuse/pair_source.h"
#include "kernel/reuse/row_cache.h"
#include "kernel/reuse/stored_source.h"
#include "kernel/row_sums.h"

namespace widemargin::checks {
namespace {

void check_conformance(const Source& source, std::span<const Index> samples,
                       const TrueKernel& kernel, Team& team) {
  std::string broken;
  for (const std::string& promise : broken_promises(source, samples, kernel, team))
    broken += promise + "; ";
  expect(broken.empty(), broken.c_str());
}

// K of some data, in full.
struct Gram {
  Index rows;
  std::vector<double> values;

  Gram(const Kernel& kernel, const Data& data) : rows(data.rows) {
    for (Index at = 0; at < rows * rows; ++at)
      values.push_back(plain_kernel(kernel, data, at / rows, at % rows));
  }

  double operator()(Index i, Index j) const { return values[i * rows + j]; }
};

void check_native(const Kernel& kernel, const Data& data, const Matrix& view, Team& team) {
  describe(case_name(kernel, data));
  const std::vector<Index> all = data.all_rows();
  const Gram gram(kernel, data);
  for (const bool last_digits : {false, true}) {
    check_conformance(*make_source(view, all, kernel, {false, last_digits}, team), all, gram, team);
  }
}

const Check block("sources over a shared block", [](Team& team) {
  for (const KernelKind kind : kNativeKernels) {
    if (kind == KernelKind::linear) continue;  // whose values are those of centred rows
    for (const Index rows : {1, 13, 65}) {
      const Data data(rows, 7, 100);
      const Kernel kernel{kind, 0.1, 0.5, 3};
      describe(case_name(kernel, data));
      const std::vector<Index> all = data.all_rows();
      const std::vector<Index> backwards(all.rbegin(), all.rend());
      const KernelBlock shared(data.view(), backwards, kind, team);
      const SourceFactory factory = shared.factory(all);
      const auto source = make_source(data.view(), all, kernel, {false, false}, team, factory);
      check_conformance(*source, all, Gram(kernel, data), team);
    }
  }
});

// The row counts lie around the edges of tiles. Mostly zero data takes the compressed tiles.
const Check dense("dense and compressed sources", [](Team& team) {
  for (const KernelKind kind : kNativeKernels) {
    for (const Index rows : {1, 5, 7, 13, 31, 33, 47, 49, 65}) {
      const Data data(rows, 1 + rows % 17, rows % 3 == 1 ? 15 : 100);
      check_native({kind, 0.1, 0.5, 3}, data, data.view(), team);
    }
  }
});

const Check wide("wide sparse sources", [](Team& team) {
  Data data(51, 300, 4);
  for (Index row = 0; row < data.rows; row += 2) data.values[row * data.features + 7] = 0.5;
  std::vector<double> values;
  std::vector<std::int32_t> columns;
  std::vector<Index> starts{0};
  for (Index row = 0; row < data.rows; ++row) {
    data.view().for_each_entry(row, [&](Index column, double x) {
      if (x == 0) return;
      values.push_back(x);
      columns.push_back(static_cast<std::int32_t>(column));
    });
    starts.push_back(std::ssize(values));
  }
  const Matrix csr{data.rows, data.features, values.data(), nullptr, columns.data(), starts.data()};
  for (const KernelKind kind : kNativeKernels) check_native({kind, 0.1, 0.5, 3}, data, csr, team);
});

// The last slice is short, and the row counts lie around the edges of tiles.
const Check sliced("sources of very wide rows, in either memory order", [](Team& team) {
  for (const Index rows : {1, 7, 33}) {
    const Data data(rows, 4096 + rows, rows == 7 ? 15 : 100);
    std::vector<double> transposed(data.values.size());
    const Matrix by_columns{rows, data.features, transposed.data(), {}, {}, {}, true};
    for (Index at = 0; at < std::ssize(transposed); ++at)
      transposed[at] = data.values[at % rows * data.features + at / rows];
    for (const KernelKind kind : kNativeKernels) {
      check_native({kind, 1e-4, 0.5, 3}, data, data.view(), team);
      check_native({kind, 1e-4, 0.5, 3}, data, by_columns, team);
    }
  }
});

const Check hurried("a short time limit rules out a long table", [](Team& team) {
  const Matrix shape{512, 100'000};
  const Team in_a_hurry({.max_seconds = 1});
  expect(suits_slices(shape, {KernelKind::chi2}, team), "without a limit");
  expect(!suits_slices(shape, {KernelKind::chi2}, in_a_hurry), "with one");
  expect(suits_slices({50, 100'000}, {KernelKind::chi2}, in_a_hurry), "but not a quick one");
});

// Two regions, of clusters that are far apart on a feature that is constant within each.
const Check skipping("sources that skip far values", [](Team& team) {
  Data data(530, 3, 100);
  for (Index row = 0; row < data.rows; ++row)
    data.values[row * data.features] = row % 50 == 0 ? 9 : 0;
  const std::vector<Index> all = data.all_rows();
  for (const auto& [kind, last_digits] : {std::pair{KernelKind::rbf, false},
                                          {KernelKind::rbf, true},
                                          {KernelKind::laplacian, false}}) {
    const Kernel kernel{kind, 15};
    describe(case_name(kernel, data));
    const auto source =
        make_source(data.view(), all, kernel, {false, last_digits}, team, make_skipping_source);
    expect(source->traits().skips_far_values, "it says that it skips");
    check_conformance(*source, all, Gram(kernel, data), team);
    // Row 0 is in the small cluster, and all of the first region is in the large one.
    std::vector<double> sums(round_up(data.rows, simd::kPadding));
    source->columns<double>(all, team)->accumulate(std::span(all).first(1), std::array{1.0},
                                                   {0, std::ssize(sums)}, sums.data(), team);
    if (kind == KernelKind::laplacian)
      expect(std::ranges::count(sums, 0.0) >= 512, "far values are not computed");
  }
});

const Kernel rbf{KernelKind::rbf, 0.3};

// Two rows in three, so that samples and positions differ.
std::vector<Index> some_rows(const Data& data) {
  std::vector<Index> rows = data.all_rows();
  std::erase_if(rows, [](Index row) { return row % 3 == 0; });
  return rows;
}

const Check given("precomputed and callback sources", [](Team& team) {
  const Data data(110, 4, 100);
  const std::vector<Index> rows = some_rows(data);
  Gram gram(rbf, data);
  const Matrix matrix{data.rows, data.rows, gram.values.data()};
  const auto look_up = [](void* host, const Index* left, Index left_count, const Index* right,
                          Index right_count, double* out) {
    for (Index at = 0; at < left_count * right_count; ++at) {
      out[at] = (*static_cast<Gram*>(host))(left[at / right_count], right[at % right_count]);
    }
    return true;
  };
  for (const KernelKind kind : {KernelKind::precomputed, KernelKind::callback}) {
    const Kernel kernel{.kind = kind, .callback = look_up, .host = &gram};
    describe(case_name(kernel, data));
    for (const bool all : {false, true}) {
      const auto source = make_source(matrix, rows, kernel, {false, false, all}, team);
      check_conformance(*source, rows, gram, team);
    }
  }
});

class CachedSource final : public SourceProxy {
 public:
  CachedSource(const Source& source, Index bytes, Index& evictions)
      : SourceProxy(source), bytes_(bytes), evictions_(evictions) {}

 private:
  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& team) const override {
    return std::make_unique<RowCache<float>>(SourceProxy::columns32(samples, team), bytes_,
                                             evictions_);
  }
  std::unique_ptr<Columns<double>> columns64(std::span<const Index> samples,
                                             Team& team) const override {
    return std::make_unique<RowCache<double>>(SourceProxy::columns64(samples, team), bytes_,
                                              evictions_);
  }

  Index bytes_;
  Index& evictions_;
};

template <class T>
void check_stored(const Source& source, const Data& data, const Gram& gram, Team& team) {
  std::vector<Index> backwards = data.all_rows();
  std::ranges::reverse(backwards);
  std::vector<Index> twice = some_rows(data);
  twice.insert(twice.end(), {1, 1, 100});
  RowStore<T> store(source);
  for (const Index bytes : {-1, 0, 20'000, 1'000'000}) {
    describe("a store of " + std::to_string(bytes) + " bytes");
    bytes < 0 ? store.tabulate(backwards, team) : store.reserve(backwards, bytes, team);
    check_conformance(*make_stored_source(store), twice, gram, team);
  }
}

const Check reused("cached, pair and stored sources", [](Team& team) {
  const Data data(110, 4, 100);
  const std::vector<Index> rows = some_rows(data);
  const Gram gram(rbf, data);
  const auto source = make_source(data.view(), data.all_rows(), rbf, {}, team);
  for (const Index bytes : {0, 10'000, 1'000'000}) {
    describe("a cache of " + std::to_string(bytes) + " bytes");
    Index evictions = 0;
    check_conformance(CachedSource(*source, bytes, evictions), rows, gram, team);
    expect((evictions > 0) == (bytes < 1'000'000), "only a small cache evicts");

    std::vector<Array<Index>> members(3);
    for (const Index row : data.all_rows()) members[row % 3].push_back(row);
    ClassRows shared(*source, members, bytes, team);
    check_conformance(*make_pair_source(*source, shared, {2, 1}), rows, gram, team);
    expect((shared.reused_rows() > 0) == (bytes > 0), "pairs reuse rows if there is room");
  }
  for (const Index bytes : {0, 1'000'000}) {
    describe("tables of groups, with " + std::to_string(bytes) + " bytes for their own blocks");
    GroupTables tables(*source, bytes);
    const std::vector<Index> first(rows.begin(), rows.begin() + 35);
    check_conformance(*tables.tabulate(first, 35, team), first, gram, team);
    check_conformance(*tables.tabulate(rows, 35, team), rows, gram, team);
  }
  check_stored<float>(*source, data, gram, team);
  check_stored<double>(*source, data, gram, team);
});

const Check factory("a caller's factory makes the source", [](Team& team) {
  const Data data(5, 2, 100);
  const Source* made = nullptr;
  const auto source =
      make_source(data.view(), data.all_rows(), rbf, {}, team, [&](auto&&... arguments) {
        auto own = make_cpu_source(arguments...);
        made = own.get();
        return own;
      });
  expect(source.get() == made, "it is the factory's");
});

const Check unknown("an unknown kernel throws", [](Team& team) {
  const Data data(5, 2, 100);
  const Kernel kernel{static_cast<KernelKind>(99)};  // NOLINT: out of range on purpose
  expect_throw<std::invalid_argument>(
      [&] { make_source(data.view(), data.all_rows(), kernel, {}, team); },
      "a kind with no formula");
  const simd::Formula<float> formula{simd::Metric::chi2, simd::Link::tanh, 1, 1};
  expect_throw<std::invalid_argument>(
      [&] { tiles_for<float>(team.isa()).accumulate(formula, {}, nullptr, {}, 0, 0, nullptr); },
      "a metric and link with no tile");
});

}  // namespace
}  // namespace widemargin::checks
