#include "linear/problem.h"

#include <algorithm>

namespace widemargin::linear {

std::vector<Index> Problem::free_unknowns() const {
  std::vector<Index> found;
  for (Index m = 1; free_intercept && m <= outputs; ++m) found.push_back(m * design.width() - 1);
  return found;
}

std::span<double> Problem::part_of(Vector& model, Index output) const {
  return std::span(model).subspan(output * design.width(), design.width());
}

Vector Problem::take_out_mean(Vector& model) const {
  Vector mean(design.width());
  const double share = 1 / static_cast<double>(outputs);
  for (Index m = 0; m < outputs; ++m) add_scaled(mean, share, part_of(model, m));
  for (Index m = 0; m < outputs; ++m) add_scaled(part_of(model, m), -1, mean);
  return mean;
}

void Problem::set_mean(Vector& model, const Vector& mean) const {
  take_out_mean(model);
  for (Index m = 0; m < outputs; ++m) add_scaled(part_of(model, m), 1, mean);
}

// Fresh memory is slow to touch, so the team is checked along the way.
Vector Problem::zeros() const {
  constexpr Index kValuesACheck = Index{1} << 20;
  const Index size = outputs * stride();
  Vector values;
  values.reserve(size);
  for (; size - std::ssize(values) > kValuesACheck; design.team().check()) {
    values.resize(values.size() + kValuesACheck);
  }
  values.resize(size);
  return values;
}

Vector Problem::copy_of(const Vector& by_row) const {
  Vector values = zeros();
  std::ranges::copy(by_row, values.begin());
  return values;
}

double Problem::inner(std::span<const double> a, std::span<const double> b) const {
  const Index penalised = design.width() - (free_intercept ? 1 : 0);
  double sum = 0;
  for (Index first = 0; first < unknowns(); first += design.width()) {
    sum += dot(a.subspan(first, penalised), b.subspan(first, penalised));
  }
  return sum;
}

void Problem::multiply(std::span<const double> model, Vector& scores) const {
  design.team().for_each(outputs, [&](Index output) {
    design.multiply(&model[output * design.width()], &scores[output * stride()]);
  });
}

void Problem::add_transposed(const Vector& weights, Vector& sum) const {
  design.team().for_each(outputs, [&](Index output) {
    design.add_transposed(&weights[output * stride()], &sum[output * design.width()]);
  });
}

Vector Problem::residuals(std::span<const double> model) const {
  Vector values = zeros();
  if (std::ranges::any_of(model, [](double weight) { return weight != 0; })) {
    multiply(model, values);
  }
  for (Index at = 0; at < std::ssize(values); ++at) values[at] = target[at] - values[at];
  return values;
}

Vector Problem::dual_weights(const Vector& duals) const {
  Vector sum(unknowns());
  design.team().for_each(outputs, [&](Index output) {
    Vector multipliers(rows());
    for (Index i = 0; i < rows(); ++i) multipliers[i] = cost[i] * duals[output * stride() + i];
    design.add_transposed(multipliers.data(), &sum[output * design.width()]);
  });
  return sum;
}

double Problem::stiffness() const {
  return dot(cost, squared_length) / static_cast<double>(rows());
}

}  // namespace widemargin::linear
