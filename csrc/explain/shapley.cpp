#include "explain/shapley.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "base/buffer.h"
#include "base/parallel.h"
#include "explain/quadrature.h"
#include "kernel/formula.h"
#include "simd/dispatch.h"
#include "simd/shapley.h"

namespace widemargin::explain {
namespace {

// A background row's factors cost about half of what one row then does with them, so this many
// rows share them.
constexpr Index kTileRows = 8;
// The sums of the tiles that run side by side, before they are added to the result in order.
constexpr Index kWaveBytes = Index{16} << 20;
constexpr Index kValueBytes = sizeof(double);
// An Explainer walks every column. Beyond this many, sparse rows go one at a time, in their own.
constexpr Index kWidestDirect = 1000;

// Some rows, against one panel of support vectors.
struct Tile {
  Range rows;
  Range vectors;
};

class Explainer {
 public:
  Explainer(const ProductModel& model, const Matrix& rows, const Matrix& background, Team& team)
      : model_(model),
        rows_(rows),
        background_(background),
        team_(team),
        formula_(formula_of(model.kernel)),
        passes_(simd::dispatch<simd::ShapleyPasses>(team.isa())),
        width_(round_up(rows.columns, simd::kShapleyStep)),
        panel_size_(width_ * passes_.lanes),
        panels_(ceil_div(model.vectors.rows, passes_.lanes)),
        quadrature_(rows.columns) {
    if (formula_.link != simd::Link::exp2) {
      throw std::invalid_argument("The kernel is not a product over the features.");
    }
  }

  // Every value is summed in the order of the vectors, whatever the threads and the other rows.
  void add_to(double* values) {
    const Index tiles = ceil_div(rows_.rows, kTileRows) * panels_;
    const Index tile_size = std::min(rows_.rows, kTileRows) * panel_size_;
    const Index wave = std::max<Index>(kWaveBytes / (kValueBytes * tile_size), team_.threads());
    Buffer<double> sums(std::min(wave, tiles) * tile_size);
    for (Index first = 0; first < tiles; first += wave) {
      const Index count = std::min(wave, tiles - first);
      team_.for_each(count, [&](Index k) { sum_tile(tile(first + k), &sums[k * tile_size]); });
      const auto cycles = static_cast<double>(count * kTileRows * passes_.lanes);
      sweep({0, rows_.columns}, cycles, team_, [&](Range features) {
        for (Index k = 0; k < count; ++k) {
          team_.check();
          add_tile(tile(first + k), &sums[k * tile_size], features, values);
        }
      });
    }
  }

 private:
  [[nodiscard]] Tile tile(Index number) const {
    const Index row = number / panels_ * kTileRows;
    const Index vector = number % panels_ * passes_.lanes;
    return {{row, std::min(row + kTileRows, rows_.rows)},
            {vector, std::min(vector + passes_.lanes, model_.vectors.rows)}};
  }

  // Lanes to spare repeat the last vector.
  [[nodiscard]] Buffer<double> pack(Range vectors) const {
    Buffer<double> panel(panel_size_);
    std::fill_n(panel.data(), panel_size_, 0.0);
    for (Index lane = 0; lane < passes_.lanes; ++lane) {
      model_.vectors.for_each_entry(
          std::min(vectors.begin + lane, vectors.end - 1),
          [&](Index feature, double value) { panel[feature * passes_.lanes + lane] = value; });
    }
    return panel;
  }

  void factorise(const Matrix& matrix, Index row, const double* panel, double* values,
                 double* factors) const {
    std::fill_n(values, width_, 0.0);
    matrix.for_each_entry(row, [&](Index feature, double value) { values[feature] = value; });
    passes_.factors(formula_.metric, formula_.scale, panel, values, width_, factors);
  }

  // For each of its rows, a panel of values summed over the background.
  void sum_tile(const Tile& tile, double* sums) {
    const Index count = tile.rows.size();
    const Buffer<double> panel = pack(tile.vectors);
    // The rows, and after them the background row at hand.
    Buffer<double> values((count + 1) * width_);
    Buffer<double> factors((count + 1) * panel_size_);
    const auto factored = [&](Index r) {
      return simd::FactoredRow{&values[r * width_], &factors[r * panel_size_]};
    };
    const auto read = [&](const Matrix& matrix, Index row, Index r) {
      factorise(matrix, row, panel.data(), &values[r * width_], &factors[r * panel_size_]);
    };
    for (Index r = 0; r < count; ++r) read(rows_, tile.rows.begin + r, r);

    std::vector<Index> features(width_);
    Buffer<double> bases(panel_size_);
    Buffer<double> changes(panel_size_);
    Buffer<double> common(passes_.lanes);
    Buffer<double> scratch(simd::kShapleyStep * panel_size_);
    simd::Players players{0, features.data(), bases.data(), changes.data(), common.data()};
    std::fill_n(sums, count * panel_size_, 0.0);
    for (Index z = 0; z < background_.rows; ++z) {
      team_.check();
      read(background_, z, count);
      for (Index r = 0; r < count; ++r) {
        const double spread =
            passes_.find_players(factored(r), factored(count), rows_.columns, players);
        const simd::QuadratureRule rule = quadrature_.rule_for(players.count - 1, spread);
        passes_.add_values(players, rule, scratch.data(), sums + r * panel_size_);
      }
    }
    for (Index done = 0; done < count * tile.vectors.size(); ++done) team_.note_problem_done();
  }

