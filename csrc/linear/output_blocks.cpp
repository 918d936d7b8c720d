#include "linear/output_blocks.h"

#include <utility>

#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// Wider blocks cost more than they save, and together they may take 128 MB.
constexpr Index kWidestBlock = 256;
constexpr Index kMostValues = Index{1} << 24;
// With more values than this for each entry of the data, they are only a last resort.
constexpr Index kValuesAnEntry = 8;

Index values_in(const Problem& problem) { return problem.design.width() * problem.unknowns(); }

}  // namespace

bool OutputBlocks::fit(const Problem& problem) {
  return problem.outputs > 1 && problem.design.width() <= kWidestBlock &&
         values_in(problem) <= kMostValues;
}

bool OutputBlocks::pay(const Problem& problem) {
  const Index entries = problem.rows() * problem.design.stored()->entries_a_row();
  return fit(problem) && values_in(problem) <= kValuesAnEntry * entries;
}

void OutputBlocks::set(Index output, const Design& curved, const Vector& weights,
                       const Vector& ridge) {
  const Index width = curved.width();
  dense::Symmetric block(width);
  curved.stored()->add_gram(weights.data(), block);
  for (Index j = 0; j < width; ++j) block[j][j] += ridge[output * width + j];
  factors_[output] = dense::Cholesky(std::move(block));
  factors_[output].factorise(dense::BadPivot::raise, curved.team());
}

void OutputBlocks::solve(Vector& values, const Vector& inverse_scale) const {
  Vector shared = problem_.take_out_mean(values);
  for (Index j = 0; j < std::ssize(shared); ++j) shared[j] *= inverse_scale[j];
  Team& team = problem_.design.team();
  team.for_each(problem_.outputs,
                [&](Index m) { factors_[m].solve(problem_.part_of(values, m), team); });
  problem_.set_mean(values, shared);
}

}  // namespace widemargin::linear
