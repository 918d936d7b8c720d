#include "model/readout.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/math.h"
#include "base/parallel.h"
#include "dense/cholesky.h"

namespace widemargin {
namespace {

// A sigmoid's cycles, which outweigh all else that is done with one score.
constexpr double kCyclesPerScore = 30;

// One thread's scratch space.
class Reader {
 public:
  Reader(const Readout& readout, Team& team) : readout_(readout), team_(team) {}

  void read(const double* scores, std::span<double> out) {
    switch (readout_.kind) {
      case ReadoutKind::scores:
        std::copy_n(scores, out.size(), out.data());
        return;
      case ReadoutKind::winner:
        out[0] = static_cast<double>(winner(scores));
        return;
      case ReadoutKind::one_vs_rest:
        return one_vs_rest(scores, out);
      case ReadoutKind::coupled:
        return readout_.classes == 2 ? two_sides(scores, kLeastPairProbability, out)
                                     : couple(scores, out);
      case ReadoutKind::normalised:
        return readout_.classes == 2 ? two_sides(scores, kLeastProbability, out)
                                     : normalise(scores, out);
    }
    throw std::logic_error("unknown readout");
  }

 private:
  // The log of the odds against a function's positive side.
  [[nodiscard]] double logit(const double* scores, Index function) const {
    return readout_.slopes[function] * scores[function] + readout_.offsets[function];
  }

  static double probability(double logit, double least) {
    return std::clamp(1 / (1 + std::exp(logit)), least, 1 - least);
  }

  Index winner(const double* scores) {
    const Index* rank = readout_.rank;
    votes_.assign(readout_.classes, 0);
    for_each_pair(readout_.classes, [&](Index function, Index positive, Index negative) {
      const double score = scores[function];
      const bool won = score == 0 ? rank[positive] > rank[negative] : score > 0;
      ++votes_[won ? positive : negative];
    });
    Index best = 0;
    for (Index other = 1; other < readout_.classes; ++other) {
      const bool tied = votes_[other] == votes_[best];
      if (tied ? rank[other] < rank[best] : votes_[other] > votes_[best]) best = other;
    }
    return best;
  }

  // The fraction is the class's summed scores, squeezed into (-1/3, 1/3).
  void one_vs_rest(const double* scores, std::span<double> out) {
    const Index classes = readout_.classes;
    std::ranges::fill(out, 0);
    values_.assign(classes, 0);
    for (Index first = 0; first < classes; ++first) {
      double votes = 0;
      double sum = 0;
      for (Index second = first + 1; second < classes; ++second, ++scores) {
        const auto won = static_cast<double>(*scores > 0);
        votes += won;
        sum += *scores;
        out[second] += 1 - won;
        values_[second] -= *scores;
      }
      sum += values_[first];
      out[first] = out[first] + votes + sum / (3 * (std::abs(sum) + 1));
    }
  }

  void two_sides(const double* scores, double least, std::span<double> out) const {
    if (readout_.functions == 1) {
      out[0] = probability(-logit(scores, 0), least);
      out[1] = probability(logit(scores, 0), least);
      return;
    }
    for (Index label = 0; label < readout_.functions; ++label) {
      out[label] = probability(logit(scores, label), least);
    }
  }

  // The second method of Wu, Lin and Weng, JMLR 5 (2004), solved directly. With r[i, j] the
  // probability of i against j, p minimises the sum of (r[j, i] p[i] - r[i, j] p[j])^2 = p'Qp, with
  // sum(p) = 1. So p is proportional to (Q + 11')^-1 1. An absent class gets the equation p = 0.
  void couple(const double* scores, std::span<double> out) {
    const std::uint8_t* present = readout_.present;
    system_.reset(readout_.classes);
    values_.assign(readout_.classes, 1);
    for_each_pair(readout_.classes, [&](Index function, Index i, Index j) {
      if (present[i] == 0 || present[j] == 0) return;
      const double r = probability(logit(scores, function), kLeastPairProbability);
      system_[i][j] = 1 - r * (1 - r);
      values_[i] += squared(1 - r);
      values_[j] += squared(r);
    });
    for (Index i = 0; i < readout_.classes; ++i) {
      system_[i][i] = values_[i];
      out[i] = present[i];
    }
    system_.factorise(dense::BadPivot::raise, team_);
    system_.solve(out, team_);
    for (Index i = 0; i < readout_.classes; ++i) {
      out[i] = present[i] * std::max(out[i], std::numeric_limits<double>::epsilon());
    }
    divide_by_sum(out);
  }

  // The sigmoids over their sum, through their logarithms, as all of them may underflow.
  void normalise(const double* scores, std::span<double> out) const {
    for (Index i = 0; i < readout_.classes; ++i) {
      const double x = logit(scores, i);
      const double logarithm = -std::max(x, 0.0) - std::log1p(std::exp(-std::abs(x)));
      out[i] = readout_.present[i] != 0 ? logarithm : -kInfinity;
    }
    const double largest = std::ranges::max(out);
    for (double& p : out) p = std::exp(p - largest);
    divide_by_sum(out);
    for (Index i = 0; i < readout_.classes; ++i) {
      out[i] = std::max(out[i], kLeastProbability * readout_.present[i]);
    }
  }

  static void divide_by_sum(std::span<double> values) {
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    for (double& value : values) value /= sum;
  }

  const Readout& readout_;
  Team& team_;
  std::vector<Index> votes_;
  std::vector<double> values_;
  dense::Cholesky system_;
};

}  // namespace

Index Readout::width() const {
  if (kind == ReadoutKind::winner) return 1;
  return kind == ReadoutKind::scores || (classes == 2 && functions > 1) ? functions : classes;
}

void Readout::apply(const double* scores, Index rows, double* out, Team& team) const {
  bool finite = true;
  for (Index at = 0; at < rows * functions; ++at) finite &= std::abs(scores[at]) < kInfinity;
  if (!finite) {
    throw std::invalid_argument(
        "The decision values overflow: X is far beyond the training scale.");
  }
  Reader reader(*this, team);
  const auto each = static_cast<std::size_t>(width());
  for (Index row = 0; row < rows; ++row) {
    if (functions > kSweepUnit) team.check();
    reader.read(scores + row * functions, {out + row * width(), each});
  }
}

void Readout::apply_in_parallel(const double* scores, Index rows, double* out, Team& team) const {
  sweep({0, rows}, kCyclesPerScore * static_cast<double>(functions), team, [&](Range piece) {
    apply(scores + piece.begin * functions, piece.size(), out + piece.begin * width(), team);
  });
}

}  // namespace widemargin