  void add_tile(const Tile& tile, const double* sums, Range features, double* values) const {
    const Index functions = model_.coefficients.columns;
    for (Index lane = 0; lane < tile.vectors.size(); ++lane) {
      const auto add = [&](Index function, double coefficient) {
        const double weight = coefficient / static_cast<double>(background_.rows);
        for (Index r = 0; r < tile.rows.size(); ++r) {
          const double* from = sums + r * panel_size_ + lane;
          double* to = values + (tile.rows.begin + r) * rows_.columns * functions + function;
          for (Index j = features.begin; j < features.end; ++j) {
            to[j * functions] += weight * from[j * passes_.lanes];
          }
        }
      };
      model_.coefficients.for_each_entry(tile.vectors.begin + lane, add);
    }
  }

  const ProductModel& model_;
  const Matrix& rows_;
  const Matrix& background_;
  Team& team_;
  KernelFormula formula_;
  const simd::ShapleyPasses& passes_;
  Index width_;  // the features, and zeros up to a whole step
  Index panel_size_;
  Index panels_;
  Quadrature quadrature_;
};

// A matrix in some of its columns, which ascend.
class Narrowed {
 public:
  // Calls drop(row, value) for each entry in another column.
  template <class Drop>
  Narrowed(const Matrix& matrix, const std::vector<std::int32_t>& place_of, Index width,
           const Drop& drop)
      : width_(width) {
    for (Index row = 0; row < matrix.rows; ++row) {
      matrix.for_each_entry(row, [&](Index column, double value) {
        if (place_of[column] < 0) return drop(row, value);
        places_.push_back(place_of[column]);
        values_.push_back(value);
      });
      starts_.push_back(std::ssize(values_));
    }
  }

  [[nodiscard]] Matrix view() const {
    return {std::ssize(starts_) - 1, width_,        values_.data(), nullptr,
            places_.data(),          starts_.data()};
  }

 private:
  Index width_;
  std::vector<double> values_;
  std::vector<std::int32_t> places_;
  std::vector<Index> starts_{0};
};

// Where the row and the background are zero, so is every coalition. Those features get no share,
// and their factors are constants, which go into each vector's coefficients.
void explain_in_own_columns(const ProductModel& model, const Matrix& row, const Matrix& background,
                            double* values, Team& team) {
  std::vector<std::int32_t> place_of(row.columns, -1);
  for (const Matrix& matrix : {row, background}) {
    for (Index r = 0; r < matrix.rows; ++r)
      matrix.for_each_entry(r, [&](Index column, double x) {
        if (x != 0) place_of[column] = 0;
      });
  }
  std::vector<Index> used;
  for (Index column = 0; column < row.columns; ++column) {
    if (place_of[column] < 0) continue;
    place_of[column] = static_cast<std::int32_t>(used.size());
    used.push_back(column);
  }
  if (used.empty()) return;

  const Index width = std::ssize(used);
  const Index functions = model.coefficients.columns;
  std::vector<double> distances(model.vectors.rows);
  const Narrowed vectors(model.vectors, place_of, width, [&](Index vector, double x) {
    distances[vector] += model.kernel.kind == KernelKind::rbf ? x * x : std::abs(x);
  });
  const auto zero = [](Index, double) {};
  const Narrowed own_row(row, place_of, width, zero);
  const Narrowed own_background(background, place_of, width, zero);
  std::vector<double> coefficients;
  for (Index vector = 0; vector < model.vectors.rows; ++vector) {
    const double factor = std::exp(-model.kernel.gamma * distances[vector]);
    model.coefficients.for_each_entry(vector,
                                      [&](Index, double b) { coefficients.push_back(factor * b); });
  }
  ProductModel own{model.kernel, vectors.view(), model.coefficients};
  own.coefficients.float64 = coefficients.data();

  std::vector<double> sums(width * functions);
  Explainer(own, own_row.view(), own_background.view(), team).add_to(sums.data());
  for (Index place = 0; place < width; ++place)
    std::copy_n(&sums[place * functions], functions, values + used[place] * functions);
}

}  // namespace

void shapley_values(const ProductModel& model, const Matrix& rows, const Matrix& background,
                    double* values, Team& team) {
  if (model.vectors.columns != rows.columns || background.columns != rows.columns ||
      model.coefficients.rows != model.vectors.rows || background.rows == 0) {
    throw std::invalid_argument("The model, the rows and the background do not match.");
  }
  const Index each = rows.columns * model.coefficients.columns;
  std::fill_n(values, rows.rows * each, 0.0);
  if (rows.is_sparse() && rows.columns > kWidestDirect) {
    for (Index row = 0; row < rows.rows; ++row)
      explain_in_own_columns(model, rows.slice({row, row + 1}), background, values + row * each,
                             team);
  } else if (rows.rows > 0 && rows.columns > 0) {
    Explainer(model, rows, background, team).add_to(values);
  }
}

}  // namespace widemargin::explain
