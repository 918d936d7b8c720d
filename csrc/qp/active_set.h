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

  // Adds K @ change to the active gradients. False if time ran out, which leaves them stale.
  [[nodiscard]] bool update(const Expansion& change);

  // Adds K @ expansion at the active positions to `sums`, which are padded.
  void evaluate(const Expansion& expansion, double* sums);

  // Drops the variables that are in no violating pair, if enough of them are. True if it did.
  bool shrink(const GroupExtremes& extremes);

  // Drops all but these positions, which are in order, and those that pad them. True if any went.
  bool keep_only(std::span<const Index> staying);

  // Makes the range that was shrunk last active; false if that was given up for lack of time.
  // Earlier ranges are larger and less likely to matter, so they wait until the later ones are
  // settled.
  [[nodiscard]] bool restore_last();

  // Whether the updates since the last restore have cost so much that one more is cheap insurance
  // against polishing the wrong active set.
  [[nodiscard]] bool restore_is_due() const;

  // Forgets every update, so that the gradient is that of b = 0.
  void clear_gradient();

  // Multiplies b by `factor`.
  void scale(double factor);

 private:
  // Packed on first use: a problem that fits in one block never needs them.
  Columns<T>& columns();
  void add(std::span<const Index> samples, std::span<const double> weights, Range range,
           double* sums);
  bool bring_up_to_date(const Expansion& change, Range range);

  Workspace& work_;
  State& state_;
  std::unique_ptr<Columns<T>> columns_;
  std::optional<DistinctColumns<T>> distinct_;  // in place of the columns
  Index size_;

  double values_since_restore_ = 0;
};

}  // namespace widemargin::qp
