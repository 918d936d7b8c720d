// Shrinking: which variables' gradients are kept up to date.
//
// The active variables stand first. Each shrink leaves a shelf of variables behind them, with a
// snapshot of b; restoring a shelf applies only the change in b since its snapshot.
#pragma once

#include <memory>
#include <vector>

#include "base/team.h"
#include "kernel/source.h"
#include "qp/state.h"

namespace widemargin::qp {

template <class T>
class ActiveSet {
 public:
  ActiveSet(State& state, std::unique_ptr<Columns<T>> columns, Team& team)
      : state_(state), columns_(std::move(columns)), team_(team), size_(state.size()) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] bool is_whole() const { return size_ == state_.size(); }
  [[nodiscard]] const Columns<T>& columns() const { return *columns_; }

  // Adds K @ change to the active gradients.
  void update(const Expansion& change);

  // The same for a change that may be long; false if it was given up for lack of time.
  bool update_in_time(const Expansion& change) { return add_in_time(change, {0, size_}); }

  // Shelves the variables that are in no violating pair, if enough of them are. True if it did.
  bool shrink(const GroupExtremes& extremes);

  // Makes every variable active; false if that was given up for lack of time.
  bool restore();

  // Whether the updates since the last restore have cost so much that one more is cheap insurance
  // against polishing the wrong active set.
  [[nodiscard]] bool restore_is_due() const;

  // Multiplies b by `factor`.
  void scale(double factor);

 private:
  struct Shelf {
    Range range;
    Expansion snapshot;  // of the variables in front of the shelf
  };

  bool add_in_time(const Expansion& change, Range range);

  State& state_;
  std::unique_ptr<Columns<T>> columns_;
  Team& team_;
  Index size_;
  std::vector<Shelf> shelves_;
  double values_since_restore_ = 0;
  Index most_moved_ = 0;
};

}  // namespace widemargin::qp
