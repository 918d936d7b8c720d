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
  Vector shared = take_out_mean(values);
  for (Index j = 0; j < std::ssize(shared); ++j) shared[j] *= inverse_scale[j];
  Team& team = problem_.design.team();
  team.for_each(problem_.outputs, [&](Index m) { factors_[m].solve(part_of(values, m), team); });
  take_out_mean(values);
  for (Index m = 0; m < problem_.outputs; ++m) add_scaled(part_of(values, m), 1, shared);
}

std::span<double> OutputBlocks::part_of(Vector& model, Index output) const {
  return std::span(model).subspan(output * problem_.design.width(), problem_.design.width());
}

Vector OutputBlocks::take_out_mean(Vector& model) const {
  Vector mean(problem_.design.width());
  const double share = 1 / static_cast<double>(problem_.outputs);
  for (Index m = 0; m < problem_.outputs; ++m) add_scaled(mean, share, part_of(model, m));
  for (Index m = 0; m < problem_.outputs; ++m) add_scaled(part_of(model, m), -1, mean);
  return mean;
}

}  // namespace widemargin::linear
