// Shrinking: which variables' gradients are kept up to date.
//
// The active variables stand first. Each shrink leaves a range of variables behind them, with a
// snapshot of b; restoring that range applies only the change in b since its snapshot.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernel/source.h"
#include "qp/distinct_columns.h"
#include "qp/workspace.h"

namespace widemargin::qp {

template <class T>
class ActiveSet {
 public:
  explicit ActiveSet(Workspace& work);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] bool is_whole() const { return size_ == state_.size(); }

  // K(sample, active positions) if it is cached, or else null.
  [[nodiscard]] const T* known_row(Index sample) const {
    return columns_ ? columns_->known_row(sample, size_) : nullptr;
  }

  // Adds K @ change to the active gradients.
  void update(const Expansion& change);

  // K @ expansion at the active positions.
  [[nodiscard]] std::vector<double> evaluate(const Expansion& expansion);

  // update() for a change that may be long; false if it was given up for lack of time.
  bool update_in_time(const Expansion& change) { return add_in_time(change, {0, size_}); }

  // Drops the variables that are in no violating pair, if enough of them are. True if it did.
  bool shrink(const GroupExtremes& extremes);

  // Makes the range that was shrunk last active; false if that was given up for lack of time.
  // Earlier
  // ranges are larger and less likely to matter, so they wait until the later ones are settled.
  bool restore_last();

  // Whether the updates since the last restore have cost so much that one more is cheap insurance
  // against polishing the wrong active set.
  [[nodiscard]] bool restore_is_due() const;

  // Multiplies b by `factor`.
  void scale(double factor);

 private:
  struct ShrunkRange {
    Range range;
    Expansion snapshot;  // of the variables in front of the range
  };

  // Packed on first use: a problem that fits in one block never needs them.
  Columns<T>& columns();
  void add(std::span<const Index> samples, std::span<const double> weights, Range range,
           double* sums);
  bool add_in_time(const Expansion& change, Range range);

  Workspace& work_;
  State& state_;
  std::unique_ptr<Columns<T>> columns_;
  std::optional<DistinctColumns<T>> distinct_;  // in place of the columns
  Index size_;
  std::vector<ShrunkRange> shrunk_;
  double values_since_restore_ = 0;
};

}  // namespace widemargin::qp
