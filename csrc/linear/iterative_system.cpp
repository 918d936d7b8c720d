// For wide data: preconditioned conjugate gradients, which read only the curved rows.
#include <optional>

#include "linear/newton_system.h"
#include "linear/output_blocks.h"
#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// The matrix is the identity plus few rows, which scaling by the whole diagonal would spoil. A
// little of it still tames columns on a larger scale. Hsia, Chiang and Lin, ACML 2018.
constexpr double kDiagonalFraction = 0.01;
// Any number of iterations gives a direction of descent.
constexpr int kMostIterations = 1000;

// The rows that are curved in one output.
struct Curved {
  std::unique_ptr<Design> design;
  std::vector<Index> positions;
  Vector weights;
  Vector scores;
};

class Hessian {
 public:
  Hessian(const Problem& problem, const Vector& curvature, double ramp_width, bool by_blocks)
      : problem_(problem), ridge_(problem.unknowns(), 1), inverse_scale_(problem.unknowns()) {
    if (problem.outputs > 1) counts_.resize(problem.rows());
    for (Index output = 0; output < problem.outputs; ++output) {
      add_output(&curvature[output * problem.stride()], ramp_width);
    }
    for (Index j = 0; j < problem.unknowns(); ++j) {
      if (problem.is_free(j)) ridge_[j] = intercept_ridge(problem, inverse_scale_[j], ramp_width);
      inverse_scale_[j] = 1 / (ridge_[j] + kDiagonalFraction * inverse_scale_[j]);
    }
    if (!by_blocks) return;
    blocks_.emplace(problem);
    problem.design.team().for_each(problem.outputs, [&](Index m) {
      blocks_->set(m, *curved_[m].design, curved_[m].weights, ridge_);
    });
  }

  void precondition(const Vector& vector, Vector& out) const {
    if (blocks_) {
      out = vector;
      return blocks_->solve(out, inverse_scale_);
    }
    for (Index j = 0; j < std::ssize(vector); ++j) out[j] = vector[j] * inverse_scale_[j];
  }

  void multiply(const Vector& vector, Vector& out) {
    const Index width = problem_.design.width();
    Team& team = problem_.design.team();
    team.for_each(problem_.outputs, [&](Index m) {
      curved_[m].design->multiply(&vector[m * width], curved_[m].scores.data());
    });
    if (problem_.outputs > 1) subtract_means();
    for (Index j = 0; j < std::ssize(vector); ++j) out[j] = ridge_[j] * vector[j];
    team.for_each(problem_.outputs, [&](Index m) {
      Curved& rows = curved_[m];
      for (Index k = 0; k < rows.design->size(); ++k) rows.scores[k] *= rows.weights[k];
      rows.design->add_transposed(rows.scores.data(), &out[m * width]);
    });
  }

 private:
  void add_output(const double* curvature, double ramp_width) {
    double* diagonal = &inverse_scale_[curved_.size() * problem_.design.width()];
    Curved rows{problem_.design.where(curvature), {}, {}, {}};
    for (Index i = 0; i < problem_.rows(); ++i) {
      if (curvature[i] == 0) continue;
      const double weight = curvature[i] / ramp_width;
      rows.positions.push_back(i);
      rows.weights.push_back(weight);
      if (!counts_.empty()) counts_[i] += 1;
      problem_.design.stored()->for_each_entry(
          i, [&](Index j, double x) { diagonal[j] += weight * x * x; });
      if (rows.positions.size() % 256 == 0) problem_.design.team().check();
    }
    rows.scores.resize(rows.weights.size());
    curved_.push_back(std::move(rows));
  }

  void subtract_means() {
    Vector sums(problem_.rows());
    for (const Curved& rows : curved_) {
      for (Index k = 0; k < rows.design->size(); ++k) sums[rows.positions[k]] += rows.scores[k];
    }
    for (Curved& rows : curved_) {
      for (Index k = 0; k < rows.design->size(); ++k) {
        rows.scores[k] -= sums[rows.positions[k]] / counts_[rows.positions[k]];
      }
    }
  }

  const Problem& problem_;
  std::vector<Curved> curved_;
  Vector counts_;  // of each row's curved outputs
  Vector ridge_;
  Vector inverse_scale_;
  std::optional<OutputBlocks> blocks_;
};

class IterativeSystem final : public NewtonSystem {
 public:
  explicit IterativeSystem(const Problem& problem) : problem_(problem) {}

  Direction solve(const Quadratic& quadratic, Vector left, double accuracy) override {
    Hessian hessian(problem_, quadratic.curvature, quadratic.ramp_width, by_blocks_);
    Direction direction = conjugate_gradients(
        [&](const Vector& vector, Vector& out) { hessian.multiply(vector, out); },
        [&](const Vector& vector, Vector& out) { hessian.precondition(vector, out); },
        std::move(left), accuracy, quadratic.deadline);
    if (!direction.is_accurate) by_blocks_ = OutputBlocks::fit(problem_);
    return direction;
  }

 private:
  const Problem& problem_;
  bool by_blocks_ = OutputBlocks::pay(problem_);
};

}  // namespace

Direction conjugate_gradients(const Operator& multiply, const Operator& precondition, Vector left,
                              double accuracy, const Deadline& deadline) {
  Vector step(left.size());
  Vector direction(left.size());
  Vector image(left.size());
  precondition(left, direction);
  double size = dot(left, direction);
  const double goal = squared(accuracy) * size;
  int iteration = 0;
  for (; iteration < kMostIterations && size > goal; ++iteration) {
    multiply(direction, image);
    const double length = size / dot(direction, image);
    if (!(length > 0 && length < kInfinity)) break;
    add_scaled(step, length, direction);
    add_scaled(left, -length, image);
    if (deadline.has_passed()) break;
    precondition(left, image);
    const double next = dot(left, image);
    const double kept = next / size;
    for (Index j = 0; j < std::ssize(left); ++j) direction[j] = image[j] + kept * direction[j];
    size = next;
  }
  return {std::move(step), iteration < kMostIterations};
}

std::unique_ptr<NewtonSystem> make_iterative_system(const Problem& problem) {
  return std::make_unique<IterativeSystem>(problem);
}

}  // namespace widemargin::linear
